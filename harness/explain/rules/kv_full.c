/* Finds a server whose KV cache has no room for all its requests, so that some wait or are begun again. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* A batch that is split once or twice costs little. */
enum { LEAST_RETRIES = 3 };

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double reports = fact(facts, FACT_KV_FULL_REPORTS);
    if (fact(facts, FACT_PREEMPTED) == 1)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_PREEMPTED, FACT_KV_FULL_REPORTS),
                         remedy_for(context, "kv-full", 0), "%s",
                         meaning_of(facts, FACT_PREEMPTED,
                                    "it ran out of KV cache, and put running requests back in the queue"));
    else if (reports > 0)
        rule_add_finding(context, reports > 1, NAN, LOG_LINES_OF(FACT_KV_FULL_REPORTS),
                         remedy_for(context, "kv-full", 0),
                         "in %.0f of its reports, the KV cache was full while requests waited", reports);
    else if (fact(facts, FACT_KV_RETRIES) >= LEAST_RETRIES)
        rule_add_finding(
            context, false, NAN, LOG_LINES_OF(FACT_KV_RETRIES), remedy_for(context, "kv-full", 0),
            "it says %.0f times that a batch found no room in the KV cache", fact(facts, FACT_KV_RETRIES));
}

const Rule KV_FULL_RULE = {.code = "kv-full", .apply = apply, .is_announced = true};
