/* Finds, in a log, prompts that were processed again although the engine had seen their start before. */
#include <math.h>

#include "harness/explain/rules/rule.h"

enum { LEAST_GROWING_PROMPTS = 3 };

/* tokpace's own requests are made to miss the cache, so for a running target only a count of lost tokens is
 * evidence. */
static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double tokens = fact(facts, FACT_LOST_TOKENS), growing = fact(facts, FACT_GROWING_PROMPTS);
    if (tokens > 0)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_LOST_TOKENS, FACT_LOST_PROMPTS),
                         remedy_for(context, "cache-lost", 0),
                         "it processed %.0f prompt tokens again that matched its cache", tokens);
    else if (!facts->run && fact(facts, FACT_LOST_PROMPTS) > 0)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_LOST_PROMPTS),
                         remedy_for(context, "cache-lost", 0),
                         "it says that it could not use its cache, and processed the whole prompt again");
    else if (!facts->run && fact(facts, FACT_RESTARTED_PROMPTS) > 0)
        rule_add_finding(
            context, false, NAN, LOG_LINES_OF(FACT_RESTARTED_PROMPTS), remedy_for(context, "cache-lost", 0),
            "a long prompt that looks like a conversation's next turn was processed from its start, "
            "as when the client changes the first tokens");
    else if (!facts->run && growing >= LEAST_GROWING_PROMPTS)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_GROWING_PROMPTS),
                         remedy_for(context, "cache-lost", 0),
                         "it processed %.0f long prompts in a row, each a little longer than the last, as it "
                         "would for a conversation without a cache",
                         growing);
}

/* Only a case that counts on the cache is slowed by its loss. */
static bool is_worse(const Gap *gap) {
    return gap->delays_first && (gap->measurement->spec.own_metrics & METRIC_BIT(METRIC_CACHED_PCT)) &&
           gap->slow->engine == gap->fast->engine &&
           fact(gap->slow, FACT_LOST_TOKENS) > 2 * known_or_zero(fact(gap->fast, FACT_LOST_TOKENS));
}

const Rule LOGGED_CACHE_LOSS_RULE = {.code = "cache-lost", .apply = apply, .is_worse = is_worse};
