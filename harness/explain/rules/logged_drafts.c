/* Finds, in a log, speculative decoding whose drafts are nearly all thrown away. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* A step that yields fewer tokens than this seldom pays for its draft. */
#define LEAST_USEFUL_LENGTH 1.4
/* Long drafts can pay at a low rate, so the rate counts only where the log gives no length. */
#define LEAST_USEFUL_PCT 20

static void apply(RuleContext *context) {
    double length = fact(context->facts, FACT_ACCEPTED_LENGTH), pct = fact(context->facts, FACT_ACCEPTED_PCT);
    if (length < LEAST_USEFUL_LENGTH)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_ACCEPTED_LENGTH),
                         remedy_for(context, "drafts-rejected", 0),
                         "a step of speculative decoding yields %.2f tokens, and a plain step yields 1",
                         length);
    else if (isnan(length) && pct < LEAST_USEFUL_PCT)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_ACCEPTED_PCT),
                         remedy_for(context, "drafts-rejected", 0), "it accepts %.0f%% of the drafted tokens",
                         pct);
}

static bool is_worse(const Gap *gap) {
    return gap->delays_later &&
           (fact(gap->fast, FACT_ACCEPTED_LENGTH) > 1.25 * fact(gap->slow, FACT_ACCEPTED_LENGTH) ||
            fact(gap->fast, FACT_ACCEPTED_PCT) > 2 * fact(gap->slow, FACT_ACCEPTED_PCT));
}

const Rule LOGGED_DRAFTS_RULE = {.code = "drafts-rejected", .apply = apply, .is_worse = is_worse};
