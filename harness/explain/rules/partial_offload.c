/* Finds a model that is only partly on the GPU, so that every token waits for the part on the CPU. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* Weights on the CPU below either of these limits are rounding, or small tensors that always stay there. */
#define LEAST_FRACTION 0.02
#define LEAST_LOGGED_MIB 8

/* All the weights, or NaN. */
static double weights_mib(const Facts *facts) {
    return fmax(fact(facts, FACT_FILE_SIZE),
                fact(facts, FACT_GPU_WEIGHTS) + fact(facts, FACT_CPU_LAYER_WEIGHTS));
}

/* Gives the remedy for the key `first`, which may be NULL. Unless every layer is known to fit, advice on
 * saving VRAM follows. A shorter context is of no use if the weights alone are too large. */
static char *remedy(const RuleContext *context, const char *first) {
    const Facts *facts = context->facts;
    double fitting = fact(facts, FACT_FITTING_LAYERS);
    bool too_large = weights_mib(facts) > fact(facts, FACT_VRAM_FREE);
    Strings parts = {0};
    if (first)
        strings_adopt(&parts, remedy_for(context, first, fitting));
    if (!first || !(fitting >= fact(facts, FACT_LAYERS))) {
        if (too_large)
            strings_adopt(&parts, remedy_for(context, "smaller-model", fact(facts, FACT_VRAM_FREE)));
        else
            strings_adopt(&parts, remedy_for(context, "save-vram", 0));
        if (fact(facts, FACT_EXPERTS) > 1 && fact(facts, FACT_EXPERTS_ON_CPU) != 1)
            strings_adopt(&parts, remedy_for(context, "offload-experts", 0));
    }
    char *text = strings_join(&parts, " ");
    strings_release(&parts);
    return text;
}

static void report_layers(RuleContext *context, bool proven) {
    const Facts *facts = context->facts;
    double offloaded = fact(facts, FACT_GPU_LAYERS), fitting = fact(facts, FACT_FITTING_LAYERS);
    Buf room = {0};
    const char *remedy_key = NULL;
    if (isnan(fitting)) {
        if (!(weights_mib(facts) > fact(facts, FACT_VRAM_FREE)))
            remedy_key = "offload-all";
    } else if (fitting > offloaded) {
        remedy_key = "offload-some";
        buf_printf(&room, "; about %.0f fit", fitting);
    } else {
        buf_printf(&room, "; about %.0f fit, so there is no room for more", fitting);
    }
    rule_add_finding(context, proven, NAN,
                     LOG_LINES_OF(FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS, FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,
                                  FACT_CPU_KV, FACT_FITTING_LAYERS, FACT_PLANNED_SIZE, FACT_PLANNED_ROOM),
                     remedy(context, remedy_key), "only %.0f of %.0f layers are on the GPU%s", offloaded,
                     fact(facts, FACT_LAYERS), buf_text(&room));
    buf_release(&room);
}

/* Whether what is on the CPU would fit beside what is on the GPU. It is false if that is not known. */
static bool rest_fits(const Facts *facts) {
    double used = known_or_zero(fact(facts, FACT_GPU_WEIGHTS)) + known_or_zero(fact(facts, FACT_GPU_KV));
    double rest =
        known_or_zero(fact(facts, FACT_CPU_LAYER_WEIGHTS)) + known_or_zero(fact(facts, FACT_CPU_KV));
    return used + rest < fact(facts, FACT_VRAM_FREE);
}

/* To keep experts on the CPU is the best way to run a mixture that does not fit, so it is no fault. */
static void note_experts(RuleContext *context) {
    rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_EXPERTS_ON_CPU, FACT_CPU_WEIGHTS, FACT_VRAM_FREE),
                     remedy_for(context, "keep-experts", 0),
                     "%.0f MiB of weights are on the CPU, where it keeps experts",
                     fact(context->facts, FACT_CPU_WEIGHTS));
    context->findings->items[context->findings->count - 1].is_cause = false;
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
    bool has_room = !(fact(facts, FACT_VRAM_FREE) > 0) || weights_are_measured(facts) || rest_fits(facts);
    rule_add_finding(context, proven, NAN,
                     LOG_LINES_OF(FACT_GPU_LAYERS, FACT_CPU_KV, FACT_GPU_KV, FACT_CPU_LAYER_WEIGHTS,
                                  FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS, FACT_FITTING_LAYERS),
                     remedy(context, has_room ? "offload-rest" : NULL), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

/* A count in a log needs other evidence of a GPU, because llama.cpp prints it even without a GPU back end. */
static bool layer_count_is_reliable(const Facts *facts) {
    bool logged = !facts->run || facts->facts[FACT_GPU_LAYERS].log_lines.count;
    return !logged || has_gpu_buffers(facts) || fact(facts, FACT_GPUS) > 0;
}

/* The logs of vLLM and SGLang may give the weights that they leave on the CPU without giving those on the
 * GPU. */
static bool log_shows_layer_weights_on_cpu(const Facts *facts) {
    double on_gpu = fmax(fact(facts, FACT_GPU_WEIGHTS), 0);
    bool uses_gpu =
        on_gpu > 0 || fact(facts, FACT_CPU_LAYER_WEIGHTS) > known_or_zero(fact(facts, FACT_CPU_WEIGHTS));
    return uses_gpu && fact(facts, FACT_CPU_LAYER_WEIGHTS) > fmax(LEAST_FRACTION * on_gpu, LEAST_LOGGED_MIB);
}

/* The count of layers alone does not show it, and neither do buffers that may have spilled. */
static bool log_shows_all_on_gpu(const Facts *facts) {
    bool few_weights_on_cpu = fact(facts, FACT_CPU_LAYER_WEIGHTS) == 0 ||
                              fact(facts, FACT_CPU_WEIGHTS) < fact(facts, FACT_GPU_WEIGHTS) / 4;
    return all_is_on_gpu(facts) && fact(facts, FACT_GPU_KV) > 0 && few_weights_on_cpu &&
           fact(facts, FACT_ENCODER_ON_CPU) != 1 && !layers_visit_cpu(facts) &&
           !(fact(facts, FACT_DEVICE_USED) > fact(facts, FACT_DEVICE_ROOM));
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double offloaded = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    double on_cpu = fact(facts, FACT_CPU_WEIGHTS), on_gpu = fact(facts, FACT_GPU_WEIGHTS);
    double cpu_kv = fact(facts, FACT_CPU_KV), layer_weights = fact(facts, FACT_CPU_LAYER_WEIGHTS);
    bool measured = weights_are_measured(facts);
    bool has_experts_on_cpu = fact(facts, FACT_EXPERTS_ON_CPU) == 1 && on_cpu > 0 && on_gpu > 0;
    if (uses_only_cpu(facts))
        context->ruled_out = facts->run != NULL;
    else if (offloaded < layers && (layer_count_is_reliable(facts) || !facts->run))
        report_layers(context, layer_count_is_reliable(facts));
    else if (has_gpu_buffers(facts) && cpu_kv > 0)
        report_buffers(context, true, cpu_kv, fmax(fact(facts, FACT_GPU_KV), 0), "the KV cache");
    else if (measured && isnan(offloaded) && on_gpu > 0 && on_cpu > LEAST_FRACTION * (on_cpu + on_gpu))
        report_buffers(context, true, on_cpu, on_gpu, "the model");
    else if (fact(facts, FACT_PART_ON_CPU) == 1)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_PART_ON_CPU),
                         warned_remedy(context, "offload-rest", FACT_PART_ON_CPU), "%s",
                         meaning_of(facts, FACT_PART_ON_CPU, "a part of the model is on the CPU"));
    else if (has_experts_on_cpu && !(layer_weights > 0 && rest_fits(facts)))
        note_experts(context);
    else if (!measured && log_shows_layer_weights_on_cpu(facts))
        report_buffers(context, false, layer_weights, NAN, "the layers' weights");
    else if (facts->run)
        context->ruled_out = offloaded >= layers || (measured && on_gpu > 0) || layer_weights == 0;
    else
        context->ruled_out = log_shows_all_on_gpu(facts);
}

/* Sides with the same placement still differ a little in the sizes that they report. */
static bool has_more_on_cpu(const Gap *gap, FactName size) {
    double on_gpu = known_or_zero(fact(gap->fast, FACT_GPU_WEIGHTS));
    return fact(gap->slow, size) > fact(gap->fast, size) + fmax(LEAST_FRACTION * on_gpu, LEAST_LOGGED_MIB);
}

static bool is_worse(const Gap *gap) {
    const Facts *slow = gap->slow, *fast = gap->fast;
    if (uses_only_cpu(slow) || uses_only_cpu(fast))
        return false;
    return fact(slow, FACT_GPU_LAYERS) / fact(slow, FACT_LAYERS) <
               fact(fast, FACT_GPU_LAYERS) / fact(fast, FACT_LAYERS) ||
           has_more_on_cpu(gap, FACT_CPU_WEIGHTS) || has_more_on_cpu(gap, FACT_CPU_KV) ||
           (fact(slow, FACT_CPU_KV) > 0 && fact(fast, FACT_GPU_KV) > 0 && !(fact(fast, FACT_CPU_KV) > 0));
}

const Rule PARTIAL_OFFLOAD_RULE = {.code = "partial-offload", .apply = apply, .is_worse = is_worse};
