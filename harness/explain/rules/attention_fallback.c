/* Finds attention that runs on a slower kernel than the GPU's best, or on the CPU. */
#include <math.h>
#include <string.h>

#include "common/util/regex.h"
#include "harness/explain/rules/offload.h"

/* A default CUDA build of llama.cpp has flash attention only for some types of KV cache, and only if K and V
 * have the same. A count of the graph's pieces is better evidence, so this is for logs without one. */
static bool cuda_lacks_cache_types(const Facts *facts) {
    static Regex nvidia = {.pattern = "^(?:RTX|GTX|NVIDIA|Tesla|Quadro)"};
    static Regex rare = {.pattern = "^(?:q4_1|q5_[01]|iq4_nl)$"};
    const char *gpu = json_text(facts->settings, "gpu"), *k = json_text(facts->settings, "type_k"),
               *v = json_text(facts->settings, "type_v");
    bool offloads = has_gpu_buffers(facts) || fact(facts, FACT_ASKED_GPU_LAYERS) > 0;
    /* A quantised V needs flash attention, so it shows that this is on. */
    return offloads && gpu && k && v && strchr(v, 'q') && isnan(fact(facts, FACT_GRAPH_SPLITS)) &&
           fact(facts, FACT_ALL_CACHE_KERNELS) != 1 && regex_search(&nvidia, gpu, NULL) &&
           (!text_equal(k, v) || regex_search(&rare, v, NULL));
}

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
    else if (cuda_lacks_cache_types(facts))
        rule_add_finding(
            context, false, NAN, NULL, remedy_for(context, "attention-fallback", 0),
            "its KV cache has K of %s and V of %s, for which a default CUDA build does attention "
            "on the CPU",
            json_text(facts->settings, "type_k"), json_text(facts->settings, "type_v"));
}

const Rule ATTENTION_FALLBACK_RULE = {.code = "attention-fallback", .apply = apply, .is_announced = true};
