/* Weights or a KV cache that do not stay in memory. */
#include <math.h>

#include "harness/explain/rules/rule.h"

#define LEAST_FAULTS_PER_S 20.0
/* Of the machine's memory. Beyond it, systems begin to compress or page. */
#define CROWDED_SHARE 0.75

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] = "Use a smaller context or model, or give it more memory.",
    [FAMILY_LLAMA_CPP] = "Lower --ctx-size or --parallel, use --cache-type-k q8_0, or give it more memory.",
    [FAMILY_OLLAMA] = "Lower OLLAMA_CONTEXT_LENGTH or OLLAMA_NUM_PARALLEL, or give it more memory.",
    [FAMILY_LOCALAI] = "Lower context_size in the model's YAML, or give it more memory.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Lower n_ctx, turn off logits_all, or give it more memory.",
    [FAMILY_MISTRAL_RS] =
        "Make its KV cache smaller with --pa-context-len or --max-seq-len, or give it more memory.",
    [FAMILY_VLLM] = "Lower --max-model-len or --max-num-seqs, or raise --gpu-memory-utilization.",
};

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Contention *contention = &facts->contention;
    double rate = (double)contention->major_faults / contention->seconds,
           needed = fact(facts, FACT_MEMORY_NEEDED), memory = fact(facts, FACT_MEMORY);
    if (2 * contention->faulting_windows > contention->windows && rate >= LEAST_FAULTS_PER_S)
        rule_conclude(context, true,
                      contention->paging_s > 0 ? 100 * contention->paging_s / contention->seconds : NAN, NULL,
                      remedy_for(context, REMEDIES, 0),
                      "once warm, it still read pages from disk, with %.0f major faults a second", rate);
    else if (fact(facts, FACT_OUT_OF_MEMORY) > 0)
        rule_conclude(context, true, NAN, QUOTING(FACT_OUT_OF_MEMORY), remedy_for(context, REMEDIES, 0),
                      "it says that it ran out of memory");
    else if (needed > CROWDED_SHARE * memory && !(contention->cpu_s > 0))
        rule_conclude(context, false, NAN, QUOTING(FACT_MEMORY_NEEDED, FACT_MEMORY),
                      remedy_for(context, REMEDIES, 0), "it needs %.0f of its machine's %.0f MiB", needed,
                      memory);
    else
        context->cleared = contention->cpu_s > 0 || !isnan(needed + memory);
}

const Rule MEMORY_PRESSURE_RULE = {"memory-pressure", apply};
