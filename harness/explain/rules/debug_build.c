/* A build without optimisation, or with assertions. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] = "Build it with optimisation: -O2, -DCMAKE_BUILD_TYPE=Release or cargo's --release.",
    [FAMILY_TOKPACE] = "Build it with -DCMAKE_BUILD_TYPE=Release.",
    [FAMILY_LLAMA_CPP] = "Build it with -DCMAKE_BUILD_TYPE=Release, and without LLAMA_DEBUG.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Reinstall it with CMAKE_ARGS=-DCMAKE_BUILD_TYPE=Release.",
    [FAMILY_MISTRAL_RS] =
        "Build and run it with cargo's --release, and its Python package with maturin's --release.",
};

static void apply(RuleContext *context) {
    double debug = fact(context->facts, FACT_DEBUG_BUILD);
    if (debug > 0)
        rule_conclude(context, true, NAN, QUOTING(FACT_DEBUG_BUILD), remedy_for(context, REMEDIES, 0),
                      "it is a debug build, or an unoptimised one");
    else
        context->cleared = debug == 0;
}

const Rule DEBUG_BUILD_RULE = {"debug-build", apply};
