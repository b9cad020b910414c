/* Imports the table and the JSONL of ik_llama.cpp's llama-sweep-bench. N_KV is each row's depth.
 *
 *     |    PP |     TG |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |
 *     |   512 |    128 |   1024 |    1.600 |   320.00 |   10.000 |    12.80 |
 */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "results/import/llama_bench.h"
#include "results/text/decimal.h"

enum { PP, TG, KV, PP_S, PP_RATE, TG_S, TG_RATE, COLUMNS };
static const char *const JSON_KEYS[COLUMNS] = {"pp", "tg", "n_kv", "t_pp", "speed_pp", "t_tg", "speed_tg"};

/* The table rounds a time to three decimals, and a rate to two. */
static bool is_rate_of(double rate, double tokens, double time_s) {
    return tokens >= 1 && rate > 0 &&
           fabs(rate * time_s - tokens) <= 0.0006 * rate + 0.006 * time_s + 0.01 * tokens;
}

/* Rates that fit their times tell a row from any other numbers, even if the header is missing. */
static bool has_fitting_rates(const double row[COLUMNS]) {
    return is_rate_of(row[PP_RATE], row[PP], row[PP_S]) && is_rate_of(row[TG_RATE], row[TG], row[TG_S]);
}

static bool has_counts(const double row[COLUMNS]) {
    return importer_is_count(row[PP]) && importer_is_count(row[TG]) && importer_is_count(row[KV]);
}

static SummaryResult *add_row(SummaryTable *summary, const double row[COLUMNS], size_t at) {
    SummaryResult *result = importer_add(summary, "llama-sweep-bench", at);
    result->shape.depth = row[KV];
    importer_set_phase(result, METRIC_PROMPT_TPS, row[PP], row[PP_RATE]);
    importer_set_phase(result, METRIC_GEN_TPS, row[TG], row[TG_RATE]);
    return result;
}

static bool read_row(const TableCell *cells, double row[COLUMNS]) {
    const char *last = cells[TG_RATE].text;
    return table_cells_read_numbers(cells, KV + 1, COLUMNS, row) && strpbrk(cells[PP_S].text, ".,") &&
           printed_has_two_decimals((RegexGroup){last, strlen(last)});
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    /* The most cells from "N_KV" to the first row, and between rows, where memory or a prefix may stand. */
    enum { MOST_AFTER_HEADING = 20, MOST_BETWEEN_ROWS = 4 };
    const char *settings = "";
    size_t table_end = 0; /* a row that starts before this cell is under the header, and needs no proof */
    for (size_t i = 0; i + COLUMNS <= count; i++) {
        if (strstr(cells[i].text, "n_kv_max"))
            settings = strstr(cells[i].text, "n_kv_max");
        if (i && text_equal(cells[i].text, "N_KV"))
            table_end = text_equal(cells[i - 1].text, "TG") ? i + MOST_AFTER_HEADING : 0;
        double row[COLUMNS];
        if (read_row(&cells[i], row) && has_counts(row) && (i < table_end || has_fitting_rates(row))) {
            llama_bench_add_settings_line(add_row(summary, row, cells[i].at), settings);
            if (i < table_end)
                table_end = i + COLUMNS + MOST_BETWEEN_ROWS;
            i += COLUMNS - 1;
        }
    }
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    /* llama-batched-bench has the same members, and also the size of its batch. */
    if (!json_get(found->object, "speed_tg") || json_get(found->object, "pl"))
        return;
    double row[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        row[i] = importer_number(found->object, JSON_KEYS[i]);
    if (has_counts(row))
        llama_bench_add_settings_before(add_row(summary, row, found->at), found->object, JSON_KEYS[PP]);
}

const Importer LLAMA_SWEEP_BENCH = {"llama-sweep-bench", .read_cells = read_cells,
                                    .read_object = read_object};
