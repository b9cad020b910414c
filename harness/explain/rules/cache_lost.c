/* Finds, from the steps of a conversation, a prefix cache that does not work. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"
#include "results/stats/summary/steps.h"

/* A side has lost the cache at a step if it finds this many fewer percent of the prompt there. */
#define LOST_POINTS 20.0
#define HARMLESS_POINTS 1.0
/* A target that finds less than this of a whole conversation in its cache has none that works. */
#define NO_CACHE_PCT 15.0
/* Times alone show a lost cache only if the step grew this many times as much as the first, new prompt did.
 * A fixed cost for each request, or slower reading, would make both grow. */
#define LOST_GROWTH_FACTOR 3.0

static bool counts_on_cache(const Measurement *measurement) {
    return measurement->spec.own_metrics & METRIC_BIT(METRIC_CACHED_PCT);
}

static void apply(RuleContext *context) {
    const Run *run = context->facts->run;
    for (size_t i = 0; run && i < run->measurement_count; i++) {
        const Measurement *measurement = &run->measurements[i];
        const Result *result = finished_result(measurement, context->facts->target_index);
        if (!result || !counts_on_cache(measurement) || !steps_count(result) ||
            !(result->figures[METRIC_CACHED_PCT].value < NO_CACHE_PCT))
            continue;
        bool reported = steps_figures(result, 1).cache_is_reported;
        rule_add_finding(
            context, reported, NAN, NULL, remedy_for(context, "cache-lost", NAN),
            "in %s it finds only %.0f%% of each later prompt in its cache%s, and reads the rest again",
            measurement->spec.name, result->figures[METRIC_CACHED_PCT].value,
            reported ? "" : ", going by the times");
    }
}

/* What the first step grew by has another cause, so it is taken off each later step. The finding quotes the
 * step that lost the most time. */
static void explain(RuleContext *context, const Gap *gap) {
    const Result *slow = &gap->measurement->results[gap->slow_side],
                 *fast = &gap->measurement->results[gap->fast_side];
    size_t steps = MIN(steps_count(slow), steps_count(fast));
    if (!gap->delays_first || !counts_on_cache(gap->measurement) || !steps)
        return;
    double first_ms = steps_figures(slow, 0).ttft_ms - steps_figures(fast, 0).ttft_ms, lost_ms = 0,
           later_ms = 0;
    StepFigures before = {0}, after = {0};
    context->ruled_out = true;
    for (size_t step = 1; step < steps; step++) {
        StepFigures kept = steps_figures(fast, step), lost = steps_figures(slow, step);
        bool reported = kept.cache_is_reported && lost.cache_is_reported;
        double grown_ms = lost.ttft_ms - kept.ttft_ms, points = kept.cached_pct - lost.cached_pct;
        context->ruled_out &= reported && points < HARMLESS_POINTS;
        later_ms += fmax(grown_ms, 0);
        if (!(points >= LOST_POINTS && grown_ms > 0) ||
            !(reported || grown_ms > LOST_GROWTH_FACTOR * first_ms))
            continue;
        lost_ms += fmax(grown_ms - fmax(first_ms, 0), 0);
        if (grown_ms > after.ttft_ms - before.ttft_ms) {
            before = kept;
            after = lost;
        }
    }
    bool reported = before.cache_is_reported && after.cache_is_reported;
    double share = lost_ms / (gap->row->metric == METRIC_TASK_MS ? gap->added : later_ms);
    if (after.name && share >= NEGLIGIBLE_SHARE)
        rule_add_cause(
            context, gap, reported, share, remedy_for(context, "cache-lost", NAN),
            "at '%s' in %s it finds %.0f%% of the prompt in its cache, where %s finds %.0f%%%s, and its "
            "first token takes %.0f ms against %.0f ms",
            after.name, gap->measurement->spec.name, after.cached_pct, side_name(gap->fast_side),
            before.cached_pct, reported ? "" : ", going by the times", after.ttft_ms, before.ttft_ms);
}

const Rule CACHE_LOST_RULE = {.code = "cache-lost", .apply = apply, .explain = explain};
