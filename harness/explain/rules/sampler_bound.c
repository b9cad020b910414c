/* Finds sampling that takes a large part of each token's time, as when the whole vocabulary is sorted for
 * each token. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

/* Sampling is a cause if it takes this fraction of a token's time, and at least this long. */
#define LARGE_FRACTION 0.3
#define LEAST_MS 1.0

/* Reports a slowdown of head that is in sampling. Either the sampling timer grew by most of the lost time, or
 * there is no timer and only the sampled case got slower. Returns whether it added a finding. */
static bool report_growth(RuleContext *context, const Timing *head) {
    const Timings *all = &context->facts->timings;
    const Timing *base = timings_same_case(&context->base->timings, head);
    double added_ms = timing_added_cost(head, METRIC_GEN_TPS),
           grown_ms = base ? head->timer_sample_ms - base->timer_sample_ms : NAN;
    const MetricComparison *greedy = timing_row(all->greedy, METRIC_GEN_TPS),
                           *row = timing_row(head, METRIC_GEN_TPS);
    const char *remedy = "Look at what the change does for each candidate token; 'tokpace explain BASE HEAD' "
                         "names the functions.";
    if (!row)
        return false;
    /* On a busy machine more work also means more queueing, part of which falls outside the timers. */
    double worked_ms = base && grown_ms > head->timer_decode_ms - base->timer_decode_ms
                           ? added_ms * contention_running_fraction(&context->facts->contention)
                           : added_ms;
    if (base && grown_ms > worked_ms / 2 && head->timer_sample_ms > 1.5 * base->timer_sample_ms)
        rule_add_finding(
            context, true, 100 * added_ms / (row->base_cost + added_ms), NULL, xstrdup(remedy),
            "sampling grew from %.2f to %.2f ms a token by its own timer, and %s lost %.2f ms a token",
            base->timer_sample_ms, head->timer_sample_ms, head->measurement->spec.name, added_ms);
    else if (isnan(grown_ms) && head == all->sampled && greedy &&
             greedy->base_cost * greedy->slowdown.high / 100 < added_ms / 2)
        rule_add_finding(context, true, 100 * added_ms / (row->base_cost + added_ms), NULL, xstrdup(remedy),
                         "%s lost %.2f ms a token, and greedy decoding did not", head->measurement->spec.name,
                         added_ms);
    else
        return false;
    return true;
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timings *timings = &facts->timings;
    for (size_t i = 0; context->base && i < timings->count; i++)
        if (report_growth(context, &timings->items[i]))
            return;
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

const Rule SAMPLER_BOUND_RULE = {"sampler-bound", apply};
