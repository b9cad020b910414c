/* The tables of `tokpace run`. Several targets are named by letters, and their rows are grouped by case. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/case_legend.h"
#include "reports/run/load_plot.h"
#include "reports/run/sections.h"

/* The metrics are spread over several tables, so that each table fits a terminal. */
typedef struct {
    bool under_load;   /* whether it lists the cases under load, or the others */
    bool leads;        /* the first table of its cases, which also has the count of samples */
    Metric metrics[7]; /* ends with METRIC_COUNT; those that may be left out must come last */
} FigureTable;

static const FigureTable TABLES[] = {
    {false, true, {METRIC_PROMPT_TPS, METRIC_GEN_TPS, METRIC_TTFT_MS, METRIC_GPU_UTIL_PCT, METRIC_COUNT}},
    {false, true, {METRIC_INPUTS_PER_S, METRIC_INPUT_TPS, METRIC_GPU_UTIL_PCT, METRIC_COUNT}},
    {false,
     false,
     {METRIC_E2E_MS, METRIC_ITL_P50_MS, METRIC_ITL_P99_MS, METRIC_LOAD_MS, METRIC_RSS_MB, METRIC_CPU_UTIL_PCT,
      METRIC_COUNT}},
    {false, false, {METRIC_VRAM_MB, METRIC_GPU_POWER_W, METRIC_TOKENS_PER_JOULE, METRIC_COUNT}},
    {false,
     false,
     {METRIC_E2E_MEAN_MS, METRIC_TTFT_STALL_MS, METRIC_ITL_STALL_MS, METRIC_AGE_RATIO, METRIC_RSS_GROWTH_MB,
      METRIC_COUNT}},
    {false, false, {METRIC_TASK_MS, METRIC_CACHED_PCT, METRIC_CALLS_PARSED_PCT, METRIC_COUNT}},
    {false, false, {METRIC_VALID_PCT, METRIC_SCHEMA_RATIO, METRIC_SCHEMA_FIRST_USE_MS, METRIC_COUNT}},
    {false, false, {METRIC_DRAFT_ACCEPT_PCT, METRIC_TOKENS_PER_STEP, METRIC_COUNT}},
    {false, false, {METRIC_IMAGE_MS, METRIC_IMAGE_TOKENS, METRIC_COUNT}},
    {false, false, {METRIC_RELOADS, METRIC_RELOAD_MS, METRIC_COUNT}},
    {true,
     true,
     {METRIC_TOTAL_TPS, METRIC_GOODPUT_RPS, METRIC_E2E_MS, METRIC_FAILED_PCT, METRIC_WITHIN_GOAL_PCT,
      METRIC_GPU_UTIL_PCT, METRIC_COUNT}},
    {true,
     false,
     {METRIC_TTFT_MS, METRIC_TTFT_P90_MS, METRIC_TTFT_P99_MS, METRIC_ITL_P50_MS, METRIC_ITL_P99_MS,
      METRIC_CPU_UTIL_PCT, METRIC_COUNT}},
    {true, false, {METRIC_TASK_MS, METRIC_CACHED_PCT, METRIC_COUNT}},
    {true, false, {METRIC_VRAM_MB, METRIC_GPU_POWER_W, METRIC_TOKENS_PER_JOULE, METRIC_COUNT}},
};

static char *figure_text(const Estimate *figure) {
    double margin_pct = 100 * fmax(figure->value - figure->low, figure->high - figure->value) / figure->value;
    char *value = number_text(figure->value), *low = number_text(figure->low),
         *high = number_text(figure->high);
    Buf text = {0};
    buf_printf(&text, "%s%s", figure->estimated && !figure->absent ? "~" : "", value);
    /* A wide interval is not symmetric, so it is shown by its two ends and not as one percentage. */
    if (margin_pct < 50)
        buf_printf(&text, " ±%.*f%%", margin_pct < 0.95 ? 1 : 0, margin_pct);
    else if (!isnan(figure->low))
        buf_printf(&text, " (%s-%s)", low, high);
    free(high);
    free(low);
    free(value);
    return buf_take(&text);
}

char *target_letter(size_t target_index) {
    return target_index < 26 ? xprintf("%c", (int)('A' + target_index)) : xprintf("%zu", target_index + 1);
}

/* The columns for GPU use and for tool calls are left out if no case has that figure. */
static bool has_column(const Run *run, Metric metric) {
    bool any = metric != METRIC_GPU_UTIL_PCT && metric != METRIC_CALLS_PARSED_PCT;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        any |= each->complete && !each->results->figures[metric].absent;
    return any;
}

/* Returns whether the row is worth showing: it has a figure, or is in a leading table. */
static bool add_row(Strings *cells, const Run *run, const FigureTable *table,
                    const Measurement *measurement) {
    const Result *result = measurement->results;
    bool any = table->leads;
    strings_add(cells, measurement->spec.name);
    if (run->target_count > 1)
        strings_adopt(cells, target_letter(result->target_index));
    for (const Metric *metric = table->metrics; *metric != METRIC_COUNT && has_column(run, *metric);
         metric++) {
        strings_adopt(cells, figure_text(&result->figures[*metric]));
        any |= !result->figures[*metric].absent;
    }
    if (table->leads)
        strings_adopt(cells, xprintf("%zu", result->totals.requests));
    return any;
}

/* Cases of embeddings have a leading table of their own. */
static bool lists_case(const FigureTable *table, const Case *spec) {
    return case_is_under_load(spec) == table->under_load &&
           (!table->leads || spec->embeds == (table->metrics[0] == METRIC_INPUTS_PER_S));
}

static void add_table(Page *page, const Run *run, const FigureTable *table) {
    Strings cells = {0};
    strings_add(&cells, "case");
    if (run->target_count > 1)
        strings_add(&cells, "target");
    size_t text_columns = cells.count;
    for (const Metric *metric = table->metrics; *metric != METRIC_COUNT && has_column(run, *metric); metric++)
        strings_add(&cells, METRICS[*metric].title);
    if (table->leads)
        strings_add(&cells, table->under_load ? "requests" : "samples");
    size_t columns = cells.count;
    bool any = false;
    const Measurement *end = run->measurements + run->measurement_count;
    /* Each case of the first target is followed by the same case of the other targets. */
    for (const Measurement *first = run->measurements; first < end; first++)
        for (const Measurement *each = first; first->results->target_index == 0 && each < end; each++)
            if (each->complete && lists_case(table, &each->spec) &&
                text_equal(each->spec.name, first->spec.name))
                any |= add_row(&cells, run, table, each);
    if (any)
        *page_add_block(page, BLOCK_TABLE, columns, text_columns) = cells;
    else
        strings_release(&cells);
}

/* A metric that TABLES does not place gets a table of its own, so that a new one needs no change here. */
static void add_other_tables(Page *page, const Run *run) {
    /* The first request's time means something only in a comparison. */
    MetricSet placed = METRIC_BIT(METRIC_FIRST_REQUEST_MS);
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        for (const Metric *metric = TABLES[i].metrics; *metric != METRIC_COUNT; metric++)
            placed |= METRIC_BIT(*metric);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (placed & METRIC_BIT(metric))
            continue;
        add_table(page, run, &(FigureTable){.metrics = {metric, METRIC_COUNT}});
        add_table(page, run, &(FigureTable){.under_load = true, .metrics = {metric, METRIC_COUNT}});
    }
}

void section_figures(Page *page, const RunReport *report, Strings *notes) {
    const Run *run = report->run;
    for (size_t target_index = 0; target_index < run->target_count; target_index++) {
        char *letter = target_letter(target_index), *role = xprintf("%s: ", letter);
        page_add_title(page, &run->targets[target_index], run->target_count > 1 ? role : "");
        free(role);
        free(letter);
    }
    section_against_first(page, run);
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        add_table(page, run, &TABLES[i]);
    add_other_tables(page, run);
    section_load_plots(page, run);
    bool interleaved = false, under_load = false;
    char *legend = NULL;
    for (size_t i = 0; i < run->measurement_count; i++) {
        legend = legend ? legend : case_legend(run->measurements[i].spec.name);
        interleaved |= run->measurements[i].interleaved;
        under_load |= case_is_under_load(&run->measurements[i].spec);
    }
    if (legend)
        strings_adopt(notes, legend);
    strings_add(notes, under_load ? "A figure with ± is a median with its 95% interval. Percentiles and "
                                    "percentages are over all requests."
                                  : "Each figure is a median with its 95% interval.");
    if (interleaved)
        strings_add(
            notes,
            "The targets took turns, and each change against A is the median over those turns. 'tokpace "
            "compare' gives a verdict.");
}
