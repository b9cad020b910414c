#include "harness/explain/rules/diagnosis.h"

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

static const Rule *const RULES[] = {
    &CPU_FALLBACK_RULE,       &PARTIAL_OFFLOAD_RULE,  &TOO_MANY_THREADS_RULE, &NO_SIMD_RULE,
    &DEBUG_BUILD_RULE,        &SAMPLER_BOUND_RULE,    &DEPTH_CLIFF_RULE,      &SETTINGS_DIFFER_RULE,
    &TRANSPORT_OVERHEAD_RULE, &REQUEST_OVERHEAD_RULE, &BUFFERED_STREAM_RULE,  &CACHE_HIT_RULE,
    &MEMORY_PRESSURE_RULE,    &THROTTLED_RULE,        &NOISY_MACHINE_RULE,    &OUTPUT_CHANGED_RULE};

/* Returns whether it found its cause. */
static bool ask(const Rule *rule, const Facts *facts, const Facts *base, Findings *findings,
                Strings *ruled_out) {
    Findings own = {0};
    RuleContext context = {facts, base, rule->code, &own, false};
    rule->apply(&context);
    bool found = own.count > 0;
    for (size_t i = 0; i < own.count; i++)
        findings_add(findings, &own.items[i]);
    if (ruled_out && context.cleared && !found)
        strings_add(ruled_out, rule->code);
    findings_release(&own);
    return found;
}

void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        ask(RULES[i], facts, NULL, findings, ruled_out);
}

void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        if (!ask(RULES[i], &facts[HEAD], &facts[BASE], findings, ruled_out))
            ask(RULES[i], &facts[BASE], NULL, findings, NULL);
}
