/* The model runs on the CPU, beside a GPU. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/offload.h"

/* A GPU that generates is far busier than this, and an engine on the CPU wants at least one whole core. */
enum { IDLE_GPU_PCT = 5, BUSY_CPU_PCT = 80 };

static Remedies REACH_THE_GPU = {
    [FAMILY_UNKNOWN] = "Use a build with GPU support, and check that it can see the GPU and its driver.",
    [FAMILY_TOKPACE] = "Pass --backend cuda.",
    [FAMILY_LLAMA_CPP] =
        "Check that --list-devices shows the GPU, and pass -ngl 999. If it does not, check the "
        "driver and use a build with a GPU back end, such as -DGGML_CUDA=ON.",
    [FAMILY_OLLAMA] =
        "Start it with OLLAMA_DEBUG=1 to see why it passes over the GPU, and reinstall it if its "
        "GPU libraries in lib/ollama are missing. In Docker, pass --gpus all.",
    [FAMILY_LOCALAI] =
        "Use an image for the GPU, run it with --gpus all, and set gpu_layers in the model's YAML file.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Reinstall it with CMAKE_ARGS=-DGGML_CUDA=on pip install --force-reinstall "
                                "--no-cache-dir llama-cpp-python, and pass n_gpu_layers=-1.",
    [FAMILY_MISTRAL_RS] = "Build it with --features cuda or --features metal, and leave out --cpu.",
    [FAMILY_VLLM] = "Install vLLM's build for the GPU, and check that torch.cuda.is_available() is true.",
    [FAMILY_SGLANG] = "Pass --device cuda, and check that torch.cuda.is_available() is true.",
};

static char *remedy(const RuleContext *context) {
    const Facts *facts = context->facts;
    EngineFamily family = facts->family;
    double fitting = fact(facts, FACT_FITTING_LAYERS);
    /* These three offload by themselves, so if they were not told otherwise they could not reach the GPU. */
    bool automatic = family == FAMILY_OLLAMA || family == FAMILY_VLLM || family == FAMILY_MISTRAL_RS;
    double asked = fact(facts, FACT_ASKED_GPU_LAYERS);
    bool by_default = fact(facts, FACT_GPU_LAYERS) == 0 && !automatic && isnan(asked);
    bool chosen = asked == 0 || by_default;
    if (fitting == 0)
        return xstrdup("Free the GPU's memory, or use a smaller model or context.");
    if (!chosen || fact(facts, FACT_GPU_UNUSABLE) == 1)
        return remedy_for(context, REACH_THE_GPU, 0);
    return remedy_for(context, fitting > 0 ? OFFLOAD_SOME : OFFLOAD_ALL, fitting);
}

static void conclude_from_placement(RuleContext *context) {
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
    rule_conclude(context, true, NAN,
                  QUOTING(FACT_GPUS, FACT_GPU_UNUSABLE, FACT_ASKED_GPU_LAYERS, FACT_GPU_LAYERS,
                          FACT_CPU_WEIGHTS, FACT_CPU_KV, FACT_FITTING_LAYERS),
                  remedy(context), "%s", buf_text(&evidence));
    buf_release(&evidence);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double gpus = fact(facts, FACT_GPUS), gpu_pct = fact(facts, FACT_GPU_UTIL_PCT);
    bool none = nothing_is_offloaded(facts);
    bool some = !none && (has_gpu_buffers(facts) || fact(facts, FACT_GPU_LAYERS) > 0);
    /* With some layers on it, a GPU idles while the CPU does the others, and that is partial-offload. */
    bool split = some && (fact(facts, FACT_GPU_LAYERS) < fact(facts, FACT_LAYERS) || has_gpu_buffers(facts));
    double wanted_pct = fact(facts, FACT_CPU_UTIL_PCT) / contention_running_share(&facts->contention);
    bool gpu_idles = gpu_pct < IDLE_GPU_PCT && wanted_pct >= BUSY_CPU_PCT;
    bool found_none = fact(facts, FACT_GPU_UNUSABLE) == 1 && !has_gpu_buffers(facts);
    if (fact(facts, FACT_CPU_ON_PURPOSE) == 1)
        context->cleared = true;
    else if (gpus > 0 && none)
        conclude_from_placement(context);
    else if (gpus > 0 && !split && gpu_idles)
        rule_conclude(context, !some, NAN, QUOTING(FACT_GPU_UNUSABLE, FACT_GPU_LAYERS), remedy(context),
                      "while it generated, the GPU was %.0f%% busy and the CPU did %.1f cores' work", gpu_pct,
                      fact(facts, FACT_CPU_UTIL_PCT) / 100);
    else if (!facts->run && gpus != 0 && found_none)
        rule_conclude(context, false, NAN, QUOTING(FACT_GPU_UNUSABLE, FACT_GPUS, FACT_CPU_WEIGHTS),
                      remedy(context), "it looked for a GPU and could use none, so it runs on the CPU");
    else
        context->cleared = gpus == 0 || some || gpu_pct >= IDLE_GPU_PCT;
}

const Rule CPU_FALLBACK_RULE = {"cpu-fallback", apply};
