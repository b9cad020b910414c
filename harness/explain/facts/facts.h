/* What is known about one running engine: from its log, from measuring it, or from both. The rules that name
 * the causes of slowness read nothing else. */
#pragma once

#include "harness/explain/facts/contention.h"
#include "harness/explain/facts/timing.h"
#include "suites/config/presets.h"

/* Sizes are in MiB. A flag is 1 or 0. */
typedef enum {
    FACT_THREADS,      /* the threads that the engine generates with */
    FACT_CPUS,         /* the logical CPUs that the engine may use */
    FACT_LACKS_AVX,    /* flag: an x86 build with neither AVX nor AVX2 */
    FACT_LACKS_AVX2,   /* flag: a build with AVX, but not AVX2 */
    FACT_CPU_HAS_AVX,  /* flag */
    FACT_CPU_HAS_AVX2, /* flag */
    FACT_DEBUG_BUILD,  /* flag */

    FACT_GPUS,         /* the GPUs that the engine's machine is known to have */
    FACT_GPU_NAMED,    /* flag: the text shows a GPU, which may belong to another machine */
    FACT_GPU_UNUSABLE, /* flag: the engine says that its GPU back end is missing, or did not start */
    FACT_GPU_SKIPPED,  /* flag: the engine's search for GPUs failed, or passed over one */
    FACT_SOFTWARE_GPU, /* flag: the engine's only GPU is emulated on the CPU */
    FACT_CPU_ONLY,     /* flag: the engine runs on its CPU back end, and does not say that this is a fault */
    FACT_CPU_ON_PURPOSE, /* flag: the engine was told to use its CPU back end */
    FACT_NONE_OFFLOADED, /* flag: the engine says in so many words that it offloaded no layer */
    FACT_PART_ON_CPU,    /* flag: the engine says that it keeps a part on the CPU, and gives no sizes */
    FACT_VRAM_FREE,
    FACT_ASKED_GPU_LAYERS, /* the layers that the user asked to offload */
    FACT_GPU_LAYERS,       /* the layers that the engine says it offloaded */
    FACT_LAYERS,
    FACT_FITTING_LAYERS, /* an estimate of how many layers the GPU has room for */
    FACT_PLANNED_SIZE,   /* the engine's own estimate of the memory that the whole model needs */
    FACT_PLANNED_ROOM,   /* the memory that it had for that */
    FACT_FILE_SIZE,
    FACT_CPU_WEIGHTS,
    FACT_GPU_WEIGHTS,       /* on any device but the CPU, including an RPC worker */
    FACT_CPU_LAYER_WEIGHTS, /* the weights on the CPU, beyond what the embeddings can account for */
    FACT_CPU_KV,
    FACT_GPU_KV,
    FACT_EXPERTS,        /* in each layer, if the model is a mixture of experts */
    FACT_EXPERTS_ON_CPU, /* flag: experts are kept on the CPU on purpose */
    FACT_GPU_UTIL_PCT,   /* measured while the engine generates */
    FACT_CPU_UTIL_PCT,   /* measured; 100 is one core */

    FACT_MEMORY,           /* the memory of the machine or container */
    FACT_MEMORY_FREE,      /* how much of it was free before the model was loaded */
    FACT_MEMORY_NEEDED,    /* how much of it the engine needs */
    FACT_OUT_OF_MEMORY,    /* flag: an allocation failed, or the engine was killed */
    FACT_OVER_WORKING_SET, /* flag: Metal says that more is allocated than it can keep resident */
    FACT_DEVICE_USED,      /* what the engine put on the GPU that is fullest */
    FACT_DEVICE_ROOM,      /* the memory that this GPU had for it */

    FACT_ATTENTION_REFUSED, /* flag: the engine says that it cannot use its fast attention kernel */
    FACT_SLOW_KERNEL,       /* flag: the engine warns of another slow kernel */
    FACT_ALL_CACHE_KERNELS, /* flag: the build may have attention kernels for every type of KV cache */
    FACT_GRAPH_SPLITS,      /* the pieces of a forward pass, each of which runs on one device */
    FACT_ENCODER_ON_CPU,    /* flag: the encoder of images or sound runs on the CPU */
    FACT_ENCODER_MS,        /* the time that it took for an image */

    FACT_PREEMPTED,       /* flag: the engine put requests back in the queue, to make room in its KV cache */
    FACT_KV_FULL_REPORTS, /* the reports in which the KV cache was full while requests waited */
    FACT_KV_RETRIES,      /* the times that a batch found no room in the KV cache, and was tried again */
    FACT_LOST_PROMPTS,    /* the prompts that the engine says it had to process from their start */
    FACT_LOST_TOKENS,     /* the tokens of such prompts that the cache could have supplied */
    FACT_GROWING_PROMPTS, /* long prompts in a row, each processed whole and a little longer than the last */
    FACT_RESTARTED_PROMPTS, /* prompts a little longer than the cached one, but processed from their start */
    FACT_RELOADS,           /* the times that a model was loaded again, soon after it had been loaded */
    FACT_RELOAD_S,          /* the seconds that those loads took */
    FACT_SAME_MODEL,        /* flag: the log names the model of those loads, so it is surely the same */
    FACT_EVICTIONS,         /* the times that the engine unloaded a model to load one */
    FACT_ACCEPTED_LENGTH, /* the tokens that a step of speculative decoding yields; 1 if no draft is right */
    FACT_ACCEPTED_PCT,    /* of the drafted tokens */

    /* From the engine's own timers, in ms per token, for the request that spent most on sampling. */
    FACT_DECODE_MS,
    FACT_SAMPLE_MS,
    FACT_TIMED_REQUEST, /* which request that is, counted from 1; unknown if there is only one */

    /* What a log states, from which derived_facts.c works out some of the above. */
    FACT_X86,               /* flag */
    FACT_AVX_VARIANT,       /* flag: ggml loaded a variant of its CPU back end that uses AVX */
    FACT_UNIFIED_MEMORY,    /* flag: the GPU shares the CPU's memory */
    FACT_GPU_LISTED,        /* flag: a tool such as nvidia-smi lists a GPU */
    FACT_GPU_NOT_BUILT,     /* flag: the program was built without a GPU back end */
    FACT_FOUND_NO_GPU,      /* flag: the engine's search for GPUs ended without one */
    FACT_GPU_BACK_END,      /* flag: the process that runs the model loaded a back end for a GPU */
    FACT_VRAM_TOTAL,        /* of the largest GPU */
    FACT_ALLOCATION_FAILED, /* flag: the engine may yet try again with less */
    FACT_FITS_BY_TRIAL,     /* flag: the engine finds out what fits by trying to allocate it */
    FACT_FITTING,           /* flag: llama.cpp is trying out placements, so its sizes are only projections */
    FACT_FIT_FAILED,        /* flag: the engine loads the model as it was told to, whether or not it fits */
    FACT_BLOCKS,            /* the model's repeating layers */
    FACT_GPU_BLOCKS,        /* those of them that the engine set out to offload */
    FACT_VOCABULARY,
    FACT_D_MODEL,
    FACT_BITS_PER_WEIGHT,
    FACT_LAYER_EMBEDDINGS, /* flag: the model has an embedding table for each layer too */
    FACT_UNPLACED_KV,      /* llama.cpp of 2023 names no device, and counts K and V as its last two layers */
    FACT_LAYER_KV_ON_CPU,  /* flag: the first layer's KV cache is on the CPU */
    FACT_COUNT,
} FactName;

typedef struct {
    double value;      /* NaN if it is not known */
    Strings log_lines; /* the evidence for the value; empty if it was measured or estimated */
    /* What a log's warning means, as a clause, and what to do about it. Either may be NULL. Not owned. */
    const char *meaning, *advice;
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
/* Replaces a fact with a copy of `source`, which must be another fact. */
void facts_copy(Facts *facts, FactName name, const Fact *source);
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
