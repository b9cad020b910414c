/* Finds a stream that a proxy or the engine holds back, and then delivers in bursts. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/rules/rule.h"

static bool shows_stream(const Timing *timing) {
    return timing && timing->tokens >= 8 && timing->burst > 0;
}

static char *remedy(const Facts *facts) {
    return xstrdup(text_equal(facts->run->targets[facts->target_index].kind, "driver")
                       ? "Flush after each token."
                       : "Turn off buffering and compression in each proxy, as with nginx's "
                         "'proxy_buffering off', and flush each event.");
}

static void apply(RuleContext *context) {
    const Timings *timings = &context->facts->timings;
    for (const Timing *timing = timings->items; timing < timings->items + timings->count; timing++) {
        context->ruled_out |= shows_stream(timing);
        if (!timing_is_buffered(timing))
            continue;
        rule_add_finding(context, true, NAN, NULL, remedy(context->facts),
                         "the %.0f tokens of %s came about %.0f at a time, and the first after %.0f ms",
                         timing->tokens, timing->measurement->spec.name, timing->burst, timing->first_ms);
        return;
    }
}

/* Buffering delays the first token, and not the last. So it accounts for as much of the first one's delay as
 * the whole request does not share. */
static void explain(RuleContext *context, const Gap *gap) {
    const Timing *slow = timings_of_case(&gap->slow->timings, gap->measurement),
                 *fast = timings_of_case(&gap->fast->timings, gap->measurement);
    if (!slow || !fast)
        return;
    context->ruled_out = slow->tokens == 1 || slow->burst < 2;
    if (!timing_is_buffered(slow) || !(slow->burst > 2 * fast->burst))
        return;
    double last_ms = slow->result->figures[METRIC_E2E_MS].value - fast->result->figures[METRIC_E2E_MS].value;
    double share = 1 - fmax(last_ms, 0) / (slow->first_ms - fast->first_ms);
    bool is_measured = gap->delays_first && !gap->delays_later && slow->first_ms > fast->first_ms &&
                       !isnan(last_ms) && share >= LEAST_SHARE;
    if (is_measured || gap->row->verdict == VERDICT_BROKEN)
        rule_add_cause(
            context, gap, true, is_measured ? share : NAN, remedy(gap->slow),
            "the %.0f tokens of %s came about %.0f at a time, and the first after %.0f ms against %.0f ms",
            slow->tokens, gap->measurement->spec.name, slow->burst, slow->first_ms, fast->first_ms);
}

const Rule BUFFERED_STREAM_RULE = {.code = "buffered-stream", .apply = apply, .explain = explain};
