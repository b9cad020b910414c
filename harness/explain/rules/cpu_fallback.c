/* Finds a model that runs on the CPU, although the machine has a GPU. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* A GPU that generates is far busier than this, and an engine that runs on the CPU uses nearly a whole core
 * or more. */
enum { IDLE_GPU_PCT = 5, BUSY_CPU_PCT = 80 };

static char *remedy(const RuleContext *context) {
    const Facts *facts = context->facts;

    double fitting = fact(facts, FACT_FITTING_LAYERS);
    /* If an engine offloads by default and was not told otherwise, then it must have failed to reach the GPU.
     */
    bool automatic = facts->engine->offloads_by_default;
    double asked = fact(facts, FACT_ASKED_GPU_LAYERS);
    bool by_default = fact(facts, FACT_GPU_LAYERS) == 0 && !automatic && isnan(asked);
    bool not_requested = asked == 0 || by_default;
    if (fitting == 0)
        return xstrdup("Free the GPU's memory, or use a smaller model or context.");
    if (!not_requested || fact(facts, FACT_GPU_UNUSABLE) == 1)
        return remedy_for(context, "gpu-not-reached", 0);
    return remedy_for(context, fitting > 0 ? "offload-some" : "offload-all", fitting);
}

static void report_placement(RuleContext *context) {
    const Facts *facts = context->facts;
    double claimed = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    Buf evidence = {0};
    if (claimed > 0)
        buf_printf(&evidence, "it claims %.0f layers on the GPU, but every buffer is on the CPU", claimed);
    else
        buf_puts(&evidence, "the machine has a GPU, but the whole model is on the CPU");
    if (fact(facts, FACT_ASKED_GPU_LAYERS) == 0)
        buf_puts(&evidence, ", as it was asked to offload 0 layers");
    if (fact(facts, FACT_FITTING_LAYERS) >= 0 && layers > 0)
        buf_printf(&evidence, "; about %.0f of %.0f layers fit", fact(facts, FACT_FITTING_LAYERS), layers);
    rule_add_finding(context, true, NAN,
                     LOG_LINES_OF(FACT_GPUS, FACT_GPU_UNUSABLE, FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS,
                                  FACT_CPU_WEIGHTS, FACT_CPU_KV, FACT_FITTING_LAYERS),
                     remedy(context), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double gpus = fact(facts, FACT_GPUS), gpu_pct = fact(facts, FACT_GPU_UTIL_PCT);
    bool none_offloaded = nothing_is_offloaded(facts);
    bool some_offloaded = !none_offloaded && (has_gpu_buffers(facts) || fact(facts, FACT_GPU_LAYERS) > 0);
    /* When the model is split, the GPU idles while the CPU runs its layers. The partial-offload rule reports
     * that. */
    bool split =
        some_offloaded && (fact(facts, FACT_GPU_LAYERS) < fact(facts, FACT_LAYERS) || has_gpu_buffers(facts));
    /* How much CPU the engine would have used, had it never waited for one. */
    double wanted_pct = fact(facts, FACT_CPU_UTIL_PCT) / contention_running_fraction(&facts->contention);
    bool gpu_idles = gpu_pct < IDLE_GPU_PCT && wanted_pct >= BUSY_CPU_PCT;
    bool found_none = fact(facts, FACT_GPU_UNUSABLE) == 1 && !has_gpu_buffers(facts);
    if (fact(facts, FACT_CPU_ON_PURPOSE) == 1)
        context->ruled_out = true;
    else if (gpus > 0 && none_offloaded)
        report_placement(context);
    else if (gpus > 0 && !split && gpu_idles)
        rule_add_finding(context, !some_offloaded, NAN, LOG_LINES_OF(FACT_GPU_UNUSABLE, FACT_GPU_LAYERS),
                         remedy(context),
                         "while it generated, the GPU was %.0f%% busy and the CPU did %.1f cores' work",
                         gpu_pct, fact(facts, FACT_CPU_UTIL_PCT) / 100);
    else if (!facts->run && gpus != 0 && found_none)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_GPU_UNUSABLE, FACT_GPUS, FACT_CPU_WEIGHTS),
                         remedy(context), "it looked for a GPU and could use none, so it runs on the CPU");
    else
        context->ruled_out = gpus == 0 || some_offloaded || gpu_pct >= IDLE_GPU_PCT;
}

const Rule CPU_FALLBACK_RULE = {"cpu-fallback", apply};
