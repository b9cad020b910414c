/* Finds a model that runs on the CPU, although the machine has a GPU. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* A GPU that generates is far busier than this, and an engine that runs on the CPU uses nearly a whole core
 * or more. */
enum { IDLE_GPU_PCT = 5, BUSY_CPU_PCT = 80 };

/* The engine's own complaint about the GPU, or FACT_COUNT. A GPU that was passed over does not matter if the
 * model then went to another. */
static FactName complaint_of(const Facts *facts) {
    if (fact(facts, FACT_GPU_UNUSABLE) == 1)
        return FACT_GPU_UNUSABLE;
    bool went_elsewhere = fact(facts, FACT_GPU_LAYERS) > 0 && !nothing_is_offloaded(facts);
    return fact(facts, FACT_GPU_SKIPPED) == 1 && !went_elsewhere ? FACT_GPU_SKIPPED : FACT_COUNT;
}

static char *remedy(const RuleContext *context) {
    const Facts *facts = context->facts;
    double fitting = fact(facts, FACT_FITTING_LAYERS), asked = fact(facts, FACT_ASKED_GPU_LAYERS);
    if (complaint_of(facts) != FACT_COUNT)
        return warned_remedy(context, "gpu-not-reached", complaint_of(facts));
    if (fitting == 0)
        return xstrdup("Free the GPU's memory, or use a smaller model or context.");
    /* If an engine offloads by default and was not told otherwise, then it must have failed to reach the GPU.
     */
    bool by_default = fact(facts, FACT_GPU_LAYERS) == 0 && !facts->engine->offloads_by_default &&
                      isnan(asked) && fact(facts, FACT_CPU_ONLY) != 1;
    if (asked != 0 && !by_default)
        return remedy_for(context, "gpu-not-reached", 0);
    return remedy_for(context, fitting > 0 ? "offload-some" : "offload-all", fitting);
}

static void report_placement(RuleContext *context, bool proven) {
    const Facts *facts = context->facts;
    double claimed = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    Buf evidence = {0};
    if (claimed > 0 && nothing_is_offloaded(facts))
        buf_printf(&evidence, "it claims %.0f layers on the GPU, but every buffer is on the CPU", claimed);
    else if (fact(facts, FACT_GPUS) > 0)
        buf_puts(&evidence, "the machine has a GPU, but the whole model is on the CPU");
    else if (fact(facts, FACT_GPU_NAMED) == 1)
        buf_puts(&evidence, "the text speaks of a GPU, but the whole model is on the CPU");
    else if (fact(facts, FACT_ASKED_GPU_LAYERS) > 0)
        buf_puts(&evidence, "it was asked to offload layers, but the whole model is on the CPU");
    else
        buf_puts(&evidence, meaning_of(facts, FACT_NONE_OFFLOADED, "the whole model is on the CPU"));
    if (fact(facts, FACT_ASKED_GPU_LAYERS) == 0)
        buf_puts(&evidence, ", as it was asked to offload 0 layers");
    if (complaint_of(facts) != FACT_COUNT)
        buf_printf(&evidence, "; %s", meaning_of(facts, complaint_of(facts), "it could use no GPU"));
    if (fact(facts, FACT_FITTING_LAYERS) >= 0 && layers > 0)
        buf_printf(&evidence, "; about %.0f of %.0f layers fit", fact(facts, FACT_FITTING_LAYERS), layers);
    rule_add_finding(context, proven, NAN,
                     LOG_LINES_OF(fact(facts, FACT_GPUS) > 0 ? FACT_GPUS : FACT_GPU_NAMED, FACT_GPU_UNUSABLE,
                                  FACT_GPU_SKIPPED, FACT_CPU_ONLY, FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS,
                                  FACT_NONE_OFFLOADED, FACT_CPU_WEIGHTS, FACT_CPU_KV, FACT_FITTING_LAYERS),
                     remedy(context), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

/* Whether a part of a log suggests that someone expected a GPU to work, and that it did not. A machine
 * without a GPU prints some of the same lines, so those count only if the engine has not said that it has
 * none. */
static bool fragment_shows_fallback(const Facts *facts) {
    bool says_none = fact(facts, FACT_NONE_OFFLOADED) == 1 && !(fact(facts, FACT_GPU_LAYERS) > 0);
    /* An engine that offloads by default asks for layers by itself. */
    bool asked = fact(facts, FACT_ASKED_GPU_LAYERS) > 0 || fact(facts, FACT_GPU_LAYERS) > 0;
    bool expects_gpu = fact(facts, FACT_GPU_NAMED) == 1 || fact(facts, FACT_GPUS) > 0 ||
                       (asked && !facts->engine->offloads_by_default);
    if (expects_gpu && (says_none || uses_only_cpu(facts)))
        return true;
    bool asked_for_none = fact(facts, FACT_ASKED_GPU_LAYERS) == 0 && nothing_is_offloaded(facts);
    return (says_none || asked_for_none) && fact(facts, FACT_CPU_ONLY) != 1;
}

/* A log alone may lack the lines that would show the GPU, and its claims may be false. */
static void judge_log(RuleContext *context) {
    const Facts *facts = context->facts;
    FactName complaint = complaint_of(facts);
    if (has_gpu_buffers(facts))
        context->ruled_out = complaint == FACT_COUNT && fact(facts, FACT_GPU_LAYERS) != 0;
    else if (complaint != FACT_COUNT)
        rule_add_finding(context, false, NAN,
                         LOG_LINES_OF(complaint, FACT_GPUS, FACT_GPU_LAYERS, FACT_CPU_WEIGHTS, FACT_CPU_KV),
                         remedy(context), "%s, so the model is likely on the CPU",
                         meaning_of(facts, complaint, "it could use no GPU"));
    else if (fragment_shows_fallback(facts))
        report_placement(context, false);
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
    if (fact(facts, FACT_CPU_ON_PURPOSE) == 1)
        context->ruled_out = facts->run != NULL;
    else if (fact(facts, FACT_SOFTWARE_GPU) == 1)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_SOFTWARE_GPU),
                         warned_remedy(context, "gpu-not-reached", FACT_SOFTWARE_GPU),
                         "the device that it takes for a GPU is emulated on the CPU");
    else if (gpus > 0 && none_offloaded)
        report_placement(context, true);
    else if (gpus > 0 && !split && gpu_idles)
        rule_add_finding(context, !some_offloaded, NAN, LOG_LINES_OF(FACT_GPU_UNUSABLE, FACT_GPU_LAYERS),
                         remedy(context),
                         "while it generated, the GPU was %.0f%% busy and the CPU did %.1f cores' work",
                         gpu_pct, fact(facts, FACT_CPU_UTIL_PCT) / 100);
    else if (!facts->run)
        judge_log(context);
    else
        context->ruled_out = gpus == 0 || some_offloaded || gpu_pct >= IDLE_GPU_PCT;
}

/* A claim of layers on a GPU that idles counts only if the model is split, as above. */
static bool uses_gpu(const Facts *facts) {
    double gpu_pct = fact(facts, FACT_GPU_UTIL_PCT), layers = fact(facts, FACT_GPU_LAYERS);
    return !uses_only_cpu(facts) && fact(facts, FACT_SOFTWARE_GPU) != 1 &&
           fact(facts, FACT_CPU_ON_PURPOSE) != 1 &&
           (has_gpu_buffers(facts) || gpu_pct >= IDLE_GPU_PCT ||
            (layers > 0 && (isnan(gpu_pct) || layers < fact(facts, FACT_LAYERS))));
}

static bool is_worse(const Gap *gap) {
    return uses_gpu(gap->fast) && !uses_gpu(gap->slow);
}

const Rule CPU_FALLBACK_RULE = {.code = "cpu-fallback", .apply = apply, .is_worse = is_worse};
