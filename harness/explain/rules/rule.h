/* A rule looks for one cause of slowness in the facts. Each rule is one file, and diagnosis.c lists them. */
#pragma once

#include "harness/explain/facts/gap.h"
#include "results/record/finding.h"

/* The input and the output of one rule. */
typedef struct {
    const Facts *facts; /* for a gap, those of its slow side */
    const char *code;
    Findings *findings;
    bool
        ruled_out; /* the evidence would have shown the cause; this counts only if the rule adds no finding */
} RuleContext;

/* In a comparison, what `apply` finds is a tip, unless it also explains a gap. A rule says how that is judged
 * with at most one of the members after `apply`. With none, it is a suspected cause if the slow side has it,
 * and it is ruled out for the fast side. */
typedef struct {
    const char *code;
    void (*apply)(RuleContext *context); /* judges one target by itself; may be NULL if there is `explain` */
    /* Judges one gap from both sides' measurements, and calls rule_add_cause or sets `ruled_out`. */
    void (*explain)(RuleContext *context, const Gap *gap);
    /* For a condition that has degrees: whether the slow side is known to have clearly more of it. */
    bool (*is_worse)(const Gap *gap);
    /* Only its presence shows, as a warning in a log does. So a side of the same engine that shows nothing is
     * taken not to have it. */
    bool is_announced;
    bool is_never_cause; /* it cannot make a gap */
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
 * run has several targets, the diagnosis puts the target's name before it. */
void rule_add_finding(RuleContext *context, bool proven, double cost_pct, const FactName *shown, char *remedy,
                      const char *evidence_format, ...) PRINTF_LIKE(6, 7);
/* The same for the cause of a gap, of which it accounts for the fraction `share`. If that is NaN, the cause
 * is only suspected, whatever `proven` says. */
void rule_add_cause(RuleContext *context, const Gap *gap, bool proven, double share, char *remedy,
                    const char *evidence_format, ...) PRINTF_LIKE(6, 7);

extern const Rule CPU_FALLBACK_RULE, PARTIAL_OFFLOAD_RULE, TOO_MANY_THREADS_RULE, NO_SIMD_RULE,
    DEBUG_BUILD_RULE, SAMPLER_BOUND_RULE, DEPTH_CLIFF_RULE, SETTINGS_DIFFER_RULE, TRANSPORT_OVERHEAD_RULE,
    REQUEST_OVERHEAD_RULE, BUFFERED_STREAM_RULE, CACHE_HIT_RULE, MEMORY_PRESSURE_RULE, THROTTLED_RULE,
    NOISY_MACHINE_RULE, OUTPUT_CHANGED_RULE;
extern const Rule LOGGED_CACHE_LOSS_RULE, LOGGED_RELOADS_RULE, LOGGED_DRAFTS_RULE, ATTENTION_FALLBACK_RULE,
    VRAM_SPILL_RULE, KV_FULL_RULE, SLOW_KERNEL_RULE, ENCODER_ON_CPU_RULE;
extern const Rule CACHE_LOST_RULE, MODEL_RELOADS_RULE, DRAFTS_REJECTED_RULE;
