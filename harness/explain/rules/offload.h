/* The questions that the cpu-fallback and partial-offload rules both ask. */
#pragma once

#include "harness/explain/rules/rule.h"

/* Whether the size of the weights on the CPU was measured. A size from a log is weaker evidence, because it
 * may be only the embeddings, which always stay there. */
static inline bool weights_are_measured(const Facts *facts) {
    return fact(facts, FACT_CPU_WEIGHTS) >= 0 && !facts->facts[FACT_CPU_WEIGHTS].log_lines.count;
}

static inline bool has_gpu_buffers(const Facts *facts) {
    return fact(facts, FACT_GPU_WEIGHTS) > 0 || fact(facts, FACT_GPU_KV) > 0;
}

/* Whether it is known that no layer is on a GPU. The buffers are trusted over the number of layers that the
 * engine reports. */
static inline bool nothing_is_offloaded(const Facts *facts) {
    if (fact(facts, FACT_GPU_LAYERS) == 0)
        return true;
    if (has_gpu_buffers(facts))
        return false;
    if (fact(facts, FACT_CPU_WEIGHTS) > 0 && (fact(facts, FACT_CPU_KV) > 0 || weights_are_measured(facts)))
        return true;
    return fact(facts, FACT_ASKED_GPU_LAYERS) == 0 && !(fact(facts, FACT_GPU_LAYERS) > 0);
}
