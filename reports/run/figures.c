/* The figures of `tokpace run`. Several targets get letters, and their rows stand together under each case.
 */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/run/sections.h"

typedef struct {
    bool under_load;   /* the cases that it is for */
    bool leads;        /* it has the ratios and the count of samples */
    Metric metrics[7]; /* up to METRIC_COUNT; GPU use comes last */
} Table;

static const Table TABLES[] = {
    {false, true, {METRIC_PROMPT_TPS, METRIC_GEN_TPS, METRIC_TTFT_MS, METRIC_GPU_UTIL_PCT, METRIC_COUNT}},
    {false,
     false,
     {METRIC_E2E_MS, METRIC_ITL_P50_MS, METRIC_ITL_P99_MS, METRIC_LOAD_MS, METRIC_RSS_MB, METRIC_CPU_UTIL_PCT,
      METRIC_COUNT}},
    {false, false, {METRIC_VRAM_MB, METRIC_GPU_POWER_W, METRIC_TOKENS_PER_JOULE, METRIC_COUNT}},
    {false,
     false,
     {METRIC_E2E_MEAN_MS, METRIC_TTFT_STALL_MS, METRIC_ITL_STALL_MS, METRIC_AGE_RATIO, METRIC_RSS_GROWTH_MB,
      METRIC_COUNT}},
    {true,
     true,
     {METRIC_TOTAL_TPS, METRIC_E2E_MS, METRIC_FAILED_PCT, METRIC_WITHIN_GOAL_PCT, METRIC_GPU_UTIL_PCT,
      METRIC_COUNT}},
    {true,
     false,
     {METRIC_TTFT_MS, METRIC_TTFT_P90_MS, METRIC_TTFT_P99_MS, METRIC_ITL_P50_MS, METRIC_ITL_P99_MS,
      METRIC_CPU_UTIL_PCT, METRIC_COUNT}},
    {true, false, {METRIC_VRAM_MB, METRIC_GPU_POWER_W, METRIC_TOKENS_PER_JOULE, METRIC_COUNT}},
};

static char *figure_text(const Estimate *figure, const char *unit) {
    double reach_pct = 100 * fmax(figure->value - figure->low, figure->high - figure->value) / figure->value;
    char *value = number_text(figure->value), *low = number_text(figure->low),
         *high = number_text(figure->high);
    Buf text = {0};
    buf_printf(&text, "%s%s%s", figure->estimated && !figure->absent ? "~" : "", value, unit);
    /* A wide interval is lopsided, and one percentage would misstate it. */
    if (reach_pct < 50)
        buf_printf(&text, " ±%.*f%%", reach_pct < 0.95, reach_pct);
    else if (!isnan(figure->low))
        buf_printf(&text, " (%s-%s)", low, high);
    free(high);
    free(low);
    free(value);
    return buf_take(&text);
}

static char *letter_of(size_t target_index) {
    return target_index < 26 ? xprintf("%c", (int)('A' + target_index)) : xprintf("%zu", target_index + 1);
}

static bool has_ratios(const Run *run, const Table *table, Metric metric) {
    bool any = false;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        any |= each->complete && each->results->ratios[metric].samples;
    return any && table->leads;
}

/* A machine without a GPU gets no column for it. */
static bool has_column(const Run *run, Metric metric) {
    bool any = metric != METRIC_GPU_UTIL_PCT;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        any |= each->complete && !each->results->figures[metric].absent;
    return any;
}

/* Returns whether it has any figure. */
static bool add_row(Strings *cells, const Run *run, const Table *table, const Measurement *measurement) {
    const Result *result = measurement->results;
    bool any = table->leads;
    strings_add(cells, measurement->spec.name);
    if (run->target_count > 1)
        strings_adopt(cells, letter_of(result->target_index));
    for (const Metric *metric = table->metrics; *metric != METRIC_COUNT && has_column(run, *metric);
         metric++) {
        strings_adopt(cells, figure_text(&result->figures[*metric], ""));
        any |= !result->figures[*metric].absent;
        if (has_ratios(run, table, *metric))
            strings_adopt(cells, result->ratios[*metric].samples ? figure_text(&result->ratios[*metric], "x")
                                                                 : xstrdup(""));
    }
    if (table->leads)
        strings_adopt(cells, xprintf("%zu", result->totals.requests));
    return any;
}

static void add_table(Page *page, const Run *run, const Table *table) {
    Strings cells = {0};
    strings_add(&cells, "case");
    if (run->target_count > 1)
        strings_add(&cells, "target");
    size_t text_columns = cells.count;
    for (const Metric *metric = table->metrics; *metric != METRIC_COUNT && has_column(run, *metric);
         metric++) {
        strings_add(&cells, METRICS[*metric].title);
        if (has_ratios(run, table, *metric))
            strings_add(&cells, "to A");
    }
    if (table->leads)
        strings_add(&cells, table->under_load ? "requests" : "samples");
    size_t columns = cells.count;
    bool any = false;
    const Measurement *end = run->measurements + run->measurement_count;
    for (const Measurement *first = run->measurements; first < end; first++)
        for (const Measurement *each = first; !first->results->target_index && each < end; each++)
            if (each->complete && case_is_under_load(&each->spec) == table->under_load &&
                text_equal(each->spec.name, first->spec.name))
                any |= add_row(&cells, run, table, each);
    if (any)
        *page_add_block(page, BLOCK_TABLE, columns, text_columns) = cells;
    else
        strings_release(&cells);
}

char *section_figures(Page *page, const Run *run, Strings *notes) {
    for (size_t target_index = 0; target_index < run->target_count; target_index++) {
        char *letter = letter_of(target_index), *role = xprintf("%s: ", letter);
        page_add_title(page, &run->targets[target_index], run->target_count > 1 ? role : "");
        free(role);
        free(letter);
    }
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        add_table(page, run, &TABLES[i]);
    bool interleaved = false, under_load = false;
    for (size_t i = 0; i < run->measurement_count; i++) {
        interleaved |= run->measurements[i].interleaved;
        under_load |= case_is_under_load(&run->measurements[i].spec);
    }
    strings_add(notes, under_load ? "A figure with ± is a median with its 95% interval. Percentiles and "
                                    "shares are over all requests."
                                  : "Each figure is a median with its 95% interval.");
    if (interleaved)
        strings_add(notes, "The targets took turns, and a ratio is the median over those. 'tokpace compare' "
                           "gives a verdict.");
    return NULL;
}
