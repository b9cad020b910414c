#include "results/text/paste.h"

#include <regex.h>
#include <string.h>

#include "common/formats/json.h"
#include "common/formats/text_file.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "results/text/characters.h"

#define LARGEST_INPUT ((size_t)512 << 20)
enum { NARROWEST_TERMINAL = 60, WIDEST_TERMINAL = 300, RAGGED_EDGE = 4, FEWEST_SEPARATORS = 3 };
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
    bool piped = text_equal(path, "-");
    buf_puts(bytes, "");
    char piece[1 << 16];
    for (size_t size;
         piped && bytes->length <= LARGEST_INPUT && (size = fread(piece, 1, sizeof piece, stdin));)
        buf_add(bytes, piece, size);
    bool ok = piped ? (!ferror(stdin) || FAIL_ERRNO(err, "cannot read standard input")) &&
                          file_check_size(paste_name(path), bytes->length, LARGEST_INPUT, err)
                    : file_read(path, LARGEST_INPUT, bytes, err);
    ok = ok && file_check_unpacked(paste_name(path), bytes, err);
    /* These pairs show text that is only partly UTF-16, as >> leaves it on Windows. Repair reads that, and
     * UTF-16 that was cut short, by dropping the NULs. */
    if (ok && !memmem(bytes->data, bytes->length, "  ", 2) && !memmem(bytes->data, bytes->length, "\":", 2))
        text_from_utf16(bytes);
    return ok;
}

static const char *unquoted(const char *line) {
    while (*line == '>')
        line += 1 + (line[1] == ' ');
    return line;
}

static size_t count_unquoted(const char *line, char separator) {
    size_t count = 0;
    for (bool quoted = false; *line; quoted ^= *line++ == '"')
        count += !quoted && *line == separator;
    return count;
}

/* JSON has as many commas. */
static bool are_csv_rows(const char *line, const char *next) {
    for (const char *each = ",;"; *each; each++) {
        size_t count = count_unquoted(line, *each);
        if (count >= FEWEST_SEPARATORS && count == count_unquoted(next, *each))
            return !strstr(line, "\":") && !strstr(line, "':");
    }
    return false;
}

/* Whether they begin alike, or are rows of one table. */
static bool are_siblings(const char *line, const char *next) {
    size_t border = strcspn(line, "|");
    return strncmp(line, next, 4) == 0 || are_csv_rows(line, next) ||
           (line[border] && border == strcspn(next, "|") && utf8_count(line) == utf8_count(next));
}

/* Ends each line of `text` with a NUL, and leaves out empty ones. Returns where the lines end. */
static const char *split_lines(char *text) {
    char *end = text;
    for (const char *at = text; *(at += strspn(at, "\r\n"));) {
        size_t length = strcspn(at, "\r\n");
        memmove(end, at, length);
        at += length + (at[length] != '\0');
        end[length] = '\0';
        end += length + 1;
    }
    return end;
}

static const char *next_line(const char *line) {
    return line + strlen(line) + 1;
}

/* A terminal breaks lines at its width, even within a word. Returns that width, or 0. Whole lines that happen
 * to be equally long are mostly followed by their like, and wrapping between words leaves a ragged edge. */
static size_t wrapping_width(const char *lines, const char *end) {
    size_t width = 0, full = 0, whole = 0, ragged = 0;
    for (const char *line = lines; line < end && width <= WIDEST_TERMINAL; line = next_line(line))
        width = MAX(width, utf8_count(line));
    if (width < NARROWEST_TERMINAL || width > WIDEST_TERMINAL)
        return 0;
    bool row = false, continued = false;
    for (const char *line = lines, *next; (next = next_line(line)) < end; line = next) {
        size_t room = width - utf8_count(line);
        ragged += room && room <= RAGGED_EDGE && !continued;
        continued = !room;
        if (!room) {
            full++;
            whole += are_siblings(unquoted(line), unquoted(next));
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
    char *lines = characters_decode(bytes, size);
    const char *end = split_lines(lines);
    regex_t prefix;
    bool compiled = regcomp(&prefix, PREFIX, REG_EXTENDED) == 0;
    size_t width = wrapping_width(lines, end);
    Buf out = {0}, line = {0};
    buf_puts(&out, "");
    for (const char *at = lines; at < end; at = next_line(at)) {
        buf_puts(&line, unquoted(at));
        if (width && next_line(at) < end && utf8_count(at) == width)
            continue;
        add_line(&out, &line, compiled ? &prefix : NULL);
        buf_clear(&line);
    }
    if (compiled)
        regfree(&prefix);
    buf_release(&line);
    free(lines);
    return buf_take(&out);
}
