/* The noise table and the advice of `tokpace calibrate`. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/run/sections.h"
#include "results/stats/compare/noise.h"

static void add_pct(Strings *cells, double pct) {
    strings_adopt(cells, isnan(pct) ? xstrdup("-") : xprintf("%.1f%%", pct));
}

static char *advice(const Run *run) {
    Noise worst = noise_of_run(run);
    char *budget = duration_text(run->budget_s);
    char *text =
        isnan(worst.threshold_pct)
            ? xprintf(
                  "Too few blocks fit to suggest a threshold for a budget of %s; raise --time or --budget.",
                  budget)
            : xprintf("With a budget of %s a case, this machine finds slowdowns from %.1f%%; use a threshold "
                      "of %g%% or more.",
                      budget, worst.findable_pct, worst.threshold_pct);
    free(budget);
    return text;
}

void section_calibration(Page *page, const RunReport *report, Strings *notes) {
    const Run *run = report->run;
    if (!report->failure)
        strings_adopt(page_add_block(page, BLOCK_VERDICT, 0, 0), advice(run));
    page_add_title(page, &run->targets[BASE], "");
    Strings *cells = page_add_table(page,
                                    (const char *const[]){"case", "metric", "request", "pair", "start",
                                                          "finds", "threshold", "pairs", NULL},
                                    2);
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; each->complete && row < each->rows + each->row_count;
             row++) {
            if (!row->gated)
                continue;
            strings_add(cells, each->spec.name);
            strings_add(cells, metric_plain_name(row->metric));
            add_pct(cells, row->noise.request_pct);
            add_pct(cells, row->noise.pair_pct);
            add_pct(cells, row->noise.start_pct);
            add_pct(cells, row->noise.findable_pct);
            add_pct(cells, row->noise.threshold_pct);
            strings_adopt(cells, xprintf("%zu", row->pairs));
        }
    strings_add(
        notes,
        "The columns request, pair and start are standard deviations: of one request's time, of the ratio "
        "within a pair, and from one start of the process to the next.");
    strings_add(notes, "Within the budget, a slowdown of the size under 'finds' is found 9 times in 10. With "
                       "the threshold shown, "
                       "an unchanged target passes 19 times in 20.");
    notes_add_pairings(notes, run);
}
