/* llama-batched-bench's table and JSONL. Its rates are over all sequences of the batch. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_bench.h"
#include "results/text/scan.h"

/* The total time is read only to know that the rate before it is whole. */
enum { PP, TG, BATCH, KV, PP_S, PP_RATE, TG_S, TG_RATE, TOTAL_S, COLUMNS };
static const char *const KEYS[COLUMNS] = {"pp",       "tg",   "pl",       "n_kv", "t_pp",
                                          "speed_pp", "t_tg", "speed_tg", "t"};
enum { LONGEST_SETTINGS = 512 };
static const char FIRST_SETTING[] = "n_kv_max";

/* The cache holds every sequence's tokens, and the prompt once if it is shared. That tells a row from other
 * numbers, even without the header. */
static SummaryResult *add_row(SummaryTable *summary, const double row[COLUMNS], size_t at) {
    double prompts = row[KV] - row[BATCH] * row[TG];
    for (size_t i = 0; i <= KV; i++)
        if (!importer_is_count(row[i]))
            return NULL;
    if (!(row[BATCH] >= 1 && row[KV] >= 1) || (prompts != row[PP] && prompts != row[BATCH] * row[PP]))
        return NULL;
    SummaryResult *entry = importer_add(summary, "llama-batched-bench", at);
    summary_result_set_dimensions(
        entry, (CaseDimensions){.prompt_tokens = row[PP], .tokens = row[TG], .batch = row[BATCH]});
    if (row[PP] > 0)
        summary_result_set(entry, METRIC_PROMPT_TPS, row[PP_S] > 0 ? row[PP_RATE] : NAN);
    if (row[TG] > 0)
        summary_result_set(entry, METRIC_GEN_TPS, row[TG_S] > 0 ? row[TG_RATE] : NAN);
    return entry;
}

/* From "n_kv_max = 512, n_batch = 2048, ...". */
static void add_settings(SummaryResult *entry, const char *at) {
    while (at) {
        char *name = xstrndup(at, strspn(at, "abcdefghijklmnopqrstuvwxyz_"));
        at = scan(at + strlen(name), " = ", NULL);
        if (at) {
            char *value = xstrndup(at, strspn(at, "-0123456789"));
            bench_add_setting(entry, name, value, false);
            at = scan(at + strlen(value), ", ", NULL);
            free(value);
        }
        free(name);
    }
}

static void read_cells(SummaryTable *summary, const Cell *cells, size_t count) {
    char settings[LONGEST_SETTINGS] = "";
    for (size_t i = 0; i + COLUMNS <= count; i++) {
        const char *found = strstr(cells[i].text, FIRST_SETTING);
        if (found)
            snprintf(settings, sizeof settings, "%.*s", LONGEST_SETTINGS - 1, found);
        double row[COLUMNS];
        size_t column = 0;
        while (column < COLUMNS && scan_whole(cells[i + column].text, column <= KV ? "%" : "#", &row[column]))
            column++;
        SummaryResult *entry = column == COLUMNS ? add_row(summary, row, cells[i].at) : NULL;
        if (entry) {
            add_settings(entry, settings);
            i += COLUMNS;
        }
    }
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    double row[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        row[i] = importer_number(found->object, KEYS[i]);
    SummaryResult *entry = add_row(summary, row, found->at);
    for (const cJSON *member = found->object->child; entry && member && !text_equal(member->string, KEYS[PP]);
         member = member->next)
        bench_add_json_setting(entry, member);
}

const Importer BATCHED_BENCH = {"llama-batched-bench", .read_cells = read_cells, .read_object = read_object};
