/* Opens an engine from its options, and feeds tokens to its back end. */
#include "engine/runner/engine.h"

#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "common/util/text.h"
#include "common/util/version.h"
#include "engine/cpu/cpu.h"
#include "engine/cuda/cuda.h"
#include "engine/rpc/split.h"

static const BackendKind *const BACKENDS[] = {&CPU_BACKEND, &CUDA_BACKEND};

/* Larger batches do not read a prompt faster, but need more memory for activations. */
enum { DEFAULT_BATCH = 512 };
/* A GPU dequantises its weights once for each batch, which only a large batch repays. */
enum { DEFAULT_GPU_BATCH = 1024 };
/* The KV cache uses memory only as it fills, but the operating system may refuse to reserve a much larger
 * one. */
enum { LONGEST_DEFAULT_CONTEXT = 32768 };

/* How many conversations the prefix cache keeps by default. */
enum { DEFAULT_CACHE_SLOTS = 8 };

#define DEFAULT_RPC_TIMEOUT_S 120.0

const Option ENGINE_OPTIONS[] = {
    {"model", "M", OPTION_TEXT, offsetof(EngineOptions, model), MODEL_HELP, 0, 0},
    {"backend", "cpu|cuda", OPTION_TEXT, offsetof(EngineOptions, backend), "where the work is done (cpu)", 0,
     0},
    {"gpu_layers", "N", OPTION_TEXT, offsetof(EngineOptions, gpu_layers),
     "with cuda, how many of the last layers go to the GPU (all)", 0, 0},
    {"isa", "auto|portable|avx2|avx512|neon", OPTION_CHOICE, offsetof(EngineOptions, isa),
     "the instruction set (default: the best here)", 0, 0},
    {"kv_type", "f16|q8_0|f32", OPTION_CHOICE, offsetof(EngineOptions, kv_type),
     "the type of the KV cache (f16)", 0, 0},
    {"threads", "N", OPTION_INTEGER, offsetof(EngineOptions, threads),
     "default: the affinity mask, capped by the CPU quota", 1, 1024},
    {"context", "N", OPTION_INTEGER, offsetof(EngineOptions, context),
     "tokens in the KV cache (default: the model's, up to 32768)", 1, 1 << 24},
    {"batch", "N", OPTION_INTEGER, offsetof(EngineOptions, batch),
     "prompt tokens in one pass (512; 1024 with cuda)", 1, 1 << 16},
    {0},
};

const Option SPLIT_OPTIONS[] = {
    {"rpc", "HOST:PORT", OPTION_TEXT, offsetof(EngineOptions, rpc),
     "use the layers of these 'rpc' workers, joined by +", 0, 0},
    {"workers", "N", OPTION_INTEGER, offsetof(EngineOptions, workers),
     "start this many 'rpc' workers here, to share the layers", 1, 64},
    {"rpc_timeout", "TIME", OPTION_SECONDS, offsetof(EngineOptions, rpc_timeout_s),
     "how long a worker may take for one batch (120s)", 1e-3, 1e6},
    {0},
};

const Option CACHE_OPTIONS[] = {
    {"cache", "on|off", OPTION_CHOICE, offsetof(EngineOptions, cache),
     "the prefix cache, which saves reading a prompt's start again (on)", 0, 0},
    {0},
};

const Option SPECULATION_OPTIONS[] = {
    {"speculation", "on|off|asked", OPTION_CHOICE, offsetof(EngineOptions, speculation),
     "draft tokens from the context's own n-grams (asked: if a request says so)", 0, 0},
    {0},
};

static const char *const SPECULATION_NAMES[] = {
    [SPECULATION_IF_ASKED] = "asked", [SPECULATION_ON] = "on", [SPECULATION_OFF] = "off"};

static const char *backend_name(size_t row) {
    return BACKENDS[row]->name;
}

static const BackendKind *find_backend(const char *name, Error *err) {
    size_t row = 0;
    return choice_find("backend", name, backend_name, COUNT_OF(BACKENDS), &row, err) ? BACKENDS[row] : NULL;
}

static bool read_gpu_layers(const EngineOptions *options, const BackendKind *kind, BackendConfig *config,
                            Error *err) {
    if (!options->gpu_layers)
        return true;
    int64_t count = INT64_MAX;
    if (!text_same_name(options->gpu_layers, "all") &&
        !(text_to_integer(options->gpu_layers, &count) && count >= 0))
        return FAIL(err, "--gpu-layers: expected a count or 'all', not '%.100s'", options->gpu_layers);
    size_t held = config->layers.end - MIN(config->layers.first, config->layers.end);
    config->cpu_layers = held - MIN((size_t)count, held);
    if (kind != &CUDA_BACKEND)
        return FAIL(err, "--gpu-layers needs --backend cuda");
    if (options->rpc || options->workers)
        return FAIL(err, "give --gpu-layers to each 'rpc' worker, and not to its client");
    return true;
}

/* Spare slots are free only on the CPU. A GPU allocates them in full, and the user's own rpc workers may have
 * only one. */
static size_t default_slots(const Engine *engine, const EngineOptions *options, const BackendKind *kind) {
    return text_equal(engine->cache, "on") && kind == &CPU_BACKEND && !options->rpc ? DEFAULT_CACHE_SLOTS : 1;
}

bool engine_open(Engine *engine, const EngineOptions *options, const Progress *progress, Error *err) {
    *engine = (Engine){0};
    if (options->cache)
        engine->cache = text_same_name(options->cache, "on") ? "on" : "off";
    size_t speculation = 0;
    if (!choice_in_list("speculation", options->speculation, SPECULATION_NAMES, COUNT_OF(SPECULATION_NAMES),
                        &speculation, err))
        return false;
    engine->speculation = (Speculation)speculation;
    const BackendKind *kind = find_backend(options->backend, err);
    if (!kind || !model_resolve(&engine->source, options->model, progress, err) ||
        !model_file_open(&engine->file, engine->source.path, err) ||
        !tokenizer_init(&engine->tokenizer, &engine->file.vocab, err))
        return false;
    host_trim_memory();
    const ModelShape *shape = &engine->file.shape;
    if ((size_t)options->context > shape->n_ctx_train)
        return FAIL(err, "a context of %zu tokens is past the model's %zu", (size_t)options->context,
                    shape->n_ctx_train);
    BackendConfig config = {
        .layers = options->layers.end
                      ? (LayerRange){options->layers.first, MIN(options->layers.end, shape->n_layers)}
                      : (LayerRange){0, shape->n_layers},
        .context =
            options->context ? (size_t)options->context : MIN(shape->n_ctx_train, LONGEST_DEFAULT_CONTEXT),
        .sequences = options->slots ? (size_t)options->slots : default_slots(engine, options, kind),
        .batch = options->batch ? (size_t)options->batch : DEFAULT_BATCH,
        .threads = options->threads ? (size_t)options->threads : host_usable_threads(),
        .isa = options->isa,
        .kv_type = options->kv_type,
    };
    /* A GPU's KV cache is allocated in full, so the default context is divided among the slots. */
    if (kind == &CUDA_BACKEND && !options->context)
        config.context = MIN(config.context, MAX(LONGEST_DEFAULT_CONTEXT / config.sequences, 4096));
    if (kind == &CUDA_BACKEND && !options->batch && !options->rpc)
        config.batch = DEFAULT_GPU_BATCH;
    if (!read_gpu_layers(options, kind, &config, err))
        return false;
    engine->sequence_count = config.sequences;
    engine->sequences = xcalloc(config.sequences, sizeof *engine->sequences);
    for (size_t i = 0; i < config.sequences; i++) {
        engine->sequences[i].history = xcalloc(config.context, sizeof(int32_t));
        sampler_init(&engine->sequences[i].sampler, shape->n_vocab);
    }
    engine->checkpoints = xcalloc(config.sequences, sizeof *engine->checkpoints);
    engine->items = xcalloc(config.batch, sizeof *engine->items);
    engine->logits = xcalloc((config.sequences + MOST_DRAFTED) * shape->n_vocab, sizeof *engine->logits);
    engine->raw_logits = xcalloc(shape->n_vocab, sizeof *engine->raw_logits);
    engine->embeddings = xcalloc(config.batch * shape->d_model, sizeof *engine->embeddings);
    if (!options->rpc && !options->workers)
        return backend_open(&engine->backend, kind, &engine->file, &config, err);
    SplitPlan plan = {kind, engine->source.path, options->rpc, (size_t)options->workers,
                      options->rpc_timeout_s > 0 ? options->rpc_timeout_s : DEFAULT_RPC_TIMEOUT_S};
    return split_open(&engine->backend, &plan, &engine->file, &config, err);
}

static bool run_batch(Engine *engine, Batch batch, Error *err) {
    batch.items = engine->items;
    batch.layers = engine->backend.config.layers;
    batch.checkpoints = engine->checkpoints;
    if (!backend_forward(&engine->backend, &batch, err))
        return false;
    for (const BatchItem *item = batch.items; item < batch.items + batch.count; item++) {
        SequenceState *sequence = &engine->sequences[item->sequence];
        sequence->history[sequence->position++] = item->token;
    }
    return true;
}

bool engine_run(Engine *engine, size_t count, float *logits, Error *err) {
    return run_batch(engine, (Batch){.count = count, .logits = logits}, err);
}

bool engine_embed(Engine *engine, size_t count, Error *err) {
    return run_batch(engine, (Batch){.count = count, .embeddings = engine->embeddings}, err);
}

bool engine_feed(Engine *engine, size_t sequence, const int32_t *ids, size_t count, size_t wanted,
                 float *logits, Error *err) {
    for (size_t done = 0, size; done < count; done += size) {
        size_t position = engine->sequences[sequence].position, wanting = 0;
        size = MIN(count - done, engine->backend.config.batch);
        for (size_t i = 0; i < size; i++) {
            bool wants = count - (done + i) <= wanted;
            engine->items[i] =
                (BatchItem){ids[done + i], (uint32_t)(position + i), (uint32_t)sequence, wants};
            if (wants)
                wanting++;
        }
        if (!engine_run(engine, size, logits, err))
            return false;
        if (wanting)
            logits += wanting * engine->file.shape.n_vocab;
    }
    return true;
}

cJSON *engine_settings(const Engine *engine) {
    const Backend *backend = &engine->backend;
    cJSON *settings = cJSON_CreateObject();
    json_add_text(settings, "backend", backend->kind->name);
    backend->kind->describe(backend->state, settings);
    json_add_size(settings, "context", backend->config.context);
    json_add_size(settings, "batch", backend->config.batch);
    if (engine->sequence_count > 1)
        json_add_size(settings, "slots", engine->sequence_count);
    if (engine->cache)
        json_add_text(settings, "cache", engine->cache);
    if (engine->speculation != SPECULATION_IF_ASKED)
        json_add_text(settings, "speculation", SPECULATION_NAMES[engine->speculation]);
    json_add_text(settings, "build_type", BUILD_TYPE);
    return settings;
}

cJSON *engine_description(const Engine *engine) {
    cJSON *description = cJSON_CreateObject();
    json_add_text(description, "engine", "tokpace-engine");
    json_add_text(description, "version", BUILD_VERSION);
    cJSON_AddItemToObject(description, "settings", engine_settings(engine));
    cJSON *source = cJSON_AddObjectToObject(description, "source");
    if (*BUILD_COMMIT) {
        json_add_text(source, "commit", BUILD_COMMIT);
        json_add_text(source, "parents", BUILD_PARENTS);
        cJSON_AddBoolToObject(source, "dirty", BUILD_DIRTY);
    }
    return description;
}

void engine_close(Engine *engine) {
    backend_close(&engine->backend);
    for (size_t i = 0; i < engine->sequence_count; i++) {
        sampler_release(&engine->sequences[i].sampler);
        free(engine->sequences[i].history);
    }
    token_table_release(&engine->token_table);
    tokenizer_release(&engine->tokenizer);
    model_file_release(&engine->file);
    resolved_model_release(&engine->source);
    free(engine->items);
    free(engine->sequences);
    free(engine->checkpoints);
    free(engine->logits);
    free(engine->raw_logits);
    free(engine->embeddings);
    *engine = (Engine){0};
}
