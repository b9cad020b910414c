/* The rules that name a cause, one to a file. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "results/record/finding.h"

/* What a rule is asked about. */
typedef struct {
    const Facts *facts;
    const Facts *base; /* what it is compared with, or NULL */
    const char *code;
    Findings *findings;
    bool cleared; /* a rule sets this where it had the evidence to look, and found nothing */
} RuleContext;

typedef struct {
    const char *code;
    void (*apply)(RuleContext *context);
} Rule;

/* How to set something in each family's own flags. FAMILY_UNKNOWN's stands in for any that is missing. */
typedef const char *const Remedies[FAMILY_COUNT];

/* The family's remedy, with `number` in place of each "{n}"; to be freed. */
char *remedy_for(const RuleContext *context, Remedies remedies, double number);

/* Then the CPU does too little for its speed to matter. */
static inline bool all_is_on_gpu(const Facts *facts) {
    return fact(facts, FACT_GPU_LAYERS) >= fact(facts, FACT_LAYERS) && !(fact(facts, FACT_CPU_KV) > 0);
}

/* The facts whose lines a finding quotes. */
#define QUOTING(...) ((const FactName[]){__VA_ARGS__, FACT_COUNT})

/* Adds a finding, and frees `remedy`. `cost_pct` is the share of the time that it takes, or NaN. `quoted` may
 * be NULL. The evidence is a clause, which gets the target's name if there are several. */
void rule_conclude(RuleContext *context, bool proven, double cost_pct, const FactName *quoted, char *remedy,
                   const char *evidence_format, ...) PRINTF_LIKE(6, 7);

extern const Rule CPU_FALLBACK_RULE, PARTIAL_OFFLOAD_RULE, TOO_MANY_THREADS_RULE, NO_SIMD_RULE,
    DEBUG_BUILD_RULE, SAMPLER_BOUND_RULE, DEPTH_CLIFF_RULE, SETTINGS_DIFFER_RULE, TRANSPORT_OVERHEAD_RULE,
    REQUEST_OVERHEAD_RULE, BUFFERED_STREAM_RULE, CACHE_HIT_RULE, MEMORY_PRESSURE_RULE, THROTTLED_RULE,
    NOISY_MACHINE_RULE, OUTPUT_CHANGED_RULE;
