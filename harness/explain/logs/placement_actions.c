/* The actions for the lines that say where a model's layers and buffers went. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/actions.h"

/* The most bytes that a device's name and the spaces around it take. */
enum { LONGEST_LEAD = 256 };

static void mark_placed(LogParser *parser) {
    OpenRun *open = parser_run(parser);
    open->loaded = open->run.shows_load = true;
}

/* The word is the number of layers to offload. A word that is no count, such as -1, lets the engine choose.
 * Where -1 asks for every layer, the pattern names a fact to set for it. */
static void on_asked_layers(LogParser *parser, LogMatch *match) {
    static LogPattern whole_count = {.regex = "{count}$"};
    LogMatch asked;
    if (log_pattern_match(&whole_count, match->word, match->word + strlen(match->word), &asked) &&
        asked.values[0] < 1e9)
        parser_set(parser, match, FACT_ASKED_GPU_LAYERS, asked.values[0]);
    else
        parser_forget(parser, FACT_ASKED_GPU_LAYERS);
    if (match->pattern->fact != FACT_COUNT && text_equal(match->word, "-1"))
        parser_set(parser, match, match->pattern->fact, 1);
}

static void set_layers(LogParser *parser, const LogMatch *match, double on_gpu, double all) {
    parser_set(parser, match, FACT_GPU_LAYERS, on_gpu);
    parser_set(parser, match, FACT_LAYERS, all);
    parser_set(parser, match, FACT_NONE_OFFLOADED, on_gpu == 0);
}

static void on_offloaded(LogParser *parser, LogMatch *match) {
    if (match->values[0] > match->values[1])
        return;
    if (parser_run(parser)->reported_layers || parser_fact(parser, FACT_GRAPH_SPLITS) > 0)
        parser_begin_load(parser);
    parser_run(parser)->reported_layers = true;
    mark_placed(parser);
    set_layers(parser, match, match->values[0], match->values[1]);
}

/* This is only the plan of Ollama's scheduler, and the runner's later lines replace it. If the request asked
 * for more layers than the plan has, Ollama follows the request. */
static void on_plan(LogParser *parser, LogMatch *match) {
    on_asked_layers(parser, match);
    double all = match->values[0], planned = match->values[1],
           asked = parser_fact(parser, FACT_ASKED_GPU_LAYERS);
    parser_run(parser)->run.shows_load = true;
    parser_set(parser, match, FACT_LAYERS, all);
    if (planned == 0 || !(asked > planned))
        set_layers(parser, match, planned, all);
    if (isnan(asked) && planned < all && parser_fact(parser, FACT_CPU_ONLY) != 1)
        parser_set(parser, match, FACT_FITTING_LAYERS, planned);
}

static void forget_context(LogParser *parser) {
    OpenRun *open = parser_run(parser);
    parser_forget(parser, FACT_CPU_KV);
    parser_forget(parser, FACT_GPU_KV);
    open->cpu_compute = open->gpu_compute = 0;
    for (size_t i = 0; i < open->device_count; i++)
        open->devices[i].kv = open->devices[i].compute = 0;
}

/* If the pattern has no word, the line is "FUNCTION: DEVICE model buffer size = ...", and the match starts
 * after the device. Returns whether the match's word now names the device. */
static bool find_device(LogParser *parser, LogMatch *match) {
    static LogPattern line_start = {.regex = "(?s).*:\\s+(?<word>[A-Z]\\S{0,62}) $"};
    if (!*match->word) {
        const char *earliest = match->start - MIN(match->start - parser->text, LONGEST_LEAD);
        LogMatch device;
        if (!log_pattern_match(&line_start, earliest, match->start, &device))
            return false;
        match->start = device.word_start;
        memcpy(match->word, device.word, sizeof match->word);
    } else if (match->start > parser->text && match->start[-1] == '"') {
        match->start--; /* the evidence gets the opening quotation mark too */
    }
    return true;
}

/* Returns the GPU that the buffer is on, or NULL. */
static Device *place_buffer(LogParser *parser, const LogMatch *match) {
    mark_placed(parser);
    parser_run(parser)->only_wrapper_placed = match->pattern->format->wraps != NULL;
    if (text_after(match->word, "Metal") || text_after(match->word, "MTL"))
        parser_set(parser, match, FACT_UNIFIED_MEMORY, 1);
    return device_is_host(match->word) ? NULL : device_named(parser_run(parser), match->word);
}

/* An engine logs its weights, then its KV cache, then its compute buffers. A step back in that order means
 * that it has started again, and that the line which said so is missing. */
static void on_weights(LogParser *parser, LogMatch *match) {
    if (!find_device(parser, match))
        return;
    if (parser_fact(parser, FACT_CPU_KV) >= 0 || parser_fact(parser, FACT_GPU_KV) >= 0)
        parser_begin_load(parser);
    Device *gpu = place_buffer(parser, match);
    if (gpu)
        gpu->weights += match->values[0];
    parser_add(parser, parser_facts(parser), match,
               device_is_host(match->word) ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, match->values[0]);
}

static void on_kv(LogParser *parser, LogMatch *match) {
    if (!find_device(parser, match))
        return;
    if (parser_run(parser)->cpu_compute + parser_run(parser)->gpu_compute > 0)
        forget_context(parser);
    Device *gpu = place_buffer(parser, match);
    if (gpu)
        gpu->kv += match->values[0];
    parser_add(parser, parser_facts(parser), match, device_is_host(match->word) ? FACT_CPU_KV : FACT_GPU_KV,
               match->values[0]);
}

/* A compute buffer is logged again whenever it is reserved again, so the sizes are not added up. */
static void on_compute(LogParser *parser, LogMatch *match) {
    if (!find_device(parser, match))
        return;
    OpenRun *open = parser_run(parser);
    Device *gpu = place_buffer(parser, match);
    if (gpu) {
        open->gpu_compute += fmax(match->values[0] - gpu->compute, 0);
        gpu->compute = fmax(gpu->compute, match->values[0]);
    } else {
        open->cpu_compute = fmax(open->cpu_compute, match->values[0]);
    }
}

/* The line gives the size of the buffer that the pattern's fact names, and no device. */
static void on_buffer(LogParser *parser, LogMatch *match) {
    if (match->pattern->fact == FACT_COUNT)
        return;
    mark_placed(parser);
    parser_set(parser, match, match->pattern->fact, match->values[0]);
}

/* With no layers on the GPU, this memory is only scratch space. A second such line adds the KV cache, which
 * is counted already. */
static void on_vram_used(LogParser *parser, LogMatch *match) {
    if (parser_fact(parser, FACT_GPU_LAYERS) > 0 && !(parser_fact(parser, FACT_GPU_WEIGHTS) > 0))
        parser_set(parser, match, FACT_GPU_WEIGHTS, match->values[0]);
}

/* Each worker prints this line for its own part of the model, so the sizes are not added up. */
static void on_worker_weights(LogParser *parser, LogMatch *match) {
    bool cpu = parser_fact(parser, FACT_GPU_LAYERS) == 0;
    mark_placed(parser);
    if (match->values[0] > 0)
        parser_set(parser, match, cpu ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, match->values[0]);
}

static void on_offloaded_gib(LogParser *parser, LogMatch *match) {
    on_setting(parser, match);
    parser_set(parser, match, FACT_CPU_LAYER_WEIGHTS, match->values[0] * 1024);
}

/* The total number of layers is also summed from these lines. Otherwise a list that was cut short would look
 * as if the remaining layers were on the CPU. */
static void add_layers(LogParser *parser, LogMatch *match, double count) {
    bool gpu = !device_is_host(match->word);
    if (count < 1)
        return;
    if (match->values[0] == 0 && parser_run(parser)->layers_on_cpu + parser_run(parser)->layers_on_gpu > 0)
        parser_begin_load(parser);
    OpenRun *open = parser_run(parser);
    if (open->reported_layers)
        return;
    double *placed = gpu ? &open->layers_on_gpu : &open->layers_on_cpu;
    /* There may be a line for each layer. The first for the GPU and the first for the CPU are enough. */
    const char *line = *placed == 0 || count > 1 ? parser_evidence(parser, match) : NULL;
    if (open->layers_on_cpu + open->layers_on_gpu == 0)
        parser_forget(parser, FACT_GPU_LAYERS);
    *placed += count;
    open->run.shows_load = true;
    facts_add(&open->run.facts, FACT_GPU_LAYERS, gpu ? count : 0, line);
    facts_set(&open->run.facts, FACT_LAYERS, open->layers_on_cpu + open->layers_on_gpu, NULL);
    if (gpu && !text_after(match->word, "RPC"))
        on_gpu(parser, match);
}

static void on_layer(LogParser *parser, LogMatch *match) {
    add_layers(parser, match, 1);
}

static void on_layer_range(LogParser *parser, LogMatch *match) {
    static LogPattern memory_gib = {.regex = " \\({count} GB\\)"};
    add_layers(parser, match, match->values[1] - match->values[0] + 1);
    mark_placed(parser);
    LogMatch memory;
    if (device_is_host(match->word) &&
        log_pattern_match(&memory_gib, match->end, parser->text_end, &memory) && memory.values[0] < 1e6)
        parser_set(parser, match, FACT_MEMORY, memory.values[0] * 1024);
}

/* The numbers are the layers on the GPU and those on the CPU. */
static void on_layer_split(LogParser *parser, LogMatch *match) {
    mark_placed(parser);
    set_layers(parser, match, match->values[0], match->values[0] + match->values[1]);
    if (match->values[0] > 0)
        on_gpu(parser, match);
}

/* The numbers are the memory that a model takes, and how much of that is the GPU's. */
static void on_size_and_vram(LogParser *parser, LogMatch *match) {
    if (match->values[1] == 0)
        parser_set(parser, match, FACT_CPU_ONLY, 1);
    else if (match->values[1] < match->values[0])
        parser_set(parser, match, FACT_PART_ON_CPU, 1);
}

/* Before Ollama starts a runner of llama.cpp, it lists its estimates as if they were buffers. The runner's
 * own lines replace them. */
static void on_inner_runner(LogParser *parser, LogMatch *match) {
    (void)match;
    OpenRun *open = parser_run(parser);
    if (open->only_wrapper_placed && !open->counted_as_load && !open->reported_layers) {
        forget_context(parser);
        parser_forget(parser, FACT_CPU_WEIGHTS);
        parser_forget(parser, FACT_GPU_WEIGHTS);
        for (size_t i = 0; i < open->device_count; i++)
            open->devices[i].weights = 0;
        open->loaded = open->only_wrapper_placed = false;
    } else if (open->loaded) {
        parser_begin_load(parser);
    }
}

static void on_draft_model(LogParser *parser, LogMatch *match) {
    (void)match;
    parser_run(parser)->in_draft = true;
}

const NamedAction PLACEMENT_ACTIONS[] = {
    {"asked-layers", on_asked_layers},
    {"offloaded", on_offloaded},
    {"plan", on_plan},
    {"weights", on_weights},
    {"kv", on_kv},
    {"compute", on_compute},
    {"buffer", on_buffer},
    {"vram-used", on_vram_used},
    {"worker-weights", on_worker_weights},
    {"offloaded-gib", on_offloaded_gib},
    {"layer", on_layer},
    {"layer-range", on_layer_range},
    {"layer-split", on_layer_split},
    {"size-and-vram", on_size_and_vram},
    {"inner-runner", on_inner_runner},
    {"draft-model", on_draft_model},
    {0},
};
