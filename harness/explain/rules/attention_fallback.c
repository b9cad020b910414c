/* Finds attention that runs on a slower kernel than the GPU's best, or on the CPU. */
#include <math.h>

#include "harness/explain/rules/offload.h"

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double splits = fact(facts, FACT_GRAPH_SPLITS);
    if (uses_only_cpu(facts))
        return;
    if (fact(facts, FACT_ATTENTION_REFUSED) == 1)
        rule_add_finding(context, has_gpu_buffers(facts), NAN, LOG_LINES_OF(FACT_ATTENTION_REFUSED),
                         warned_remedy(context, "attention-fallback", FACT_ATTENTION_REFUSED), "%s",
                         meaning_of(facts, FACT_ATTENTION_REFUSED, "it could not use its fastest attention"));
    else if (layers_visit_cpu(facts) && uses_flash_attention(facts))
        rule_add_finding(
            context, false, NAN, LOG_LINES_OF(FACT_GPU_LAYERS, FACT_GRAPH_SPLITS),
            remedy_for(context, "attention-fallback", 0),
            "every layer is on the GPU, yet a forward pass has %.0f pieces, as when the GPU has no "
            "flash attention for this type of KV cache and the CPU does it",
            splits);
}

const Rule ATTENTION_FALLBACK_RULE = {"attention-fallback", apply};
