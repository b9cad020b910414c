/* What is known about one running engine: from its log, from measuring it, or from both. The rules that name
 * the causes of slowness read nothing else. */
#pragma once

#include "harness/explain/facts/contention.h"
#include "harness/explain/facts/timing.h"
#include "suites/config/presets.h"

/* Sizes are in MiB. A flag is 1 or 0. */
typedef enum {
    FACT_THREADS,     /* the threads that the engine generates with */
    FACT_CPUS,        /* the logical CPUs that the engine may use */
    FACT_LACKS_AVX,   /* flag: an x86 build with neither AVX nor AVX2 */
    FACT_CPU_HAS_AVX, /* flag */
    FACT_DEBUG_BUILD, /* flag */

    FACT_GPUS,         /* the GPUs that the engine's machine is known to have */
    FACT_GPU_UNUSABLE, /* flag: the engine looked for a GPU, and says that it can use none */
    FACT_VRAM_FREE,
    FACT_ASKED_GPU_LAYERS, /* the layers that the user asked to offload */
    FACT_GPU_LAYERS,       /* the layers that the engine says it offloaded */
    FACT_LAYERS,
    FACT_FITTING_LAYERS, /* an estimate of how many layers the GPU has room for */
    FACT_CPU_WEIGHTS,
    FACT_GPU_WEIGHTS,       /* on any device but the CPU, including an RPC worker */
    FACT_CPU_LAYER_WEIGHTS, /* the weights on the CPU, beyond what the embeddings can account for */
    FACT_CPU_KV,
    FACT_GPU_KV,
    FACT_CPU_ON_PURPOSE, /* flag: the engine was told to use its CPU back end */
    FACT_GPU_UTIL_PCT,   /* measured while the engine generates */
    FACT_CPU_UTIL_PCT,   /* measured; 100 is one core */

    FACT_MEMORY,        /* the memory of the machine or container */
    FACT_MEMORY_NEEDED, /* how much of that memory the engine needs */
    FACT_OUT_OF_MEMORY, /* flag: an allocation failed, or the engine was killed or preempted requests */

    FACT_LOST_PROMPTS,    /* the prompts that were processed again, although their start had been cached */
    FACT_LOST_TOKENS,     /* the tokens of those prompts that the cache could have supplied */
    FACT_RELOADS,         /* the times that a model was loaded again, soon after it had been loaded */
    FACT_RELOAD_S,        /* the seconds that those loads took */
    FACT_ACCEPTED_LENGTH, /* the tokens that a step of speculative decoding yields; 1 if no draft is right */

    /* From the engine's own timers, in ms per token. */
    FACT_PROMPT_MS,
    FACT_DECODE_MS,
    FACT_SAMPLE_MS,
    FACT_COUNT,
} FactName;

typedef struct {
    double value;      /* NaN if it is not known */
    Strings log_lines; /* the evidence for the value; empty if it was measured or estimated */
} Fact;

/* Owns everything but `engine` and `run`. */
typedef struct {
    const Preset *engine; /* gives the remedies; never NULL */
    Fact facts[FACT_COUNT];
    cJSON *settings; /* the settings in effect, under llama.cpp's names where it has the same setting */
    const Run *run;  /* NULL if there is only a log; then the members below are zero */
    size_t target_index;
    Timings timings;
    Contention contention;
    bool cases_interleaved; /* the cases were interleaved, so they can be compared with each other */
} Facts;

void facts_init(Facts *facts);
/* Replaces a fact's value and evidence. `log_line` may be NULL. */
void facts_set(Facts *facts, FactName name, double value, const char *log_line);
/* Adds to a fact's value and evidence. An unknown value counts as 0. */
void facts_add(Facts *facts, FactName name, double value, const char *log_line);
void facts_release(Facts *facts);

/* An unknown fact is NaN, so comparisons with it are false. `!(x > 0)` is how to say "0 or unknown". */
static inline double fact(const Facts *facts, FactName name) {
    return facts->facts[name].value;
}

/* Adds the settings that differ. A setting that only one side reports is left out, unless both sides are the
 * same engine. */
void facts_diff_settings(const Facts *base, const Facts *head, Explanation *into);
/* Whether a setting only identifies the build, the model or the route, so that the user cannot set it. */
bool setting_is_identity(const char *setting);
