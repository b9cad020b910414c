/* Finds, in a log, a server that keeps loading a model which it had loaded a moment ago. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    double reloads = fact(context->facts, FACT_RELOADS);
    if (reloads > 0)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_RELOADS, FACT_RELOAD_S),
                         remedy_for(context, "model-reloads", 0), "it loaded a model again %.0f times", reloads);
}

const Rule LOGGED_RELOADS_RULE = {"model-reloads", apply};
