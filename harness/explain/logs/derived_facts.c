#include "harness/explain/logs/derived_facts.h"

#include <math.h>

/* The memory that a GPU's driver and libraries take, in addition to the buffers that are logged. */
#define DRIVER_MIB 512
/* No known model has embeddings larger than this. */
#define MOST_EMBEDDINGS_MIB 8192

static double or_zero(const LogParser *parser, FactName name) {
    return fmax(fact(&parser->facts, name), 0);
}

static void add_evidence(Facts *facts, FactName name, const Strings *log_lines) {
    strings_add_all(&facts->facts[name].log_lines, log_lines);
}

/* The logged size can be too large: a memory-mapped buffer spans all of the file between its tensors, and
 * repacked weights are listed twice. So the size is capped at the part of the file that is not on a GPU. */
static double cpu_weights(const LogParser *parser) {
    double listed = or_zero(parser, FACT_CPU_WEIGHTS);
    double rest = fmax(parser->file_size - or_zero(parser, FACT_GPU_WEIGHTS), 0);
    return parser->file_size > 0 ? fmin(listed, rest) : listed;
}

/* The embeddings always stay on the CPU, so only the weights beyond their size can belong to layers. */
static void derive_layer_weights(LogParser *parser) {
    Facts *facts = &parser->facts;
    if (parser->layer_embeddings || isnan(fact(facts, FACT_CPU_WEIGHTS)))
        return;
    /* An upper bound: embeddings often have more bits per weight than the rest of the model. */
    double embeddings_mib =
        parser->vocabulary * parser->d_model * fmax(parser->bits_per_weight, 16) / 8 * 0x1p-20;
    double cpu_mib = cpu_weights(parser);
    if (embeddings_mib > 0 && parser->file_size > 0)
        facts_set(facts, FACT_CPU_LAYER_WEIGHTS, fmax(cpu_mib - embeddings_mib, 0), NULL);
    else if (cpu_mib > MOST_EMBEDDINGS_MIB)
        facts_set(facts, FACT_CPU_LAYER_WEIGHTS, cpu_mib - MOST_EMBEDDINGS_MIB, NULL);
}

static void derive_memory_needed(LogParser *parser) {
    Facts *facts = &parser->facts;
    if (!(fact(facts, FACT_CPU_WEIGHTS) >= 0) || fact(facts, FACT_MEMORY_NEEDED) >= 0)
        return;
    double needed = cpu_weights(parser) + or_zero(parser, FACT_CPU_KV) + parser->load.cpu_compute;
    if (parser->unified_memory)
        needed += or_zero(parser, FACT_GPU_WEIGHTS) + or_zero(parser, FACT_GPU_KV) + parser->load.gpu_compute;
    facts_set(facts, FACT_MEMORY_NEEDED, needed, NULL);
    static const FactName PARTS[] = {FACT_CPU_WEIGHTS, FACT_CPU_KV, FACT_GPU_WEIGHTS, FACT_GPU_KV};
    for (size_t i = 0; i < (parser->unified_memory ? 4 : 2); i++)
        add_evidence(facts, FACT_MEMORY_NEEDED, &facts->facts[PARTS[i]].log_lines);
}

static void derive_fitting_layers(LogParser *parser) {
    Facts *facts = &parser->facts;
    const ModelLoad *load = &parser->load;
    double layers = fact(facts, FACT_LAYERS), gpu_weights = or_zero(parser, FACT_GPU_WEIGHTS);
    double weights = cpu_weights(parser) + gpu_weights;
    double placed_kv = or_zero(parser, FACT_CPU_KV) + or_zero(parser, FACT_GPU_KV);
    double kv = placed_kv > 0 ? placed_kv : load->unplaced_kv;
    double compute = load->gpu_compute > 0 ? load->gpu_compute : load->cpu_compute;
    double room = fact(facts, FACT_VRAM_FREE) - DRIVER_MIB - compute;
    if (isnan(room) || !(layers > 1) || weights == 0 || kv == 0)
        return;
    double offloaded = gpu_weights > 0 ? or_zero(parser, FACT_GPU_LAYERS) : 0, fitting;
    bool some_on_cpu = fact(facts, FACT_CPU_KV) > 0 || fact(facts, FACT_CPU_LAYER_WEIGHTS) > 0;
    if (weights + kv <= room || (offloaded == layers && !some_on_cpu))
        fitting = layers;
    else if (placed_kv == 0)
        fitting = fmin(room / (weights / (layers - 2)), layers - 2); /* two of the "layers" are K and V */
    else if (offloaded > 0 && offloaded < layers)
        fitting = fmin(room / ((gpu_weights + or_zero(parser, FACT_GPU_KV)) / offloaded), layers - 1);
    else
        fitting = room / ((weights + kv) / layers);
    /* The layers that are already on the GPU evidently fit. */
    facts_set(facts, FACT_FITTING_LAYERS, fmax(floor(fitting), offloaded < layers ? offloaded : 0), NULL);
    add_evidence(facts, FACT_FITTING_LAYERS, &facts->facts[FACT_VRAM_FREE].log_lines);
}

/* Whether the log ends too early to show that a lack of AVX matters. Ollama may list only the features of its
 * base library, and load a faster variant later. mistral.rs uses any GPU that it has found, unless a later
 * line says otherwise. */
static bool simd_is_undecided(const Facts *facts) {
    if (preset_is(facts->engine, "ollama"))
        return isnan(fact(facts, FACT_CPU_WEIGHTS));
    return preset_is(facts->engine, "mistral.rs") && fact(facts, FACT_GPUS) > 0 &&
           isnan(fact(facts, FACT_LAYERS));
}

static void derive_simd(LogParser *parser) {
    Facts *facts = &parser->facts;
    if (parser->avx_variant && fact(facts, FACT_LACKS_AVX) != 0) {
        facts_set(facts, FACT_LACKS_AVX, 0, NULL);
        cJSON_DeleteItemFromObjectCaseSensitive(facts->settings, "cpu_features");
    } else if (fact(facts, FACT_LACKS_AVX) == 1 && simd_is_undecided(facts))
        parser_forget(parser, FACT_LACKS_AVX);
}

void derive_facts(LogParser *parser) {
    Facts *facts = &parser->facts;
    if (fact(facts, FACT_MEMORY) == 0)
        parser_forget(parser, FACT_MEMORY);
    /* The memory that nvidia-smi shows as used is mostly the engine's own, so the whole total counts as free.
     */
    if (isnan(fact(facts, FACT_VRAM_FREE)) && parser->vram_total.value > 0) {
        facts_set(facts, FACT_VRAM_FREE, parser->vram_total.value, NULL);
        add_evidence(facts, FACT_VRAM_FREE, &parser->vram_total.log_lines);
    }
    if (isnan(fact(facts, FACT_LAYERS)) && parser->layers > 0 && fact(facts, FACT_CPU_WEIGHTS) >= 0)
        facts_set(facts, FACT_LAYERS, parser->layers + 1, NULL); /* the output counts as a layer */
    /* A build without a GPU back end still reports the layers that it was asked to offload. */
    bool all_on_cpu = fact(facts, FACT_CPU_KV) > 0 && fact(facts, FACT_CPU_WEIGHTS) > 0 &&
                      isnan(fact(facts, FACT_GPU_WEIGHTS));
    if (all_on_cpu || fact(facts, FACT_GPU_LAYERS) >= 0)
        parser_set_number(parser, "n_gpu_layers", all_on_cpu ? 0 : fact(facts, FACT_GPU_LAYERS));
    /* Ollama's warnings that no GPU is usable mean nothing: it tries every back end, and passes a number of
     * GPU layers even to its CPU runner. */
    if (preset_is(facts->engine, "ollama"))
        parser_forget(parser, FACT_GPU_UNUSABLE);
    derive_simd(parser);
    derive_layer_weights(parser);
    derive_memory_needed(parser);
    derive_fitting_layers(parser);
}
