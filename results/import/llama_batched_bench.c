/* Imports llama-batched-bench's table and JSONL. Its rates are totals over all sequences of the batch. */
#include <math.h>
#include <string.h>

#include "results/import/llama_bench.h"

/* The columns of a row. The total time is read only to be sure that the rate before it was not cut short. */
enum { PP, TG, BATCH, KV, PP_S, PP_RATE, TG_S, TG_RATE, TOTAL_S, COLUMNS };
static const char *const JSON_KEYS[COLUMNS] = {"pp",       "tg",   "pl",       "n_kv", "t_pp",
                                               "speed_pp", "t_tg", "speed_tg", "t"};

/* The KV cache holds every sequence's generated tokens, and either one shared prompt or one prompt for each
 * sequence. That sum tells a row from any other numbers, even if the header is missing. */
static bool is_row(const double row[COLUMNS]) {
    for (size_t i = 0; i <= KV; i++)
        if (!importer_is_count(row[i]))
            return false;
    double prompt_tokens = row[KV] - row[BATCH] * row[TG];
    return row[BATCH] >= 1 && row[KV] >= 1 &&
           (prompt_tokens == row[PP] || prompt_tokens == row[BATCH] * row[PP]);
}

static SummaryResult *add_row(SummaryTable *summary, const double row[COLUMNS], size_t at) {
    SummaryResult *result = importer_add(summary, "llama-batched-bench", at);
    summary_result_set_dimensions(
        result, (CaseDimensions){.prompt_tokens = row[PP], .tokens = row[TG], .batch = row[BATCH]});
    if (row[PP] > 0)
        summary_result_set(result, METRIC_PROMPT_TPS, row[PP_S] > 0 ? row[PP_RATE] : NAN);
    if (row[TG] > 0)
        summary_result_set(result, METRIC_GEN_TPS, row[TG_S] > 0 ? row[TG_RATE] : NAN);
    return result;
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    const char *settings = "";
    for (size_t i = 0; i + COLUMNS <= count; i++) {
        const char *first_setting = strstr(cells[i].text, "n_kv_max");
        if (first_setting)
            settings = first_setting;
        double row[COLUMNS];
        if (table_cells_read_numbers(&cells[i], KV + 1, COLUMNS, row) && is_row(row)) {
            llama_bench_add_settings_line(add_row(summary, row, cells[i].at), settings);
            i += COLUMNS;
        }
    }
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    double row[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        row[i] = importer_number(found->object, JSON_KEYS[i]);
    if (!is_row(row))
        return;
    llama_bench_add_settings_before(add_row(summary, row, found->at), found->object, JSON_KEYS[PP]);
}

const Importer LLAMA_BATCHED_BENCH = {"llama-batched-bench", .read_cells = read_cells,
                                      .read_object = read_object};
