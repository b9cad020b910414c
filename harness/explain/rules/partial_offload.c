/* Finds a model that is only partly on the GPU, so that every token waits for the part on the CPU. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* Weights on the CPU below either of these limits are rounding, or small tensors that always stay there. */
#define LEAST_FRACTION 0.02
#define LEAST_LOGGED_MIB 8

/* Gives the remedy for the key `first`, which may be NULL. Unless every layer is known to fit, advice on
 * saving VRAM follows. */
static char *remedy(const RuleContext *context, const char *first) {
    double fitting = fact(context->facts, FACT_FITTING_LAYERS);
    Strings parts = {0};
    if (first)
        strings_adopt(&parts, remedy_for(context, first, fitting));
    if (!first || !(fitting >= fact(context->facts, FACT_LAYERS)))
        strings_adopt(&parts, remedy_for(context, "save-vram", 0));
    char *text = strings_join(&parts, " ");
    strings_release(&parts);
    return text;
}

static void report_layers(RuleContext *context) {
    const Facts *facts = context->facts;
    double offloaded = fact(facts, FACT_GPU_LAYERS), fitting = fact(facts, FACT_FITTING_LAYERS);
    Buf room = {0};
    const char *remedy_key = NULL;
    if (isnan(fitting)) {
        remedy_key = "offload-all";
    } else if (fitting > offloaded) {
        remedy_key = "offload-some";
        buf_printf(&room, "; about %.0f fit", fitting);
    } else {
        buf_printf(&room, "; about %.0f fit, so there is no room for more", fitting);
    }
    rule_add_finding(context, true, NAN,
                     LOG_LINES_OF(FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS, FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,
                                  FACT_CPU_KV, FACT_FITTING_LAYERS),
                     remedy(context, remedy_key), "only %.0f of %.0f layers are on the GPU%s", offloaded,
                     fact(facts, FACT_LAYERS), buf_text(&room));
    buf_release(&room);
}

/* The buffers show something on the CPU, although the count of offloaded layers does not. */
static void report_buffers(RuleContext *context, bool proven, double on_cpu, double on_gpu,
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

    rule_add_finding(context, proven, NAN,
                     LOG_LINES_OF(FACT_GPU_LAYERS, FACT_CPU_KV, FACT_GPU_KV, FACT_CPU_LAYER_WEIGHTS,
                                  FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS, FACT_FITTING_LAYERS),
                     remedy(context, "offload-rest"), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

/* A count in a log needs other evidence of a GPU, because llama.cpp prints it even without a GPU back end.
 * mistral.rs names the device of each layer. */
static bool layer_count_is_reliable(const Facts *facts) {
    bool logged = !facts->run || facts->facts[FACT_GPU_LAYERS].log_lines.count;
    return !logged || has_gpu_buffers(facts) || fact(facts, FACT_GPUS) > 0 ||
           preset_is(facts->engine, "mistral.rs");
}

/* vLLM's log may give the weights that it leaves on the CPU without giving those on the GPU. */
static bool log_shows_layer_weights_on_cpu(const Facts *facts) {
    double on_gpu = fmax(fact(facts, FACT_GPU_WEIGHTS), 0);
    bool uses_gpu = on_gpu > 0 || (preset_is(facts->engine, "vllm") && fact(facts, FACT_GPUS) > 0);
    return uses_gpu && fact(facts, FACT_CPU_LAYER_WEIGHTS) > fmax(LEAST_FRACTION * on_gpu, LEAST_LOGGED_MIB);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double offloaded = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    double on_cpu = fact(facts, FACT_CPU_WEIGHTS), on_gpu = fact(facts, FACT_GPU_WEIGHTS);
    double cpu_kv = fact(facts, FACT_CPU_KV), layer_weights = fact(facts, FACT_CPU_LAYER_WEIGHTS);
    bool measured = weights_are_measured(facts);
    if (nothing_is_offloaded(facts))
        context->ruled_out = true;
    else if (offloaded < layers && layer_count_is_reliable(facts))
        report_layers(context);
    else if (has_gpu_buffers(facts) && cpu_kv > 0)
        report_buffers(context, true, cpu_kv, fmax(fact(facts, FACT_GPU_KV), 0), "the KV cache");
    else if (measured && isnan(offloaded) && on_gpu > 0 && on_cpu > LEAST_FRACTION * (on_cpu + on_gpu))
        report_buffers(context, true, on_cpu, on_gpu, "the model");
    else if (!measured && log_shows_layer_weights_on_cpu(facts))
        report_buffers(context, false, layer_weights, NAN, "the layers' weights");
    else
        context->ruled_out = offloaded >= layers || (measured && on_gpu > 0) || layer_weights == 0;
}

const Rule PARTIAL_OFFLOAD_RULE = {"partial-offload", apply};
