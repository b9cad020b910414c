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
        context->ruled_out = !isnan(lost_ms) || fresh;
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

const Rule TRANSPORT_OVERHEAD_RULE = {"transport-overhead", apply};
