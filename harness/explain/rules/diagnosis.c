#include "harness/explain/rules/diagnosis.h"

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

static const Rule *const RULES[] = {
    &CPU_FALLBACK_RULE,       &PARTIAL_OFFLOAD_RULE,  &TOO_MANY_THREADS_RULE, &NO_SIMD_RULE,
    &DEBUG_BUILD_RULE,        &SAMPLER_BOUND_RULE,    &DEPTH_CLIFF_RULE,      &SETTINGS_DIFFER_RULE,
    &TRANSPORT_OVERHEAD_RULE, &REQUEST_OVERHEAD_RULE, &BUFFERED_STREAM_RULE,  &CACHE_HIT_RULE,
    &MEMORY_PRESSURE_RULE,    &THROTTLED_RULE,        &NOISY_MACHINE_RULE,    &OUTPUT_CHANGED_RULE,
    &LOGGED_CACHE_LOSS_RULE,  &LOGGED_RELOADS_RULE,   &LOGGED_DRAFTS_RULE,    &ATTENTION_FALLBACK_RULE,
    &VRAM_SPILL_RULE,         &KV_FULL_RULE,          &SLOW_KERNEL_RULE,      &ENCODER_ON_CPU_RULE};

/* Returns whether the rule found its cause. */
static bool apply_rule(const Rule *rule, const Facts *facts, const Facts *base, Findings *findings,
                       Strings *ruled_out) {
    Findings added = {0};
    RuleContext context = {facts, base, rule->code, &added, false};
    rule->apply(&context);
    bool found = added.count > 0;
    for (size_t i = 0; i < added.count; i++)
        findings_add(findings, &added.items[i]);
    if (ruled_out && context.ruled_out && !found)
        strings_add(ruled_out, rule->code);
    findings_release(&added);
    return found;
}

void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        apply_rule(RULES[i], facts, NULL, findings, ruled_out);
}

void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        if (!apply_rule(RULES[i], &facts[HEAD], &facts[BASE], findings, ruled_out))
            apply_rule(RULES[i], &facts[BASE], NULL, findings, NULL);
}
