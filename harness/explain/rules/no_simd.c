/* Finds a build that does not use the CPU's vector instructions. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* A build without AVX costs nothing if a GPU does the work, and has no remedy if the CPU lacks AVX too. */
static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double lacks = fact(facts, FACT_LACKS_AVX), has = fact(facts, FACT_CPU_HAS_AVX);
    double lacks_avx2 = fact(facts, FACT_LACKS_AVX2), has_avx2 = fact(facts, FACT_CPU_HAS_AVX2);
    if (lacks == 1 && has != 0 && !all_is_on_gpu(facts))
        rule_add_finding(context, has == 1, NAN, LOG_LINES_OF(FACT_LACKS_AVX, FACT_CPU_HAS_AVX),
                         remedy_for(context, "no-simd", 0), "it runs without AVX, %s",
                         has == 1 ? "which its CPU has" : "which nearly every x86 CPU has");
    else if (lacks_avx2 == 1 && has_avx2 != 0 && has != 0 && !all_is_on_gpu(facts))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_LACKS_AVX2, FACT_CPU_HAS_AVX2),
                         remedy_for(context, "no-simd", 0), "it runs with AVX but without AVX2, %s",
                         has_avx2 == 1 ? "which its CPU has" : "which most x86 CPUs since 2013 have");
    else if (facts->run)
        context->ruled_out = !isnan(lacks);
    else
        context->ruled_out = lacks == 0 && lacks_avx2 == 0;
}

static bool is_worse(const Gap *gap) {
    bool lacks_avx = fact(gap->slow, FACT_LACKS_AVX) == 1 && fact(gap->fast, FACT_LACKS_AVX) == 0;
    bool has_avx2 = fact(gap->fast, FACT_LACKS_AVX2) == 0 && fact(gap->fast, FACT_LACKS_AVX) != 1;
    return lacks_avx || (fact(gap->slow, FACT_LACKS_AVX2) == 1 && has_avx2);
}

const Rule NO_SIMD_RULE = {.code = "no-simd", .apply = apply, .is_worse = is_worse};
