/* The table of `tokpace run` that sets each target against the first. */
#include "common/util/alloc.h"
#include "reports/run/sections.h"

/* `ratio` is of the figures, and a slowdown is of their costs. */
static Change change_of_ratio(Metric metric, const Estimate *ratio) {
    bool is_rate = METRICS[metric].direction == HIGHER_IS_BETTER;
    double bounds[] = {ratio->value, is_rate ? ratio->high : ratio->low, is_rate ? ratio->low : ratio->high};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = 100 * (is_rate ? 1 / bounds[i] : bounds[i]) - 100;
    return change_of_slowdown(metric, (Slowdown){bounds[0], bounds[1], bounds[2]});
}

/* A figure that follows from the others gets a row only where those are missing. */
static bool has_row(const Estimate *ratios, Metric metric) {
    if (metric == METRIC_TTFT_MS && ratios[METRIC_PROMPT_TPS].samples)
        return false;
    if (metric == METRIC_E2E_MS && (ratios[METRIC_TTFT_MS].samples || ratios[METRIC_INPUTS_PER_S].samples))
        return false;
    return ratios[metric].samples && metric != METRIC_INPUT_TPS;
}

void section_against_first(Page *page, const Run *run) {
    static const char *const HEADINGS[] = {"case", "target", "metric", "against A", "interval", NULL};
    Strings *cells = NULL;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (Metric metric = 0; each->complete && metric < METRIC_COUNT; metric++) {
            if (!has_row(each->results->ratios, metric))
                continue;
            cells = cells ? cells : page_add_table(page, HEADINGS, 5);
            strings_add(cells, each->spec.name);
            strings_adopt(cells, target_letter(each->results->target_index));
            strings_add(cells, metric_plain_name(metric));
            change_add_cells(cells, change_of_ratio(metric, &each->results->ratios[metric]));
        }
}
