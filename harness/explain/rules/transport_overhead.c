/* Time between the engine and its client, or between the engine and its RPC workers. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_SHARE 0.2
#define LEAST_MS 1.0
/* A delayed acknowledgement takes 40 ms. */
#define STALL_MS 25.0

static Remedies STREAM_REMEDIES = {
    [FAMILY_UNKNOWN] =
        "Look at what the server or a proxy does for each chunk, and measure the engine without them.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Start the server with --logits_all false, or call the library itself.",
};

static Remedies RPC_REMEDIES = {
    [FAMILY_UNKNOWN] = "Use fewer workers, or a link with less delay.",
    [FAMILY_LLAMA_CPP] = "Name fewer servers in --rpc, or use a link with less delay.",
};

/* An engine tends to lose its CPU as it sends a token, which is between its timers. */
static bool may_be_queueing(const Contention *contention, double share) {
    return contention->queued_s > share / 2 * contention->seconds;
}

static void apply(RuleContext *context) {
    const Timings *timings = &context->facts->timings;
    const Timing *greedy = timings->greedy, *kept = timings->shortest, *fresh = timings->reconnected;
    double token_ms = greedy ? greedy->token_ms : NAN,
           lost_ms = timings_break_down(timings).ms[COST_TRANSPORT];
    if (kept && fresh && kept->first_ms - fresh->first_ms >= STALL_MS &&
        kept->first_ms >= 1.5 * fresh->first_ms)
        rule_conclude(
            context, true, 100 * (1 - fresh->first_ms / kept->first_ms), NULL,
            xstrdup("That is Nagle's algorithm: set TCP_NODELAY in the server or proxy, or reconnect for "
                    "each request."),
            "the first token takes %.0f ms on a connection that is reused, and %.0f ms on a new one",
            kept->first_ms, fresh->first_ms);
    if (!greedy || !(lost_ms >= LEAST_MS && lost_ms >= LARGE_SHARE * token_ms))
        context->cleared = !isnan(lost_ms) || fresh;
    else if (greedy->transit_ms > lost_ms / 2)
        rule_conclude(
            context, true, 100 * greedy->transit_ms / token_ms, NULL, remedy_for(context, RPC_REMEDIES, 0),
            "%.1f of %.1f ms a token are spent on the way to its workers, in %.1f round trips with %.0f kB",
            greedy->transit_ms, token_ms, greedy->round_trips, greedy->bytes / 1000);
    else if (!may_be_queueing(&context->facts->contention, lost_ms / token_ms))
        rule_conclude(context, true, 100 * lost_ms / token_ms, NULL, remedy_for(context, STREAM_REMEDIES, 0),
                      "a token takes %.1f ms to arrive, and %.1f ms by its own timers", token_ms,
                      token_ms - lost_ms);
}

const Rule TRANSPORT_OVERHEAD_RULE = {"transport-overhead", apply};
