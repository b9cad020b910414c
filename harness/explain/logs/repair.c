#include "harness/explain/logs/repair.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/text/paste.h"

enum {
    NARROWEST_TERMINAL = 72,
    LEAST_BROKEN_LINES = 2,
    RECORD_START = 4, /* two records mostly start with this many of the same bytes */
};

static Regex any_line = {.pattern = "[^\r\n]++"};

/* Returns the length of the longest lines if that looks like the width of a terminal, or else 0. Lines that
 * are only alike, as a table's or a timer's are, have the same start. */
static size_t terminal_width(const char *bytes, size_t size) {
    size_t width = 0, broken = 0;
    RegexMatch line;
    for (size_t from = 0; regex_find(&any_line, bytes, size, from, &line); from = line.end)
        width = MAX(width, line.end - line.start);
    const char *full = NULL;
    for (size_t from = 0; regex_find(&any_line, bytes, size, from, &line); from = line.end) {
        size_t length = line.end - line.start;
        if (full && memcmp(full, bytes + line.start, MIN(length, RECORD_START)) == 0)
            return 0;
        broken += full != NULL;
        full = length == width ? bytes + line.start : NULL;
    }
    return width >= NARROWEST_TERMINAL && broken >= LEAST_BROKEN_LINES ? width : 0;
}

/* Adds the text with its broken lines joined. paste_repair keeps only the message of a JSON record, and
 * llama-server's records of 2023 and 2024 have their facts in other members, so a space is put before them.
 */
static void add_whole_lines(Buf *out, const char *bytes, size_t size) {
    static Regex own_record = {.pattern = "\\{\"(?:timestamp|tid|function|build)\":"};
    size_t width = terminal_width(bytes, size);
    RegexMatch line, record;
    for (size_t from = 0; regex_find(&any_line, bytes, size, from, &line); from = line.end) {
        if (regex_match_at(&own_record, bytes, line.end, line.start, &record))
            buf_putc(out, ' ');
        buf_add(out, bytes + line.start, line.end - line.start);
        if (line.end - line.start != width)
            buf_putc(out, '\n');
    }
}

/* The backslashes of a Windows path escape nothing. */
#define OUTSIDE_PATHS "\\b[A-Z]:\\\\[^\\s\"]*[^\\s\"\\\\](*SKIP)(*FAIL)|"

/* Takes `text`, and returns it with the characters that its escapes stand for. */
static char *unescaped(char *text) {
    static struct {
        Regex escape;
        const char *plain;
    } escapes[] = {
        {{.pattern = OUTSIDE_PATHS "(?:\\\\r)?\\\\n"}, "\n"},
        {{.pattern = "\\\\++\"|&quot;|&#34;"}, "\""},
        {{.pattern = "\\\\'|&#39;|&#x27;"}, "'"},
        {{.pattern = "\\\\(?:u001[bB]|x1[bB]|033|e(?=\\[))"}, "\x1B"},
        {{.pattern = "\\\\u003[eE]|&gt;"}, ">"},
        {{.pattern = "\\\\u003[dD]"}, "="},
        {{.pattern = "&nbsp;"}, " "},
        {{.pattern = "<br ?/?>"}, "\n"},
        {{.pattern = OUTSIDE_PATHS "\\\\(?=[][_|#])"}, ""},
    };
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        char *plainer = regex_replace(&escapes[i].escape, text, escapes[i].plain);
        free(text);
        text = plainer;
    }
    return text;
}

static bool ends_in_digit(const char *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return size && isdigit((unsigned char)bytes[size - 1]);
}

char *log_repair(const char *bytes, size_t size) {
    Buf lines = {0};
    if (size)
        add_whole_lines(&lines, bytes, size);
    char *text = paste_repair(buf_text(&lines), lines.length);
    buf_release(&lines);
    /* The lines inside an escaped text have their own prefixes and colours. */
    size_t length = strlen(text);
    text = unescaped(text);
    if (strlen(text) < length) {
        char *inner = paste_repair(text, strlen(text));
        free(text);
        text = inner;
    }
    /* paste_repair ends the last line with a line break, which would hide that it was cut within a number. */
    char *last_break = strrchr(text, '\n');
    if (last_break && !last_break[1] && ends_in_digit(bytes, size))
        *last_break = '\0';
    return text;
}
