/* Finds time that is lost between the engine and its client, or between the engine and its RPC workers. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_FRACTION 0.2
#define LEAST_MS 1.0
/* Nagle's algorithm waits for TCP's delayed acknowledgement, which takes about 40 ms. */
#define STALL_MS 25.0

/* An engine often loses its CPU just as it sends a token. Its timers are not running then, so waiting for a
 * CPU looks like time in transport. */
static bool may_be_queueing(const Contention *contention, double lost_fraction) {
    return contention->queued_s > lost_fraction / 2 * contention->seconds;
}

static void apply(RuleContext *context) {
    const Timings *timings = &context->facts->timings;
    const Timing *greedy = timings->greedy, *reused = timings->shortest, *fresh = timings->reconnected;
    double token_ms = greedy ? greedy->token_ms : NAN,
           lost_ms = timings_break_down(timings).ms[COST_TRANSPORT];
    if (reused && fresh && reused->first_ms - fresh->first_ms >= STALL_MS &&
        reused->first_ms >= 1.5 * fresh->first_ms)
        rule_add_finding(
            context, true, 100 * (1 - fresh->first_ms / reused->first_ms), NULL,
            xstrdup("That is Nagle's algorithm: set TCP_NODELAY in the server or proxy, or reconnect for "
                    "each request."),
            "the first token takes %.0f ms on a connection that is reused, and %.0f ms on a new one",
            reused->first_ms, fresh->first_ms);
    if (!greedy || !(lost_ms >= LEAST_MS && lost_ms >= LARGE_FRACTION * token_ms))
        context->ruled_out = !isnan(lost_ms);
    else if (greedy->transit_ms > lost_ms / 2)
        rule_add_finding(
            context, true, 100 * greedy->transit_ms / token_ms, NULL, remedy_for(context, "rpc-overhead", 0),
            "%.1f of %.1f ms a token are spent on the way to its workers, in %.1f round trips with %.0f kB",
            greedy->transit_ms, token_ms, greedy->round_trips, greedy->bytes / 1000);
    else if (!may_be_queueing(&context->facts->contention, lost_ms / token_ms))
        rule_add_finding(
            context, true, 100 * lost_ms / token_ms, NULL, remedy_for(context, "stream-overhead", 0),
            "a token takes %.1f ms to arrive, and %.1f ms by its own timers", token_ms, token_ms - lost_ms);
}

/* Before the first token, time outside the timers counts as the request's overhead. */
static PartTimes transport(const Timing *request) {
    return (PartTimes){0, request->token_ms - request->timer_decode_ms -
                              known_or_zero(request->timer_sample_ms) + known_or_zero(request->transit_ms)};
}

static PartTimes outside_prompt_timer(const Timing *request) {
    return (PartTimes){isnan(request->transit_ms) ? request->first_ms - request->timer_prompt_ms : NAN, 0};
}

static void explain(RuleContext *context, const Gap *gap) {
    PartShare part = gap_part_share(gap, transport);
    context->ruled_out =
        (!gap->delays_later || part.verdict == SHARE_NEGLIGIBLE) &&
        (!gap->delays_first || gap_part_share(gap, outside_prompt_timer).verdict == SHARE_NEGLIGIBLE);
    if (part.verdict < SHARE_SUSPECTED)
        return;
    const Timing *slow = timings_of_case(&gap->slow->timings, gap->measurement),
                 *fast = timings_of_case(&gap->fast->timings, gap->measurement);
    double slow_ms = transport(slow).token_ms, fast_ms = fmax(transport(fast).token_ms, 0);
    bool proven = part.verdict == SHARE_PROVEN;
    if (slow->transit_ms - known_or_zero(fast->transit_ms) > (slow_ms - fast_ms) / 2)
        rule_add_cause(
            context, gap, proven, part.share, remedy_for(context, "rpc-overhead", 0),
            "%.1f ms a token, against %.1f, are spent on the way to its workers, in %.1f round trips "
            "with %.0f kB",
            slow->transit_ms, known_or_zero(fast->transit_ms), slow->round_trips, slow->bytes / 1000);
    else if (!may_be_queueing(&gap->slow->contention, (slow_ms - fast_ms) / slow->token_ms))
        rule_add_cause(context, gap, proven, part.share, remedy_for(context, "stream-overhead", 0),
                       "the time of a token outside its own timers grew from %.2f to %.2f ms", fast_ms,
                       slow_ms);
}

const Rule TRANSPORT_OVERHEAD_RULE = {.code = "transport-overhead", .apply = apply, .explain = explain};
