/* Finds an engine that was built without optimisation, or with assertions. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    double debug = fact(context->facts, FACT_DEBUG_BUILD);
    if (debug > 0)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_DEBUG_BUILD),
                         remedy_for(context, "debug-build", 0), "it is a debug build, or an unoptimised one");
    else
        context->ruled_out = debug == 0;
}

const Rule DEBUG_BUILD_RULE = {.code = "debug-build", .apply = apply, .is_announced = true};
