/* llama-bench -o sql. The statements are read and never run. */
#include <string.h>

#include "common/base/alloc.h"
#include "results/formats/bench.h"
#include "results/formats/scan.h"

enum { LONGEST_VALUE = 4096 };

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

static void read_text(Sheet *sheet, const char *text) {
    for (const char *at = text, *start; (at = scan_find(at, "INSERT INTO ", NULL, &start));) {
        at = scan(at + strspn(at, "abcdefghijklmnopqrstuvwxyz_"), " (", NULL);
        if (!at) {
            at = start + 1;
            continue;
        }
        char *names = xstrndup(at, strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_, \n"));
        const char *first = scan(at + strlen(names), ") VALUES ( '", NULL);
        Strings columns = {0}, values = {0};
        strings_split(&columns, names, ", \n");
        if (first && read_values(first, &values) && values.count == columns.count)
            bench_add_row(sheet, &columns, &values, (size_t)(start - text));
        strings_release(&values);
        strings_release(&columns);
        free(names);
    }
}

const Importer BENCH_SQL = {"llama-bench SQL", .read_text = read_text};
