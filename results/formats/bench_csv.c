/* llama-bench -o csv, as it is printed or as a spreadsheet saves it again. */
#include <string.h>

#include "common/base/alloc.h"
#include "results/formats/bench.h"

enum { LONGEST_VALUE = 4096, MOST_COLUMNS = 256 };
static const char FIRST_COLUMN[] = "build_commit";

static const char *read_header(const char *at, char separator, Strings *columns) {
    for (;; at++) {
        at += *at == '"';
        size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");
        strings_adopt(columns, xstrndup(at, length));
        at += length;
        at += at[0] == '"' && at[1] == separator;
        if (*at != separator || columns->count == MOST_COLUMNS)
            return at;
    }
}

/* Returns what follows the value, or NULL if its quote is not closed. */
static const char *read_value(const char *at, char separator, bool last, Buf *value) {
    buf_puts(value, "");
    if (*at != '"') {
        size_t length = strcspn(at, (char[]){separator, '\n', '\0'});
        buf_add(value, at, length);
        return at + length;
    }
    /* After the last value, a second quote starts a row that was joined to this one. */
    for (at++; *at && value->length < LONGEST_VALUE && (*at != '"' || (at[1] == '"' && !last)); at++) {
        at += *at == '"';
        buf_putc(value, (char)(*at == '\n' ? ' ' : *at));
    }
    return *at == '"' ? at + 1 : NULL;
}

/* Returns what follows the row at `at`, or NULL if there is no whole one. */
static const char *read_row(Sheet *sheet, const char *text, const char *at, char separator,
                            const Strings *columns) {
    size_t start = (size_t)(at - text);
    Strings values = {0};
    while (at && values.count < columns->count) {
        Buf value = {0};
        bool last = values.count + 1 == columns->count;
        at = read_value(at, separator, last, &value);
        strings_adopt(&values, buf_take(&value));
        if (at)
            at = (*at == separator) == last ? NULL : at + !last;
    }
    if (at)
        bench_add_row(sheet, columns, &values, start);
    strings_release(&values);
    return at;
}

static const char *find_header(const char *at) {
    while ((at = strstr(at, FIRST_COLUMN))) {
        const char *rest = at + strlen(FIRST_COLUMN);
        rest += *rest == '"';
        /* In SQL, a space follows the comma. */
        if (*rest && strchr(",;\t", *rest) && strncmp(rest + 1 + (rest[1] == '"'), "build_number", 12) == 0)
            return at;
        at = rest;
    }
    return NULL;
}

static void read_text(Sheet *sheet, const char *text) {
    for (const char *header = find_header(text), *next; header; header = next) {
        char separator = header[strcspn(header, ",;\t")];
        Strings columns = {0};
        const char *at = read_header(header, separator, &columns);
        next = find_header(at);
        while (*at && (!next || at < next)) {
            /* llama-bench quotes every value, so what stands before the first quote is a prefix. */
            const char *quote = at + strcspn(at, "\"\n");
            const char *end = *quote == '"' ? read_row(sheet, text, quote, separator, &columns) : NULL;
            end = end ? end : read_row(sheet, text, at + strspn(at, " "), separator, &columns);
            at = end ? end : at + strcspn(at, "\n");
            at += *at == '\n';
        }
        strings_release(&columns);
    }
}

const Importer BENCH_CSV = {"llama-bench CSV", .read_text = read_text};
