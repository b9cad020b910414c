/* Part of the model is on a GPU, and every token waits for the part that is not. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* Less of the weights than either of these on the CPU is rounding, or small tensors that always stay there.
 */
#define LEAST_SHARE 0.02
#define LEAST_LOGGED_MIB 8

static Remedies MAKE_ROOM = {
    [FAMILY_UNKNOWN] = "To make room, use a smaller quantisation or a shorter context.",
    [FAMILY_LLAMA_CPP] =
        "To make room, use a smaller quantisation, a shorter context (-c), or -ctk q8_0 -ctv q8_0 "
        "with flash attention.",
    [FAMILY_OLLAMA] = "To make room, use a smaller quantisation, a lower num_ctx or OLLAMA_NUM_PARALLEL, or "
                      "OLLAMA_FLASH_ATTENTION=1 with OLLAMA_KV_CACHE_TYPE=q8_0.",
    [FAMILY_LOCALAI] = "To make room, use a smaller quantisation or a lower context_size.",
    [FAMILY_LLAMA_CPP_PYTHON] = "To make room, use a smaller quantisation or a lower n_ctx.",
    [FAMILY_MISTRAL_RS] = "To make room, quantise with --isq, or lower --max-seq-len.",
    [FAMILY_VLLM] = "To make room, use a quantised model, a lower --max-model-len, or more GPUs with "
                    "--tensor-parallel-size.",
};

static Remedies MOVE_THE_REST = {
    [FAMILY_UNKNOWN] = "Put the KV cache and every layer's weights on the GPU.",
    [FAMILY_LLAMA_CPP] = "Pass -ngl 999, and leave out --no-kv-offload, --cpu-moe, --n-cpu-moe and "
                         "--override-tensor. With --rpc, check that --tensor-split gives the CPU no share.",
    [FAMILY_LOCALAI] = "Set no_kv_offloading: false and low_vram: false in the model's YAML file.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Pass n_gpu_layers=-1 and offload_kqv=True.",
    [FAMILY_VLLM] = "Leave out --cpu-offload-gb.",
    [FAMILY_SGLANG] = "Leave out --cpu-offload-gb.",
};

/* `first` may be NULL. Unless all is known to fit, it goes on to say how to make room. */
static char *remedy(const RuleContext *context, const char *const *first) {
    double fitting = fact(context->facts, FACT_FITTING_LAYERS);
    Strings parts = {0};
    if (first)
        strings_adopt(&parts, remedy_for(context, first, fitting));
    if (!first || !(fitting >= fact(context->facts, FACT_LAYERS)))
        strings_adopt(&parts, remedy_for(context, MAKE_ROOM, 0));
    char *text = strings_join(&parts, " ");
    strings_release(&parts);
    return text;
}

static void conclude_from_layers(RuleContext *context) {
    const Facts *facts = context->facts;
    double held = fact(facts, FACT_GPU_LAYERS), fitting = fact(facts, FACT_FITTING_LAYERS);
    char *fit = isnan(fitting)   ? xstrdup("")
                : fitting > held ? xprintf("; about %.0f fit", fitting)
                                 : xprintf("; about %.0f fit, so there is no room for more", fitting);
    rule_conclude(context, true, NAN,
                  QUOTING(FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS, FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,
                          FACT_CPU_KV, FACT_FITTING_LAYERS),
                  remedy(context, isnan(fitting)   ? OFFLOAD_ALL
                                  : fitting > held ? OFFLOAD_SOME
                                                   : NULL),
                  "only %.0f of %.0f layers are on the GPU%s", held, fact(facts, FACT_LAYERS), fit);
    free(fit);
}

/* Something is on the CPU that the count of layers does not admit to. */
static void conclude_from_buffers(RuleContext *context, bool proven, double on_cpu, double on_gpu,
                                  const char *what) {
    const Facts *facts = context->facts;
    double layers = fact(facts, FACT_LAYERS), fitting = fact(facts, FACT_FITTING_LAYERS);
    Buf evidence = {0};
    if (fact(facts, FACT_GPU_LAYERS) >= layers)
        buf_printf(&evidence, "it claims %.0f of %.0f layers on the GPU, but ", layers, layers);
    if (on_gpu >= 0)
        buf_printf(&evidence, "%.0f of %.0f", on_cpu, on_cpu + on_gpu);
    else
        buf_printf(&evidence, "%.0f", on_cpu);
    buf_printf(&evidence, " MiB of %s are on the CPU", what);
    if (fitting >= 0 && layers > 0)
        buf_printf(&evidence, "; about %.0f of %.0f layers fit", fitting, layers);
    bool by_itself = facts->family == FAMILY_OLLAMA;
    rule_conclude(context, proven, NAN,
                  QUOTING(FACT_GPU_LAYERS, FACT_CPU_KV, FACT_GPU_KV, FACT_CPU_LAYER_WEIGHTS, FACT_CPU_WEIGHTS,
                          FACT_GPU_WEIGHTS, FACT_FITTING_LAYERS),
                  remedy(context, by_itself ? OFFLOAD_ALL : MOVE_THE_REST), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

/* A log's claim alone is not enough, since a build with no GPU back end makes it too. */
static bool count_is_believed(const Facts *facts) {
    bool logged = !facts->run || facts->facts[FACT_GPU_LAYERS].quotes.count;
    return !logged || has_gpu_buffers(facts) || fact(facts, FACT_GPUS) > 0 ||
           facts->family == FAMILY_MISTRAL_RS;
}

/* vLLM may say what it leaves on the CPU, and never what it puts on the GPU. */
static bool log_shows_stray_weights(const Facts *facts) {
    double on_gpu = fmax(fact(facts, FACT_GPU_WEIGHTS), 0);
    bool uses_gpu = on_gpu > 0 || (facts->family == FAMILY_VLLM && fact(facts, FACT_GPUS) > 0);
    return uses_gpu && fact(facts, FACT_CPU_LAYER_WEIGHTS) > fmax(LEAST_SHARE * on_gpu, LEAST_LOGGED_MIB);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double held = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    double on_cpu = fact(facts, FACT_CPU_WEIGHTS), on_gpu = fact(facts, FACT_GPU_WEIGHTS);
    double cpu_kv = fact(facts, FACT_CPU_KV), stray = fact(facts, FACT_CPU_LAYER_WEIGHTS);
    bool measured = weights_are_measured(facts);
    if (nothing_is_offloaded(facts))
        context->cleared = true;
    else if (held < layers && count_is_believed(facts))
        conclude_from_layers(context);
    else if (has_gpu_buffers(facts) && cpu_kv > 0)
        conclude_from_buffers(context, true, cpu_kv, fmax(fact(facts, FACT_GPU_KV), 0), "the KV cache");
    else if (measured && isnan(held) && on_gpu > 0 && on_cpu > LEAST_SHARE * (on_cpu + on_gpu))
        conclude_from_buffers(context, true, on_cpu, on_gpu, "the model");
    else if (!measured && log_shows_stray_weights(facts))
        conclude_from_buffers(context, false, stray, NAN, "the layers' weights");
    else
        context->cleared = held >= layers || (measured && on_gpu > 0) || stray == 0;
}

const Rule PARTIAL_OFFLOAD_RULE = {"partial-offload", apply};
