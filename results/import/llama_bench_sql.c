/* llama-bench -o sql. The statements are read and never run. */
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/llama_bench.h"
#include "results/text/scan.h"

/* llama-bench does not escape an apostrophe, so a value ends at the one that its neighbour follows. Returns
 * whether the list was whole. */
static bool read_values(const char *at, Strings *values) {
    for (const char *end = at; (end = strchr(end, '\'')) && end - at < LONGEST_VALUE;) {
        const char *next = scan(end, "' , '", NULL);
        if (!next && !scan(end, "' ) ;", NULL)) {
            end++;
            continue;
        }
        char *value = xstrndup(at, (size_t)(end - at));
        for (char *wrap = value; (wrap = strchr(wrap, '\n'));)
            *wrap = ' ';
        strings_adopt(values, value);
        if (!next)
            return true;
        at = end = next;
    }
    return false;
}

static void add_row(SummaryTable *summary, const Strings *columns, const Strings *values, size_t at) {
    cJSON *test = cJSON_CreateObject();
    for (size_t i = 0; i < columns->count; i++)
        json_add_text(test, columns->items[i], values->items[i]);
    bench_add_test(summary, test, at);
    cJSON_Delete(test);
}

/* `statement` starts at the table's name. */
static void read_statement(SummaryTable *summary, const char *statement, size_t at) {
    const char *list = scan(statement + strspn(statement, "abcdefghijklmnopqrstuvwxyz_"), " (", NULL);
    if (!list)
        return;
    char *names = xstrndup(list, strspn(list, "abcdefghijklmnopqrstuvwxyz0123456789_, \n"));
    const char *first = scan(list + strlen(names), ") VALUES ( '", NULL);
    Strings columns = {0}, values = {0};
    strings_split(&columns, names, ", \n");
    if (first && read_values(first, &values) && values.count == columns.count)
        add_row(summary, &columns, &values, at);
    strings_release(&values);
    strings_release(&columns);
    free(names);
}

static void read_text(SummaryTable *summary, const char *text) {
    static const char OPENING[] = "INSERT INTO ";
    const char *start = NULL;
    for (const char *at = scan_find(text, OPENING, NULL, &start), *next; at; at = next) {
        size_t place = (size_t)(start - text);
        next = scan_find(at, OPENING, NULL, &start);
        size_t length = next ? (size_t)(start - at) : strlen(at);
        char *statement = xstrndup(at, MIN(length, (size_t)MOST_MEMBERS * LONGEST_VALUE));
        read_statement(summary, statement, place);
        free(statement);
    }
}

const Importer BENCH_SQL = {"llama-bench SQL", .read_text = read_text};
