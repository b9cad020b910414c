/* Finds, in a log, a server that keeps loading a model which it had loaded a moment ago. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* Loads that the log cannot tell apart may be of different models, so it takes more of them. */
static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double reloads = fact(facts, FACT_RELOADS), evictions = fact(facts, FACT_EVICTIONS);
    bool same_model = fact(facts, FACT_SAME_MODEL) == 1;
    if (reloads >= (same_model || evictions > 0 ? 1 : 2))
        rule_add_finding(context, same_model && reloads > 1, NAN, LOG_LINES_OF(FACT_RELOADS, FACT_EVICTIONS),
                         remedy_for(context, "model-reloads", 0),
                         "it loaded %s %.0f more time%s soon after a load, which took %.1f s",
                         same_model ? "the same model" : "a model", reloads, reloads > 1 ? "s" : "",
                         fact(facts, FACT_RELOAD_S));
    else if (evictions > 1)
        rule_add_finding(
            context, false, NAN, LOG_LINES_OF(FACT_EVICTIONS), remedy_for(context, "model-reloads", 0),
            "it unloaded a model %.0f times, which the next request for it must load again", evictions);
}

static bool is_worse(const Gap *gap) {
    return gap->delays_first && gap->slow->engine == gap->fast->engine &&
           fact(gap->slow, FACT_RELOADS) > 2 * known_or_zero(fact(gap->fast, FACT_RELOADS));
}

const Rule LOGGED_RELOADS_RULE = {.code = "model-reloads", .apply = apply, .is_worse = is_worse};
