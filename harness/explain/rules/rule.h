/* A rule looks for one cause of slowness in the facts. Each rule is one file, and diagnosis.c lists them. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "results/record/finding.h"

/* The input and the output of one rule. */
typedef struct {
    const Facts *facts;
    const Facts *base; /* the facts of the target that `facts` is compared with, or NULL */
    const char *code;
    Findings *findings;
    bool ruled_out; /* the rule had enough evidence to judge; this counts only if it adds no finding */
} RuleContext;

typedef struct {
    const char *code;
    void (*apply)(RuleContext *context);
} Rule;

/* The text for `key` in the [remedies] of the engine's preset, with `number` in place of each "{n}". The key
 * must be in suites/presets/unknown.ini. The caller frees the result. */
char *remedy_for(const RuleContext *context, const char *key, double number);

/* The advice that came with the log's warning about `name`, or else what remedy_for gives for `key`. */
char *warned_remedy(const RuleContext *context, const char *key, FactName name);

/* What the log's warning about `name` means, as a clause, or else `otherwise`. */
static inline const char *meaning_of(const Facts *facts, FactName name, const char *otherwise) {
    return facts->facts[name].meaning ? facts->facts[name].meaning : otherwise;
}

/* With everything on the GPU, the CPU does too little for its speed to matter. */
static inline bool all_is_on_gpu(const Facts *facts) {
    return fact(facts, FACT_GPU_LAYERS) >= fact(facts, FACT_LAYERS) && !(fact(facts, FACT_CPU_KV) > 0);
}

/* Lists the facts whose log lines a finding shows as evidence. */
#define LOG_LINES_OF(...) ((const FactName[]){__VA_ARGS__, FACT_COUNT})

/* Adds a finding, and frees `remedy`. `cost_pct` is the percentage of the time that the cause takes, or NaN.
 * `shown` comes from LOG_LINES_OF, or is NULL. The evidence is a clause with no capital or full stop; if the
 * run has several targets, the target's name is put before it. */
void rule_add_finding(RuleContext *context, bool proven, double cost_pct, const FactName *shown, char *remedy,
                      const char *evidence_format, ...) PRINTF_LIKE(6, 7);

extern const Rule CPU_FALLBACK_RULE, PARTIAL_OFFLOAD_RULE, TOO_MANY_THREADS_RULE, NO_SIMD_RULE,
    DEBUG_BUILD_RULE, SAMPLER_BOUND_RULE, DEPTH_CLIFF_RULE, SETTINGS_DIFFER_RULE, TRANSPORT_OVERHEAD_RULE,
    REQUEST_OVERHEAD_RULE, BUFFERED_STREAM_RULE, CACHE_HIT_RULE, MEMORY_PRESSURE_RULE, THROTTLED_RULE,
    NOISY_MACHINE_RULE, OUTPUT_CHANGED_RULE;
extern const Rule LOGGED_CACHE_LOSS_RULE, LOGGED_RELOADS_RULE, LOGGED_DRAFTS_RULE, ATTENTION_FALLBACK_RULE,
    VRAM_SPILL_RULE, KV_FULL_RULE, SLOW_KERNEL_RULE, ENCODER_ON_CPU_RULE;
