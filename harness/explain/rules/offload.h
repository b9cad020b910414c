/* The questions about where the model is that several rules ask. */
#pragma once

#include "common/util/text.h"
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

/* Whether the engine runs on the CPU alone, or says that it has nothing else. */
static inline bool uses_only_cpu(const Facts *facts) {
    return nothing_is_offloaded(facts) || (fact(facts, FACT_CPU_ONLY) == 1 && !has_gpu_buffers(facts));
}

/* With all of a model on the GPUs, a forward pass has a piece for each of them and one for the embeddings.
 * Many more mean that the layers send some operation to the CPU. In a hybrid model, only every fourth has
 * attention. */
static inline bool layers_visit_cpu(const Facts *facts) {
    return all_is_on_gpu(facts) && fact(facts, FACT_EXPERTS_ON_CPU) != 1 &&
           fact(facts, FACT_LAYER_EMBEDDINGS) != 1 && fact(facts, FACT_GPU_WEIGHTS) > 0 &&
           !(fact(facts, FACT_CPU_LAYER_WEIGHTS) > 0) &&
           !(fact(facts, FACT_CPU_WEIGHTS) > fact(facts, FACT_GPU_WEIGHTS) / 2) &&
           fact(facts, FACT_GRAPH_SPLITS) >= fmax(fact(facts, FACT_LAYERS) / 2, 16);
}

static inline bool uses_flash_attention(const Facts *facts) {
    return text_equal(json_text(facts->settings, "flash_attn"), "on") &&
           fact(facts, FACT_ATTENTION_REFUSED) != 1;
}
