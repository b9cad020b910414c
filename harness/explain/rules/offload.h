/* What the two rules about the GPU both ask. */
#pragma once

#include "harness/explain/rules/rule.h"

/* Whether the sizes of the weights were measured. A log's may hold no more than the embeddings. */
static inline bool weights_are_measured(const Facts *facts) {
    return fact(facts, FACT_CPU_WEIGHTS) >= 0 && !facts->facts[FACT_CPU_WEIGHTS].quotes.count;
}

static inline bool has_gpu_buffers(const Facts *facts) {
    return fact(facts, FACT_GPU_WEIGHTS) > 0 || fact(facts, FACT_GPU_KV) > 0;
}

/* Whether it is known that no layer is on a GPU. The buffers count for more than the claim. */
static inline bool nothing_is_offloaded(const Facts *facts) {
    if (fact(facts, FACT_GPU_LAYERS) == 0)
        return true;
    if (has_gpu_buffers(facts))
        return false;
    if (fact(facts, FACT_CPU_WEIGHTS) > 0 && (fact(facts, FACT_CPU_KV) > 0 || weights_are_measured(facts)))
        return true;
    return fact(facts, FACT_ASKED_GPU_LAYERS) == 0 && !(fact(facts, FACT_GPU_LAYERS) > 0);
}

/* How to put "{n}" layers on the GPU, and how to put them all there. */
extern Remedies OFFLOAD_SOME, OFFLOAD_ALL;
