/* llama-bench -o csv, as it is printed or as a spreadsheet saves it again. Its lines may have been joined or
 * given prefixes, so csv.h cannot read it. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_bench.h"
#include "results/text/decimal.h"

enum { LONGEST_HEADER = 4096 };

typedef struct {
    const char *start, *end; /* NULL if there is none */
    char separator;
    Strings columns;
} Header;

/* The separator beside the name from `start` to `end`, or 0 if that is not a whole cell. */
static char separator_beside(const char *from, const char *start, const char *end) {
    end += strspn(end, "\" ");
    while (start > from && (start[-1] == '"' || start[-1] == ' '))
        start--;
    const char *mark = *end == '\n' && start > from ? start - 1 : end;
    return (char)(*mark && strchr(",;\t", *mark) ? *mark : 0);
}

/* That of the line, unless what stands before llama-bench's first column is a prefix and not other columns.
 */
static const char *header_start(const char *from, const char *rate, char separator) {
    static const char FIRST[] = "build_commit";
    const char *start = rate;
    while (start > from && start[-1] != '\n' && rate - start < LONGEST_HEADER)
        start--;
    const char *first = memmem(start, (size_t)(rate - start), FIRST, strlen(FIRST));
    if (!first)
        return start;
    const char *before = first - (first > start && first[-1] == '"');
    before -= before > start && before[-1] == ' ' && rate[-1] == ' ';
    return before > start && before[-1] == separator ? start : first;
}

/* "Avg Ts" becomes "avg_ts". */
static char *column_name(const char *at, size_t length) {
    char *cell = xstrndup(at, length), *name = xstrdup(text_trim(cell));
    free(cell);
    text_lower(name);
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '_';
    return name;
}

static void read_columns(Header *header) {
    const char *at = header->start;
    for (;; at++) {
        at += strspn(at, " ");
        at += *at == '"';
        size_t length = 0;
        while (length <= LONGEST_NAME && at[length] && !strchr("\"\n", at[length]) &&
               at[length] != header->separator)
            length++;
        strings_adopt(&header->columns, column_name(at, length));
        at += length;
        at += at[0] == '"' && at[1] == header->separator;
        if (*at != header->separator || header->columns.count > MOST_MEMBERS)
            break;
    }
    header->end = at;
}

/* The next that has the columns of a test. Those of an SQL statement are in brackets. */
static Header find_header(const char *from) {
    for (const char *rate = from; (rate = strpbrk(rate, "aA")); rate++) {
        if (strncasecmp(rate, "avg_ts", 6) != 0 && strncasecmp(rate, "avg ts", 6) != 0)
            continue;
        Header header = {.separator = separator_beside(from, rate, rate + 6)};
        if (!header.separator)
            continue;
        header.start = header_start(from, rate, header.separator);
        if (header.start == from || header.start[-1] != '(')
            read_columns(&header);
        if (strings_contain(&header.columns, "n_prompt") && strings_contain(&header.columns, "n_gen"))
            return header;
        strings_release(&header.columns);
        from = header.end > rate ? header.end : rate + 1;
        rate = from - 1;
    }
    return (Header){0};
}

/* Returns what follows the value, or NULL if it does not end. */
static const char *read_value(const char *at, char separator, bool last, Buf *value) {
    buf_puts(value, "");
    at += strspn(at, " ");
    if (*at != '"') {
        size_t length = strcspn(at, (char[]){separator, '\n', '\0'});
        buf_add(value, at, MIN(length, LONGEST_VALUE));
        return length < LONGEST_VALUE ? at + length : NULL;
    }
    /* After the last value, a second quote starts a row that was joined to this one. */
    for (at++; *at && value->length < LONGEST_VALUE && (*at != '"' || (at[1] == '"' && !last)); at++) {
        at += *at == '"';
        buf_putc(value, (char)(*at == '\n' ? ' ' : *at));
    }
    return *at == '"' ? at + 1 : NULL;
}

/* Returns what follows the row at `at`, or NULL if there is no whole one. */
static const char *read_values(const Header *header, const char *at, Strings *values) {
    strings_release(values);
    Buf value = {0};
    while (at && values->count < header->columns.count) {
        bool last = values->count + 1 == header->columns.count;
        buf_clear(&value);
        at = read_value(at, header->separator, last, &value);
        strings_add(values, text_trim(value.data));
        if (at)
            at = (*at == header->separator) == last ? NULL : at + !last;
    }
    buf_release(&value);
    return at;
}

/* NULL if there is no such column. */
static const char *value_of(const Header *header, const Strings *values, const char *column) {
    for (size_t i = 0; i < values->count; i++)
        if (text_equal(header->columns.items[i], column))
            return values->items[i];
    return NULL;
}

static char row_mark(const Header *header, const Strings *values) {
    static const char *const REAL_COLUMNS[] = {"avg_ts", "stddev_ts", "avg_ns"};
    for (size_t i = 0; i < COUNT_OF(REAL_COLUMNS); i++) {
        const char *text = value_of(header, values, REAL_COLUMNS[i]);
        if (text && decimal_mark_of(text))
            return decimal_mark_of(text);
    }
    return header->separator == ';' ? ',' : '.';
}

/* Writes numbers as llama-bench does. A column without a name is a spreadsheet's, and so is an index. */
static cJSON *row_as_test(const Header *header, const Strings *values) {
    const Strings texts = {(char *[]){"build_commit", "cpu_info", "gpu_info", "model_filename", "model_type",
                                      "test_time", "tensor_split"},
                           7};
    char row = row_mark(header, values);
    cJSON *test = cJSON_CreateObject();
    for (size_t i = 0; i < values->count; i++) {
        const char *name = header->columns.items[i], *text = values->items[i];
        if (!*name || text_after(name, "unnamed") || text_equal(name, "index"))
            continue;
        double number = 0;
        char own = decimal_mark_of(text);
        if (decimal_read(text, (char)(own ? own : row), &number) &&
            (!strings_contain(&texts, name) || (number == 0 && text_equal(name, "tensor_split"))))
            cJSON_AddNumberToObject(test, name, number);
        else
            json_add_text(test, name, text);
    }
    return test;
}

/* A spreadsheet that expects decimal commas takes 210.506083 for a whole number. The time gives that away. */
static bool lost_its_mark(const cJSON *test) {
    double tokens = json_number(test, "n_prompt", NAN) + json_number(test, "n_gen", NAN);
    return tokens > 0 &&
           json_number(test, "avg_ts", NAN) * json_number(test, "avg_ns", NAN) / 1e9 > 500 * tokens;
}

static void add_row(SummaryTable *summary, const Header *header, const Strings *values, size_t at) {
    /* Every test has both, and a row of totals has neither. */
    if (text_equal(value_of(header, values, "test_time"), "") &&
        text_equal(value_of(header, values, "model_type"), ""))
        return;
    cJSON *test = row_as_test(header, values);
    if (lost_its_mark(test))
        importer_refuse(
            summary, xprintf("the avg_ts '%.40s' does not fit its avg_ns. A spreadsheet may have taken its "
                             "decimal point for a separator of thousands; import llama-bench's own file",
                             value_of(header, values, "avg_ts")));
    else
        bench_add_test(summary, test, at);
    cJSON_Delete(test);
}

/* JSON and SQL have as many commas. */
static void warn_of_row(SummaryTable *summary, const Header *header, const char *at, size_t length) {
    size_t cells = 1;
    for (size_t i = 0; i < length; i++)
        cells += at[i] == header->separator;
    if (cells > MAX(header->columns.count / 2, 2) && !memmem(at, length, "\":", 2) &&
        !memmem(at, length, "', '", 4) && !memmem(at, length, "INSERT", 6))
        importer_warn(summary, "bad-row", "Such rows were left out. A number with a comma needs quotes.",
                      xprintf("has a row that does not fit the %zu columns of its header: '%.*s'",
                              header->columns.count, (int)MIN(length, 40), at));
}

static void read_rows(SummaryTable *summary, const char *text, const Header *header, const char *end) {
    Strings values = {0};
    const char *line_end = text;
    for (const char *at = header->end; at < end && !importer_is_refused(summary); at += *at == '\n') {
        if (line_end <= at && !(line_end = memchr(at, '\n', (size_t)(end - at))))
            line_end = end;
        /* llama-bench quotes every value, so what stands before the first quote is a prefix. */
        const char *start = memchr(at, '"', (size_t)(line_end - at));
        const char *next = start ? read_values(header, start, &values) : NULL;
        next = next ? next : read_values(header, start = at, &values);
        if (next)
            add_row(summary, header, &values, (size_t)(start - text));
        else
            warn_of_row(summary, header, at, (size_t)(line_end - at));
        at = next ? next : line_end;
    }
    strings_release(&values);
}

static void read_text(SummaryTable *summary, const char *text) {
    for (Header header = find_header(text), next; header.end; header = next) {
        next = find_header(header.end);
        read_rows(summary, text, &header, next.start ? next.start : header.end + strlen(header.end));
        strings_release(&header.columns);
    }
}

const Importer BENCH_CSV = {"llama-bench CSV", .read_text = read_text};
