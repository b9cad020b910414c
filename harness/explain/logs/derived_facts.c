#include "harness/explain/logs/derived_facts.h"

#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "harness/explain/logs/gpu_evidence.h"

/* The memory that a GPU's driver and libraries take, in addition to the buffers that are logged. */
#define DRIVER_MIB 512
/* No known model has embeddings larger than this. */
#define MOST_EMBEDDINGS_MIB 8192

/* No GPU that people offload a part of a model to holds more than this. */
#define LARGEST_GPU_MIB (96 * 1024)
/* A forward pass may have this many pieces for each GPU, if tensors were placed by hand. */
#define MOST_SPLITS_PER_GPU 8
#define SPLITS_OF_ONE_GPU 2

static double or_zero(const Facts *facts, FactName name) {
    return fmax(fact(facts, name), 0);
}

static void add_evidence(Facts *facts, FactName name, const Strings *log_lines) {
    strings_add_all(&facts->facts[name].log_lines, log_lines);
}

/* The logged size can be too large: a memory-mapped buffer spans all of the file between its tensors, and
 * repacked weights are listed twice. So the size is capped at the part of the file that is not on a GPU. */
static double cpu_weights(const Facts *facts) {
    double listed = or_zero(facts, FACT_CPU_WEIGHTS);
    double rest = fmax(fact(facts, FACT_FILE_SIZE) - or_zero(facts, FACT_GPU_WEIGHTS), 0);
    return fact(facts, FACT_FILE_SIZE) > 0 ? fmin(listed, rest) : listed;
}

/* The embeddings always stay on the CPU, so only the weights beyond their size can belong to layers. */
static void derive_layer_weights(Facts *facts) {
    if (fact(facts, FACT_LAYER_EMBEDDINGS) == 1 || isnan(fact(facts, FACT_CPU_WEIGHTS)))
        return;
    /* An upper bound: embeddings often have more bits per weight than the rest of the model. */
    double embeddings_mib = fact(facts, FACT_VOCABULARY) * fact(facts, FACT_D_MODEL) *
                            fmax(fact(facts, FACT_BITS_PER_WEIGHT), 16) / 8 * 0x1p-20;
    double cpu_mib = cpu_weights(facts);
    if (embeddings_mib > 0 && fact(facts, FACT_FILE_SIZE) > 0)
        facts_set(facts, FACT_CPU_LAYER_WEIGHTS, fmax(cpu_mib - embeddings_mib, 0), NULL);
    else if (cpu_mib > MOST_EMBEDDINGS_MIB)
        facts_set(facts, FACT_CPU_LAYER_WEIGHTS, cpu_mib - MOST_EMBEDDINGS_MIB, NULL);
}

static void derive_memory_needed(OpenRun *open) {
    Facts *facts = &open->run.facts;
    bool unified = fact(facts, FACT_UNIFIED_MEMORY) == 1;
    if (fact(facts, FACT_MEMORY_NEEDED) >= 0)
        return;
    if (isnan(fact(facts, FACT_CPU_WEIGHTS))) {
        if (fact(facts, FACT_GPU_LAYERS) == 0)
            facts_copy(facts, FACT_MEMORY_NEEDED, &facts->facts[FACT_PLANNED_SIZE]);
        return;
    }
    double needed = cpu_weights(facts) + or_zero(facts, FACT_CPU_KV) + open->cpu_compute;
    if (unified)
        needed += or_zero(facts, FACT_GPU_WEIGHTS) + or_zero(facts, FACT_GPU_KV) + open->gpu_compute;
    facts_set(facts, FACT_MEMORY_NEEDED, needed, NULL);
    static const FactName PARTS[] = {FACT_CPU_WEIGHTS, FACT_CPU_KV, FACT_GPU_WEIGHTS, FACT_GPU_KV};
    for (size_t i = 0; i < (unified ? 4 : 2); i++)
        add_evidence(facts, FACT_MEMORY_NEEDED, &facts->facts[PARTS[i]].log_lines);
}

static void derive_fitting_layers(OpenRun *open) {
    Facts *facts = &open->run.facts;
    double layers = fact(facts, FACT_LAYERS), gpu_weights = or_zero(facts, FACT_GPU_WEIGHTS);
    double weights = cpu_weights(facts) + gpu_weights;
    double placed_kv = or_zero(facts, FACT_CPU_KV) + or_zero(facts, FACT_GPU_KV);
    double kv = placed_kv > 0 ? placed_kv : or_zero(facts, FACT_UNPLACED_KV);
    double compute = open->gpu_compute > 0 ? open->gpu_compute : open->cpu_compute;
    double room = fact(facts, FACT_VRAM_FREE) - DRIVER_MIB - compute;
    if (isnan(room) || !(layers > 1) || weights == 0 || kv == 0)
        return;
    double offloaded = gpu_weights > 0 ? or_zero(facts, FACT_GPU_LAYERS) : 0, fitting;
    bool some_on_cpu = fact(facts, FACT_CPU_KV) > 0 || fact(facts, FACT_CPU_LAYER_WEIGHTS) > 0;
    if (weights + kv <= room || (offloaded == layers && !some_on_cpu))
        fitting = layers;
    else if (fact(facts, FACT_EXPERTS_ON_CPU) == 1 && offloaded > 0) /* they need no room in the GPU */
        fitting = fmin(room / (gpu_weights / offloaded + kv / layers), layers);
    else if (placed_kv == 0)
        fitting = fmin(room / (weights / (layers - 2)), layers - 2); /* two of the "layers" are K and V */
    else if (offloaded > 0 && offloaded < layers)
        fitting = fmin(room / ((gpu_weights + or_zero(facts, FACT_GPU_KV)) / offloaded), layers - 1);
    else
        fitting = room / ((weights + kv) / layers);
    /* The layers that are already on the GPU evidently fit. */
    facts_set(facts, FACT_FITTING_LAYERS, fmax(floor(fitting), offloaded < layers ? offloaded : 0), NULL);
    add_evidence(facts, FACT_FITTING_LAYERS, &facts->facts[FACT_VRAM_FREE].log_lines);
}

/* Finds the GPU whose buffers most exceed the memory that it had. */
static void derive_fullest_device(OpenRun *open) {
    Facts *facts = &open->run.facts;
    if (fact(facts, FACT_UNIFIED_MEMORY) == 1) {
        facts_set(facts, FACT_DEVICE_USED, NAN, NULL);
        return;
    }
    for (const Device *device = open->devices; device < open->devices + open->device_count; device++) {
        double used = device->weights + device->kv + device->compute;
        /* A split buffer is spread over all the GPUs, and an RPC worker is another machine. */
        bool is_one_gpu = !strstr(device->name, "Split") && !text_after(device->name, "RPC") &&
                          !text_after(device->name, "Meta");
        FactName source = device->free > 0 ? FACT_VRAM_FREE : FACT_VRAM_TOTAL;
        double room = device->free > 0 ? device->free : fact(facts, FACT_VRAM_TOTAL);
        if (!(used > room) || (!(device->free > 0) && !is_one_gpu) ||
            used - room <= fact(facts, FACT_DEVICE_USED) - fact(facts, FACT_DEVICE_ROOM))
            continue;
        facts_set(facts, FACT_DEVICE_USED, used, NULL);
        add_evidence(facts, FACT_DEVICE_USED, &facts->facts[FACT_GPU_WEIGHTS].log_lines);
        add_evidence(facts, FACT_DEVICE_USED, &facts->facts[FACT_GPU_KV].log_lines);
        facts_set(facts, FACT_DEVICE_ROOM, room, NULL);
        add_evidence(facts, FACT_DEVICE_ROOM, &facts->facts[source].log_lines);
    }
    /* Without buffers in the log, the engine's own estimate has to do. */
    if (fact(facts, FACT_FIT_FAILED) == 1 && isnan(fact(facts, FACT_DEVICE_USED)) &&
        isnan(fact(facts, FACT_GPU_WEIGHTS)) && fact(facts, FACT_EXPERTS_ON_CPU) != 1 &&
        fact(facts, FACT_PART_ON_CPU) != 1) {
        FactName room = fact(facts, FACT_PLANNED_ROOM) > 0 ? FACT_PLANNED_ROOM : FACT_VRAM_FREE;
        facts_copy(facts, FACT_DEVICE_USED, &facts->facts[FACT_PLANNED_SIZE]);
        facts_copy(facts, FACT_DEVICE_ROOM, &facts->facts[room]);
    }
}

/* Whether the log ends too early to show that the CPU's instructions matter. Ollama's runners for GPUs are
 * built for old CPUs, and it may list only the features of its base library. The builds of mistral.rs for
 * GPUs have no AVX. */
static bool simd_is_undecided(const Facts *facts) {
    if (preset_is(facts->engine, "ollama"))
        return isnan(fact(facts, FACT_CPU_WEIGHTS));
    bool is_mistral_rs = preset_is(facts->engine, "mistral.rs") || preset_is(facts->engine, "spice.ai");
    return is_mistral_rs && isnan(fact(facts, FACT_LAYERS)) && fact(facts, FACT_CPU_ONLY) != 1;
}

static void derive_simd(Facts *facts) {
    if (fact(facts, FACT_AVX_VARIANT) == 1 && fact(facts, FACT_LACKS_AVX) != 0) {
        facts_set(facts, FACT_LACKS_AVX, 0, NULL);
        cJSON_DeleteItemFromObjectCaseSensitive(facts->settings, "cpu_features");
    }
    if (fact(facts, FACT_AVX_VARIANT) == 1)
        facts_set(facts, FACT_LACKS_AVX2, 0, NULL);
    bool uses_cpu = fact(facts, FACT_CPU_WEIGHTS) > 0 || fact(facts, FACT_CPU_ONLY) == 1;
    if (fact(facts, FACT_LACKS_AVX2) == 1 && (!uses_cpu || simd_is_undecided(facts)))
        facts_set(facts, FACT_LACKS_AVX2, NAN, NULL);
    if (fact(facts, FACT_LACKS_AVX) == 1 && simd_is_undecided(facts))
        facts_set(facts, FACT_LACKS_AVX, NAN, NULL);
}

static void derive_layers(Facts *facts) {
    if (isnan(fact(facts, FACT_LAYERS)) && fact(facts, FACT_BLOCKS) > 0 && fact(facts, FACT_CPU_WEIGHTS) >= 0)
        facts_set(facts, FACT_LAYERS, fact(facts, FACT_BLOCKS) + 1, NULL); /* the output counts as a layer */
    /* A build without a GPU back end still reports the layers that it was asked to offload. */
    bool all_on_cpu = fact(facts, FACT_CPU_KV) > 0 && fact(facts, FACT_CPU_WEIGHTS) > 0 &&
                      isnan(fact(facts, FACT_GPU_WEIGHTS));
    if (all_on_cpu || fact(facts, FACT_GPU_LAYERS) >= 0)
        settings_set_number(facts, "n_gpu_layers", all_on_cpu ? 0 : fact(facts, FACT_GPU_LAYERS));
}

/* What a log that lacks the count of offloaded layers still shows about them. */
static void derive_partial_layers(OpenRun *open) {
    Facts *facts = &open->run.facts;
    double blocks = fact(facts, FACT_BLOCKS), gpu_blocks = fact(facts, FACT_GPU_BLOCKS);
    if (open->reported_layers)
        return;
    bool has_gpu = fact(facts, FACT_GPUS) > 0 || fact(facts, FACT_GPU_NAMED) == 1;
    if (has_gpu && fact(facts, FACT_LAYER_KV_ON_CPU) == 1 && isnan(fact(facts, FACT_PART_ON_CPU)))
        facts_copy(facts, FACT_PART_ON_CPU, &facts->facts[FACT_LAYER_KV_ON_CPU]);
    /* The CPU's layers are listed first, so a list that ends among them does not show that there are no
     * others. */
    if (open->layers_on_cpu > 0 && open->layers_on_gpu == 0 && open->layers_on_cpu < blocks) {
        if (fact(facts, FACT_GPUS) > 0)
            facts_copy(facts, FACT_PART_ON_CPU,
                       &(Fact){1, facts->facts[FACT_GPU_LAYERS].log_lines, NULL, NULL});
        facts_set(facts, FACT_GPU_LAYERS, NAN, NULL);
        facts_set(facts, FACT_LAYERS, NAN, NULL);
    } else if (isnan(fact(facts, FACT_GPU_LAYERS)) && gpu_blocks < blocks) {
        facts_copy(facts, FACT_GPU_LAYERS, &facts->facts[FACT_GPU_BLOCKS]);
        facts_set(facts, FACT_LAYERS, blocks + 1, NULL);
    } else if (isnan(fact(facts, FACT_GPU_LAYERS)) && gpu_blocks > 0 && preset_is(facts->engine, "ollama") &&
               fact(facts, FACT_PLANNED_SIZE) > fact(facts, FACT_PLANNED_ROOM)) {
        facts_copy(facts, FACT_PART_ON_CPU,
                   &(Fact){1, facts->facts[FACT_PLANNED_SIZE].log_lines,
                           "by its own estimate, only a part of the model fits in the GPU", NULL});
    }
}

/* Finds a process that has nothing but the CPU, by the lines that it would otherwise have printed. Every
 * engine has loaded its back ends by the time that it lists the CPU's features. */
static void derive_cpu_only(OpenRun *open) {
    Facts *facts = &open->run.facts;
    if (!isnan(fact(facts, FACT_CPU_ONLY)) || fact(facts, FACT_GPU_BACK_END) == 1 || open->gpu_compute > 0)
        return;
    /* Only a build for a GPU says that it offloaded no layer. */
    if (fact(facts, FACT_NONE_OFFLOADED) == 1)
        return;
    bool listed_features = !isnan(fact(facts, FACT_LACKS_AVX));
    /* The count of offloaded layers would stand between the model's size and its buffers. */
    bool no_count_before_buffers =
        fact(facts, FACT_FILE_SIZE) > 0 && !open->reported_layers && isnan(fact(facts, FACT_GPU_WEIGHTS));
    bool no_count_before_cache =
        listed_features && fact(facts, FACT_UNPLACED_KV) > 0 && isnan(fact(facts, FACT_GPU_LAYERS));
    FactName evidence = FACT_COUNT;
    /* A GPU's compute buffer is listed before the host's. */
    if ((fact(facts, FACT_GRAPH_SPLITS) == 1 || open->cpu_compute > 0) && fact(facts, FACT_CPU_KV) > 0)
        evidence = FACT_CPU_KV;
    else if (fact(facts, FACT_GRAPH_SPLITS) == 1 && open->cpu_compute > 0)
        evidence = FACT_GRAPH_SPLITS;
    else if (fact(facts, FACT_CPU_WEIGHTS) > 0 && isnan(fact(facts, FACT_GPU_BLOCKS)) &&
             (no_count_before_buffers || no_count_before_cache))
        evidence = FACT_CPU_WEIGHTS;
    else if (listed_features && fact(facts, FACT_AVX_VARIANT) >= 0 && isnan(fact(facts, FACT_GPU_WEIGHTS)))
        evidence = FACT_AVX_VARIANT;
    if (evidence != FACT_COUNT)
        facts_copy(facts, FACT_CPU_ONLY, &(Fact){1, facts->facts[evidence].log_lines, NULL, NULL});
}

/* Nothing but an override, by the user or by llama.cpp's own fitting, leaves so much of a mixture on the CPU
 * while all its layers count as offloaded. */
static void derive_experts_on_cpu(Facts *facts) {
    double on_cpu = fact(facts, FACT_CPU_LAYER_WEIGHTS);
    bool all_offloaded = fact(facts, FACT_GPU_LAYERS) >= fact(facts, FACT_LAYERS);
    bool of_mixture = fact(facts, FACT_EXPERTS) > 1 && on_cpu > fact(facts, FACT_GPU_WEIGHTS) / 10;
    if (all_offloaded && isnan(fact(facts, FACT_EXPERTS_ON_CPU)) && (of_mixture || on_cpu > LARGEST_GPU_MIB))
        facts_set(facts, FACT_EXPERTS_ON_CPU, 1, NULL);
}

static void derive_run(OpenRun *open) {
    Facts *facts = &open->run.facts;
    if (fact(facts, FACT_MEMORY) == 0)
        facts_set(facts, FACT_MEMORY, NAN, NULL);
    if (open->run.request_count < 2)
        facts_set(facts, FACT_TIMED_REQUEST, NAN, NULL);
    if (fact(facts, FACT_ALLOCATION_FAILED) == 1 && fact(facts, FACT_FITS_BY_TRIAL) != 1 &&
        fact(facts, FACT_OUT_OF_MEMORY) != 1)
        facts_copy(facts, FACT_OUT_OF_MEMORY, &facts->facts[FACT_ALLOCATION_FAILED]);
    /* Among many unrelated prompts, one may happen to be a little longer than the one before. */
    if (2 * fact(facts, FACT_RESTARTED_PROMPTS) < open->follow_ups)
        facts_set(facts, FACT_RESTARTED_PROMPTS, NAN, NULL);
    derive_fullest_device(open);
    /* The memory that nvidia-smi shows as used is mostly the engine's own, so the whole of a lone GPU counts
     * as free. */
    if (isnan(fact(facts, FACT_VRAM_FREE)) && !(fact(facts, FACT_GPUS) > 1) && open->device_count < 2)
        facts_copy(facts, FACT_VRAM_FREE, &facts->facts[FACT_VRAM_TOTAL]);
    /* The pieces that several GPUs account for are no visits to the CPU. */
    if (fact(facts, FACT_GRAPH_SPLITS) > SPLITS_OF_ONE_GPU &&
        fact(facts, FACT_GRAPH_SPLITS) < MOST_SPLITS_PER_GPU * (double)open->device_count)
        facts_set(facts, FACT_GRAPH_SPLITS, SPLITS_OF_ONE_GPU, NULL);
    derive_partial_layers(open);
    derive_cpu_only(open);
    derive_layers(facts);
    derive_simd(facts);
    derive_layer_weights(facts);
    derive_experts_on_cpu(facts);
    derive_memory_needed(open);
    derive_fitting_layers(open);
}

void derive_facts(OpenRun *runs, size_t count) {
    attribute_gpus(runs, count);
    for (size_t i = 0; i < count; i++)
        derive_run(&runs[i]);
}
