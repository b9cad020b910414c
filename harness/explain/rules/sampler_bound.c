/* Finds sampling that takes a large part of each token's time, as when the whole vocabulary is sorted for
 * each token. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

/* Sampling is a cause if it takes this fraction of a token's time, and at least this long. */
#define LARGE_FRACTION 0.3
#define LEAST_MS 1.0

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timings *timings = &facts->timings;
    Breakdown parts = timings_break_down(timings);
    const Timing *timing = timings->sampled ? timings->sampled : timings->greedy;
    double sample_ms = parts.ms[COST_SAMPLING], token_ms = timing ? timing->token_ms : NAN;
    if (!facts->run) {
        sample_ms = fact(facts, FACT_SAMPLE_MS);
        token_ms = sample_ms + fact(facts, FACT_DECODE_MS);
    }
    bool from_timers = !facts->run || parts.from_timers[COST_SAMPLING];

    bool large = sample_ms >= LEAST_MS && sample_ms >= LARGE_FRACTION * token_ms && sample_ms <= token_ms;
    context->ruled_out = !large && !isnan(sample_ms + token_ms);
    char request[32] = "";
    if (!facts->run && fact(facts, FACT_TIMED_REQUEST) > 0)
        snprintf(request, sizeof request, "in request %.0f, ", fact(facts, FACT_TIMED_REQUEST));
    if (large && (from_timers || !contention_is_high(&facts->contention)))
        rule_add_finding(context, from_timers || facts->cases_interleaved, 100 * sample_ms / token_ms,
                         LOG_LINES_OF(FACT_SAMPLE_MS, FACT_DECODE_MS),
                         remedy_for(context, "sampler-bound", 0),
                         "%ssampling takes %.1f of %.1f ms a token, %s", request, sample_ms, token_ms,
                         from_timers ? "by its own timer" : "going by greedy decoding");
}

static PartTimes sampling(const Timing *request) {
    return (PartTimes){request->timer_sample_ms, request->timer_sample_ms};
}

static char *growth_remedy(void) {
    return xstrdup("Look at what the change does for each candidate token.");
}

/* Without a timer, sampling is what a sampled case takes beyond a greedy one. The greedy case's slowdown is
 * allowed for both as a time and as a percentage, since a slower machine or build slows everything. */
static void explain_by_greedy(RuleContext *context, const Gap *gap) {
    const Case *spec = &gap->measurement->spec;
    const Timing *greedy = gap->slow->timings.greedy;
    if (gap->row->metric != METRIC_GEN_TPS || !greedy || spec->sampling.temperature == 0 || spec->depth ||
        !timings_of_case(&gap->slow->timings, gap->measurement))
        return;
    const MetricComparison *row = measurement_row(greedy->measurement, METRIC_GEN_TPS);
    Interval shared = gap_added_in(gap, row), own = gap_added_in(gap, gap->row);
    context->ruled_out = own.high - shared.low < NEGLIGIBLE_SHARE * gap->added;
    if (shared.high < gap->added / 2 && slowdown_of_side(row, gap->slow_side).high < gap->slowdown.pct / 2)
        rule_add_cause(context, gap, shared.high < own.low, 1 - shared.estimate / gap->added, growth_remedy(),
                       "%s lost %.2f ms a token, and greedy decoding %.2f", spec->name, gap->added,
                       fmax(shared.estimate, 0));
}

static void explain(RuleContext *context, const Gap *gap) {
    PartShare part = gap_part_share(gap, sampling);
    context->ruled_out = part.verdict == SHARE_NEGLIGIBLE;
    if (part.verdict >= SHARE_SUSPECTED)
        rule_add_cause(context, gap, part.verdict == SHARE_PROVEN, part.share, growth_remedy(),
                       "sampling grew from %.2f to %.2f ms a %s by its own timer", part.fast, part.slow,
                       gap->delays_first ? "request" : "token");
    else if (isnan(part.slow))
        explain_by_greedy(context, gap);
}

const Rule SAMPLER_BOUND_RULE = {.code = "sampler-bound", .apply = apply, .explain = explain};
