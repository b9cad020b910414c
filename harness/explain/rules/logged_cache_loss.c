/* Finds, in a log, prompts that were processed again although the engine had seen their start before. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    double prompts = fact(context->facts, FACT_LOST_PROMPTS), tokens = fact(context->facts, FACT_LOST_TOKENS);
    if (tokens > 0)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_LOST_TOKENS, FACT_LOST_PROMPTS),
                         remedy_for(context, "cache-lost", 0),
                         "it processed %.0f prompt tokens again that it had seen before", tokens);
    else if (prompts > 0)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_LOST_PROMPTS),
                         remedy_for(context, "cache-lost", 0), "it says that it could not use its cache");
}

const Rule LOGGED_CACHE_LOSS_RULE = {"cache-lost", apply};
