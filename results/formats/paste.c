#include "results/formats/paste.h"

#include <regex.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/utf8.h"
#include "results/formats/characters.h"

#define LARGEST_INPUT ((size_t)512 << 20)
enum { NARROWEST_TERMINAL = 60, WIDEST_TERMINAL = 300, RAGGED_EDGE = 4 };
enum { LONGEST_RECORD = 1 << 16, LONGEST_PREFIX = 256 };

#define TIME "[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?([.,][0-9]+)?(Z|[+-][0-9:]{4,5}| ?[AP]M)?"
#define DATE "([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ]|[^ |\"]{3,6} +[0-9]{1,2} )"
static const char PREFIX[] = "^ *(>" /* a quotation, once &gt; */
                             "|\\[?" DATE "?" TIME "]?( [^ |\"]+ [^ |\"]+]:)?( |$)" /* a time, or syslog */
                             "|[[:alnum:]_.-]+[-_][0-9]+ +\\|( |$)"                 /* Docker Compose */
                             "|\\[pod/[^ ]+] |std(out|err) F "                      /* Kubernetes */
                             "|DBG GRPC\\([^ ]*\\): std(out|err) "                  /* LocalAI */
                             "|[0-9]+\\.[0-9]{2}\\.[0-9]{3}\\.[0-9]{3} [DIWE] )";   /* llama.cpp */

const char *paste_name(const char *path) {
    return text_equal(path, "-") ? "standard input" : path;
}

bool paste_read(const char *path, Buf *bytes, Error *err) {
    if (!text_equal(path, "-"))
        return file_read(path, LARGEST_INPUT, bytes, err);
    char piece[1 << 16];
    for (size_t size; bytes->length <= LARGEST_INPUT && (size = fread(piece, 1, sizeof piece, stdin));)
        buf_add(bytes, piece, size);
    return (!ferror(stdin) || FAIL_ERRNO(err, "cannot read standard input")) &&
           (bytes->length <= LARGEST_INPUT ||
            FAIL(err, "standard input is larger than the limit of %zu MiB", LARGEST_INPUT >> 20));
}

static const char *unquoted(const char *line) {
    while (*line == '>')
        line += 1 + (line[1] == ' ');
    return line;
}

/* Whether they begin alike, or are rows of one table. */
static bool are_siblings(const char *line, const char *next) {
    size_t border = strcspn(line, "|");
    return strncmp(line, next, 4) == 0 ||
           (line[border] && border == strcspn(next, "|") && utf8_count(line) == utf8_count(next));
}

/* A terminal breaks lines at its width, even within a word. Returns that width, or 0. Whole lines that happen
 * to be equally long are mostly followed by their like, and wrapping between words leaves a ragged edge. */
static size_t wrapping_width(const Strings *lines) {
    size_t width = 0, full = 0, whole = 0, ragged = 0;
    for (size_t i = 0; i < lines->count; i++)
        width = MAX(width, utf8_count(lines->items[i]));
    if (width < NARROWEST_TERMINAL || width > WIDEST_TERMINAL)
        return 0;
    bool row = false, continued = false;
    for (size_t i = 0; i + 1 < lines->count; i++) {
        const char *line = lines->items[i];
        size_t room = width - utf8_count(line);
        ragged += room && room <= RAGGED_EDGE && !continued;
        continued = !room;
        if (!room) {
            full++;
            whole += are_siblings(unquoted(line), unquoted(lines->items[i + 1]));
            row = strpbrk(line, "|\t");
        }
    }
    return 2 * whole < full && ragged < full && !(full == 1 && row) ? width : 0;
}

/* The message of a log record in JSON, to be freed, or NULL. */
static char *record_message(const Buf *line) {
    static const char *const KEYS[] = {"log", "MESSAGE", "message", "msg", "line"};
    bool possible = *buf_text(line) == '{' && line->length < LONGEST_RECORD;
    cJSON *record = possible ? json_parse(line->data, line->length) : NULL;
    char *message = NULL;
    for (size_t i = 0; !message && i < COUNT_OF(KEYS); i++)
        message = xstrdup(json_text(record, KEYS[i]));
    cJSON_Delete(record);
    return message;
}

static size_t prefix_length(const regex_t *prefix, const char *line) {
    char start[LONGEST_PREFIX] = "";
    memcpy(start, line, strnlen(line, sizeof start - 1));
    size_t length = 0;
    for (regmatch_t match; regexec(prefix, start + length, 1, &match, 0) == 0;)
        length += (size_t)match.rm_eo;
    return length;
}

static void add_line(Buf *out, const Buf *line, const regex_t *prefix) {
    char *message = record_message(line);
    char *mended = characters_mend(message ? message : buf_text(line));
    /* Undoing its escapes may have made it several. */
    for (char *rest = mended; rest && *rest;) {
        const char *piece = strsep(&rest, "\n");
        buf_puts(out, piece + (prefix ? prefix_length(prefix, piece) : 0));
        buf_putc(out, '\n');
    }
    free(mended);
    free(message);
}

char *paste_repair(const char *bytes, size_t size) {
    char *decoded = characters_decode(bytes, size);
    Strings lines = {0};
    strings_split(&lines, decoded, "\r\n");
    free(decoded);
    regex_t prefix;
    bool compiled = regcomp(&prefix, PREFIX, REG_EXTENDED) == 0;
    size_t width = wrapping_width(&lines);
    Buf out = {0}, line = {0};
    buf_puts(&out, "");
    for (size_t i = 0; i < lines.count; i++) {
        buf_puts(&line, unquoted(lines.items[i]));
        if (width && i + 1 < lines.count && utf8_count(lines.items[i]) == width)
            continue;
        add_line(&out, &line, compiled ? &prefix : NULL);
        buf_clear(&line);
    }
    if (compiled)
        regfree(&prefix);
    buf_release(&line);
    strings_release(&lines);
    return buf_take(&out);
}
