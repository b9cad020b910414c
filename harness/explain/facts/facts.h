/* What is known of one engine at work, from its log, from measuring it, or from both. The rules read only
 * this. */
#pragma once

#include "harness/explain/facts/contention.h"
#include "harness/explain/facts/timing.h"

/* Whose flags a remedy is written in. */
typedef enum {
    FAMILY_UNKNOWN,
    FAMILY_TOKPACE,
    FAMILY_LLAMA_CPP, /* llama-server too */
    FAMILY_OLLAMA,
    FAMILY_LOCALAI,
    FAMILY_LLAMA_CPP_PYTHON,
    FAMILY_MISTRAL_RS,
    FAMILY_VLLM,
    FAMILY_SGLANG,
    FAMILY_COUNT,
} EngineFamily;

/* Sizes are in MiB. A flag is 1 or 0. */
typedef enum {
    FACT_THREADS,     /* that it generates with */
    FACT_CPUS,        /* logical ones, that it may use */
    FACT_LACKS_AVX,   /* flag: an x86 build with neither AVX nor AVX2 */
    FACT_CPU_HAS_AVX, /* flag */
    FACT_DEBUG_BUILD, /* flag */

    FACT_GPUS,         /* that its machine is known to have */
    FACT_GPU_UNUSABLE, /* flag: it looked for a GPU, and says that it can use none */
    FACT_VRAM_FREE,
    FACT_ASKED_GPU_LAYERS,
    FACT_GPU_LAYERS, /* as claimed, of FACT_LAYERS */
    FACT_LAYERS,
    FACT_FITTING_LAYERS,
    FACT_CPU_WEIGHTS,
    FACT_GPU_WEIGHTS,       /* on any device, an RPC one too */
    FACT_CPU_LAYER_WEIGHTS, /* those on the CPU that cannot be embeddings */
    FACT_CPU_KV,
    FACT_GPU_KV,
    FACT_CPU_ON_PURPOSE, /* flag: it was told to use the CPU back end */
    FACT_GPU_UTIL_PCT,   /* measured, while it generates */
    FACT_CPU_UTIL_PCT,   /* measured, of one core */

    FACT_MEMORY,        /* its machine's or container's */
    FACT_MEMORY_NEEDED, /* of that */
    FACT_OUT_OF_MEMORY, /* flag: it says that it swapped, was killed for memory, or preempted requests for
                           lack of cache */

    /* By its own timers, in ms a token. */
    FACT_PROMPT_MS,
    FACT_DECODE_MS,
    FACT_SAMPLE_MS,
    FACT_COUNT,
} FactName;

typedef struct {
    double value;   /* NaN if it is not known */
    Strings quotes; /* the lines that say so, if it is from a log */
} Fact;

/* Owns all but `run`. */
typedef struct {
    EngineFamily family;
    Fact facts[FACT_COUNT];
    cJSON *settings; /* the effective ones, under the names of llama.cpp's log where it has them */
    const Run *run;  /* NULL for a log alone */
    size_t target_index;
    Timings timings; /* these two are zeroed for a log */
    Contention contention;
    bool in_turns; /* its cases took turns, and so can be compared with each other */
} Facts;

void facts_init(Facts *facts);
/* Replaces what was known. `quote` may be NULL. */
void facts_set(Facts *facts, FactName name, double value, const char *quote);
/* Adds to a sum, which starts from 0. */
void facts_add(Facts *facts, FactName name, double value, const char *quote);
void facts_release(Facts *facts);

/* Every comparison with an unknown one is false. */
static inline double fact(const Facts *facts, FactName name) {
    return facts->facts[name].value;
}

const char *family_name(EngineFamily family);
/* From an engine's name for itself, which may be NULL. */
EngineFamily family_of(const char *engine);

/* Adds the settings that differ. One that only one side tells is left out, unless both are the same engine.
 */
void facts_diff_settings(const Facts *base, const Facts *head, Explanation *into);
/* Whether a setting only names the build, the model or the route, and so cannot be set. */
bool facts_is_identity(const char *setting);
