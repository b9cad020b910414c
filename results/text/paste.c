#include "results/text/paste.h"

#include <string.h>
#include <utf8proc.h>

#include "common/formats/json.h"
#include "common/formats/text_file.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

enum { LONGEST_LOG_RECORD = 1 << 16, LONGEST_PREFIX = 256 };

#define TIME "\\d{1,2}:\\d{2}(?::\\d{2})?(?:[.,]\\d+)?(?:Z|[+-][\\d:]{4,5}| ?[AP]M)?"
#define DATE "(?:\\d{4}[-/]\\d{2}[-/]\\d{2}[T ]|[^ |\"]{3,6} +\\d{1,2} )"

/* One prefix. A line may have several, one after the other. */
static Regex log_prefix = {
    .pattern =
        " *+(?:> ?"                                                  /* a quotation */
        "|\\[?" DATE "?" TIME "]?(?: [^ |\"]+ [^ |\"]+]:)?(?: |$)"   /* a time, or syslog */
        "|[\\w.-]+[-_]\\d+ +\\|(?: |$)"                              /* Docker Compose */
        "|(?:ollama|llama-[a-z]+|local-?ai|vllm) +\\| (?![^|]*\\|$)" /* the same, with a container's name */
        "|\\[\\d{5}] "                                               /* llama-server's router */
        "|\\[pod/[^ ]+] |std(?:out|err) F "                          /* Kubernetes */
        "|DBG GRPC\\([^ ]*\\): std(?:out|err) "                      /* LocalAI */
        "|\\d+\\.\\d{2}\\.\\d{3}\\.\\d{3} [DIWE] )"};                /* llama.cpp */

/* Logs and browsers often spell out the escape character of a terminal's control sequence, or lose it. */
static Regex markup = {.pattern = "(?:\x1B|\\^\\[|#033|←|\uFFFD)\\[[\\d;?]*+[A-Za-z]" /* a control sequence */
                                  "|\\[[\\d;]++m(?!])" /* a colour code with no escape character */
                                  "|\x1B][^\a\x1B]*+"  /* a terminal's title or link */
                                  "|\\*\\*|`"};        /* Markdown */

const char *paste_name(const char *path) {
    return text_equal(path, "-") ? "standard input" : path;
}

bool paste_scan(const char *path, bool (*take)(void *context, const void *bytes, size_t size, Error *err),
                void *context, Error *err) {
    if (!text_equal(path, "-"))
        return file_scan(path, take, context, err);
    char piece[1 << 16];
    while (!feof(stdin)) {
        size_t size = fread(piece, 1, sizeof piece, stdin);
        if (ferror(stdin))
            return FAIL_ERRNO(err, "cannot read standard input");
        if (!take(context, piece, size, err))
            return false;
    }
    return true;
}

static bool take_standard_input(void *context, const void *piece, size_t size, Error *err) {
    Buf *bytes = context;
    buf_add(bytes, piece, size);
    return file_check_size(paste_name("-"), bytes->length, LARGEST_PASTE, err);
}

bool paste_read(const char *path, Buf *bytes, Error *err) {
    bool was_read = text_equal(path, "-") ? paste_scan(path, take_standard_input, bytes, err)
                                          : file_read(path, LARGEST_PASTE, bytes, err);
    return was_read && file_convert_to_utf8(paste_name(path), bytes, err);
}

/* Adds a character other than a control character, in its plain form. */
static void add_plain_character(Buf *out, uint32_t code_point) {
    enum { LIGHT_BORDER = 0x2502, HEAVY_BORDER = 0x2503 };
    if (code_point == LIGHT_BORDER || code_point == HEAVY_BORDER)
        code_point = '|';
    utf8proc_int32_t plain = 0;
    int grapheme_state = 0;
    /* LUMP maps typographic characters to ASCII, and IGNORE drops invisible ones. */
    utf8proc_ssize_t count = utf8proc_decompose_char((utf8proc_int32_t)code_point, &plain, 1,
                                                     UTF8PROC_LUMP | UTF8PROC_IGNORE, &grapheme_state);
    if (count == 1 && utf8proc_category(plain) != UTF8PROC_CATEGORY_CC)
        utf8_encode(out, (uint32_t)plain);
}

static void add_plain_text(Buf *out, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t start = at;
        while (at < length && ((text[at] >= ' ' && text[at] <= '~') || text[at] == '\t'))
            at++;
        buf_add(out, text + start, at - start);
        if (at < length) {
            uint32_t code_point;
            at += utf8_next(text + at, length - at, &code_point);
            add_plain_character(out, code_point);
        }
    }
}

/* Adds `line` without its markup and prefixes, and with an LF. */
static void add_clean_line(Buf *out, const char *line, size_t length) {
    Buf plain = {0};
    size_t at = 0;
    for (RegexMatch match; regex_find(&markup, line, length, at, &match); at = match.end)
        add_plain_text(&plain, line + at, match.start - at);
    add_plain_text(&plain, line + at, length - at);

    const char *text = buf_text(&plain);
    size_t start = 0;
    RegexMatch prefix;
    while (regex_match_at(&log_prefix, text, MIN(plain.length, LONGEST_PREFIX), start, &prefix))
        start = prefix.end;
    buf_puts(out, text + start);
    buf_putc(out, '\n');
    buf_release(&plain);
}

/* Returns the message of a JSON log record, to be freed, or NULL if the line is not such a record. */
static char *log_record_message(const char *line, size_t length) {
    static const char *const KEYS[] = {"log", "MESSAGE", "line", "message", "msg"};
    /* A history has many lines of JSON, and a search costs far less than parsing them. */
    static Regex key = {.pattern = "\"(?:log|MESSAGE|line|message|msg)\""};
    if (*line != '{' || length >= LONGEST_LOG_RECORD || !regex_find(&key, line, length, 0, NULL))
        return NULL;
    cJSON *record = json_parse(line, length);
    char *message = NULL;
    for (size_t i = 0; !message && i < COUNT_OF(KEYS); i++)
        message = xstrdup(json_text(record, KEYS[i]));
    cJSON_Delete(record);
    return message;
}

/* Calls `add_line` for each line of `text` that is not empty. A line ends at CR or LF. */
static void add_lines(Buf *out, const char *text, size_t length,
                      void (*add_line)(Buf *out, const char *line, size_t length)) {
    static Regex line = {.pattern = "[^\r\n]++"};
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, text, length, from, &match); from = match.end)
        add_line(out, match.groups[0].start, match.groups[0].length);
}

static void add_line_or_record(Buf *out, const char *line, size_t length) {
    char *message = log_record_message(line, length);
    if (message)
        add_lines(out, message, strlen(message), add_clean_line);
    else
        add_clean_line(out, line, length);
    free(message);
}

char *paste_repair(const char *bytes, size_t size) {
    Buf out = {0};
    if (size)
        add_lines(&out, bytes, size, add_line_or_record);
    return buf_take(&out);
}
