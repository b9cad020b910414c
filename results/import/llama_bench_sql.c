/* Imports `llama-bench -o sql`. The INSERT statements are only read, and never run. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "results/import/llama_bench.h"

/* Reads the quoted values from offset `at`, which follows the first quote. Returns whether the list ends
 * before `end`. */
static bool read_values(const char *text, size_t at, size_t end, Strings *values) {
    /* llama-bench does not escape an apostrophe, so a quote ends a value only if the next value or the end of
     * the statement follows. */
    static Regex value_end = {.pattern = "'\\s*+(?:(,)\\s*+'|\\)\\s*+;)"};
    RegexMatch match;
    for (; regex_find(&value_end, text, MIN(end, at + LONGEST_VALUE), at, &match); at = match.end) {
        strings_adopt(values, xstrndup(text + at, match.start - at));
        bool is_last = !match.groups[1].start;
        if (is_last)
            return true;
    }
    return false;
}

static void read_statement(SummaryTable *summary, const char *text, const RegexMatch *opening, size_t end) {
    Strings columns = {0}, values = {0};
    char *names = regex_group_copy(opening, 1);
    strings_split(&columns, names, ", \n");
    free(names);
    end = MIN(end, opening->end + (size_t)MOST_MEMBERS * LONGEST_VALUE);
    if (read_values(text, opening->end, end, &values) && values.count == columns.count) {
        cJSON *test = cJSON_CreateObject();
        for (size_t i = 0; i < columns.count; i++)
            json_add_text(test, columns.items[i], values.items[i]);
        llama_bench_add_test(summary, test, opening->start);
        cJSON_Delete(test);
    }
    strings_release(&values);
    strings_release(&columns);
}

static void read_text(SummaryTable *summary, const char *text) {
    /* The group is the list of columns. */
    static Regex opening = {
        .pattern =
            "INSERT\\s++INTO\\s++[a-z_]++\\s*+\\(([a-z0-9_, \n]{1,16384}+)\\)\\s*+VALUES\\s*+\\(\\s*+'"};
    size_t length = strlen(text);
    RegexMatch next;
    bool has_next = regex_find(&opening, text, length, 0, &next);
    while (has_next) {
        RegexMatch current = next;
        has_next = regex_find(&opening, text, length, current.end, &next);
        read_statement(summary, text, &current, has_next ? next.start : length);
    }
}

const Importer LLAMA_BENCH_SQL = {"llama-bench SQL", .read_text = read_text};
