#include "harness/measure/comparison_progress.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/stopping.h"
#include "reports/render/change.h"
#include "reports/render/wording.h"
#include "results/stats/compare/verdicts.h"

/* What a case that has not begun is expected to take, as a fraction of an ordinary one: if it is a guard
 * case, and if another case has regressed. */
#define GUARD_FRACTION 0.2
#define FRACTION_AFTER_REGRESSION 0.3

/* A case ends once its rows have verdicts, which is usually long before its budget is spent. */
static double begun_case_left_s(const CaseComparison *compared) {
    const Measurement *measurement = compared->measurement;
    const Case *spec = &measurement->spec;
    const Method *method = &measurement->method;
    double left_s = method->block_s;
    if (spec->endurance == ENDURANCE_TIMED || compared->policy->fixed_s > 0) {
        left_s = INFINITY;
    } else if (spec->endurance) {
        left_s =
            method->spent_s * ((double)case_endurance_requests(spec) / fmax((double)compared->pairs, 1) - 1);
    } else if (compared->policy->fixed_blocks) {
        left_s *= (double)compared->policy->fixed_blocks - (double)compared->blocks;
    } else {
        for (const MetricComparison *row = measurement->rows;
             row < measurement->rows + measurement->row_count; row++)
            if (row->gated && row->pairs && row->verdict == VERDICT_UNSURE &&
                !(spec->guards & METRIC_BIT(row->metric)))
                left_s = fmax(left_s, row_more_s(measurement, row, compared->policy->gated_rows));
    }
    return fmax(fmin(left_s, stopping_limit_s(compared) - method->spent_s), method->block_s);
}

static double later_case_s(const Comparison *comparison, const CaseComparison *compared, double usual_s) {
    const Case *spec = &compared->measurement->spec;
    if (spec->endurance == ENDURANCE_TIMED)
        return spec->time_s;
    if (verdict_is_regression(comparison->worst) && policy_cuts_short(comparison->policy))
        return spec->is_guard || spec->endurance ? 0 : FRACTION_AFTER_REGRESSION * usual_s;
    return spec->is_guard ? GUARD_FRACTION * usual_s : usual_s;
}

/* The cases that have not begun are taken to be like those that have. It is NaN until one has had a block. */
static double time_left_s(const Comparison *comparison) {
    const CaseComparison *end = comparison->cases + comparison->case_count;
    double left_s = 0, ordinary_s = 0, ordinary = 0, begun = 0;
    for (const CaseComparison *each = comparison->cases; each < end; each++) {
        if (!each->blocks)
            continue;
        double own_s = each->measurement->complete ? 0 : begun_case_left_s(each);
        left_s += own_s;
        begun++;
        if (!each->measurement->spec.is_guard) {
            ordinary_s += each->measurement->elapsed_s + own_s;
            ordinary++;
        }
    }
    for (const CaseComparison *each = comparison->cases; each < end; each++)
        if (!each->blocks && !each->measurement->complete && !*each->measurement->lack)
            left_s += later_case_s(comparison, each, ordinary_s / fmax(ordinary, 1));
    return begun > 0 ? left_s : NAN;
}

/* Names the gated row that is furthest towards its threshold. A guard is left out while it has nothing to
 * report. */
static void add_estimate(Buf *line, const Measurement *measurement) {
    const MetricComparison *worst = NULL;
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++) {
        bool is_quiet_guard =
            !verdict_is_regression(row->verdict) && (measurement->spec.guards & METRIC_BIT(row->metric));
        if (row->gated && row->pairs && !is_quiet_guard && isfinite(row->slowdown.pct) &&
            (!worst || row->slowdown.pct - row->threshold_pct > worst->slowdown.pct - worst->threshold_pct))
            worst = row;
    }
    if (!worst)
        return;
    char *clause = change_short_clause(change_of_slowdown(worst->metric, worst->slowdown), NULL);
    buf_printf(line, "; so far %s", clause);
    free(clause);
}

void comparison_show_progress(const Comparison *comparison) {
    const Progress *progress = comparison->sides->measuring->progress;
    CaseComparison *first = NULL;
    if (!progress || !comparison_next_open(comparison, &first))
        return;
    size_t done = 0, others = comparison_open_cases(comparison) - 1;
    for (size_t i = 0; i < comparison->case_count; i++)
        done += comparison->cases[i].measurement->complete || *comparison->cases[i].measurement->lack;
    Buf line = {0};
    buf_printf(&line, "Measuring %s", first->measurement->spec.name);
    if (others)
        buf_printf(&line, " and %zu more", others);
    else if (comparison->case_count > 1)
        buf_printf(&line, " (%zu of %zu)", done + 1, comparison->case_count);
    progress_add_time_left(&line, time_left_s(comparison));
    if (first->blocks)
        add_estimate(&line, first->measurement);
    else
        buf_puts(&line, "; starting and warming up");
    progress_status(progress, "%s", line.data);
    buf_release(&line);
}
