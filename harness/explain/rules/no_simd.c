/* A build that leaves out the CPU's vector instructions. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] = "Build it for this CPU, with -march=native, or take a build for AVX2.",
    [FAMILY_TOKPACE] = "Leave out isa=portable.",
    [FAMILY_LLAMA_CPP] = "Build it with -DGGML_NATIVE=ON, or for many CPUs with -DGGML_BACKEND_DL=ON "
                         "-DGGML_CPU_ALL_VARIANTS=ON.",
    [FAMILY_OLLAMA] =
        "Install a release that has its libggml-cpu variants in lib/ollama, and unset OLLAMA_LLM_LIBRARY.",
    [FAMILY_LOCALAI] = "Install the back end's AVX2 build, or build it with CMAKE_ARGS=-DGGML_NATIVE=ON.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Reinstall it with CMAKE_ARGS=-DGGML_NATIVE=ON pip install --force-reinstall "
                                "--no-binary llama-cpp-python llama-cpp-python.",
    [FAMILY_MISTRAL_RS] = "Build it with RUSTFLAGS='-C target-cpu=native'.",
};

/* It costs nothing where a GPU does the work, and a CPU that lacks AVX leaves nothing to mend. */
static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double lacks = fact(facts, FACT_LACKS_AVX), has = fact(facts, FACT_CPU_HAS_AVX);

    if (lacks == 1 && has != 0 && !all_is_on_gpu(facts))
        rule_conclude(context, has == 1, NAN, QUOTING(FACT_LACKS_AVX, FACT_CPU_HAS_AVX),
                      remedy_for(context, REMEDIES, 0), "it runs without AVX, %s",
                      has == 1 ? "which its CPU has" : "which nearly every x86 CPU has");
    else
        context->cleared = !isnan(lacks);
}

const Rule NO_SIMD_RULE = {"no-simd", apply};
