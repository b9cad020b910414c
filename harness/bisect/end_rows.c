#include "harness/bisect/end_rows.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/summary/summary.h"

/* The suite's own rows go before the guards, which often grow with them and take longer to measure. */
typedef enum { RANK_BEST, RANK_SUITE, RANK_GUARD, RANK_LEFT_OUT } Rank;

static Rank rank_of(const Measurement *measurement, const MetricComparison *row, const BisectStep *best) {
    if (row->metric == best->metric && strcmp(measurement->spec.name, best->case_name) == 0)
        return RANK_BEST;
    if (!row->gated || !measurement->complete)
        return RANK_LEFT_OUT;
    /* The times of broken output mean nothing, and a row with no size gives a search nothing to go by. */
    if (measurement_verdict(measurement) == VERDICT_BROKEN &&
        (row->verdict != VERDICT_BROKEN || isnan(row->slowdown.pct)))
        return RANK_LEFT_OUT;
    if (!measurement->spec.is_guard && !(measurement->spec.guards & METRIC_BIT(row->metric)))
        return RANK_SUITE;
    return row->verdict == VERDICT_SAME ? RANK_LEFT_OUT : RANK_GUARD;
}

void end_rows_read(Bisection *bisection, const Run *run, const BisectStep *best) {
    for (Rank rank = RANK_BEST; rank < RANK_LEFT_OUT; rank++)
        for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
             each++)
            for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++) {
                if (rank_of(each, row, best) != rank)
                    continue;
                BisectRow *added = PUSH(bisection->rows, bisection->row_count);
                *added = (BisectRow){0};
                step_from_row(&added->step, run, each, row);
                summary_levels(each, row, added->levels);
            }
}
