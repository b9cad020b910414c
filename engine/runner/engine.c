#include "engine/runner/engine.h"

#include "common/base/alloc.h"
#include "common/base/host.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "engine/cpu/cpu.h"

static const BackendKind *const BACKENDS[] = {&CPU_BACKEND};

/* Prompt speed levels off here, while activations keep growing. */
enum { DEFAULT_BATCH = 256 };
/* The cache takes memory only as it fills, but the system may refuse to reserve much more. */
enum { LONGEST_DEFAULT_CONTEXT = 32768 };

const Option ENGINE_OPTIONS[] = {
    {"model", "M", OPTION_TEXT, offsetof(EngineOptions, model), MODEL_HELP, 0, 0},
    {"backend", "NAME", OPTION_TEXT, offsetof(EngineOptions, backend), "cpu", 0, 0},
    {"isa", "LEVEL", OPTION_TEXT, offsetof(EngineOptions, isa),
     "portable, avx2 or avx512 (default: the best here)", 0, 0},
    {"threads", "N", OPTION_INTEGER, offsetof(EngineOptions, threads),
     "default: the affinity mask, capped by the CPU quota", 1, 1024},
    {"context", "N", OPTION_INTEGER, offsetof(EngineOptions, context),
     "tokens in the KV cache (default: the model's, up to 32768)", 1, 1 << 24},
    {"batch", "N", OPTION_INTEGER, offsetof(EngineOptions, batch), "prompt tokens in one pass (256)", 1,
     1 << 16},
    {0},
};

static const BackendKind *find_backend(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++)
        if (!name || text_same_name(name, BACKENDS[i]->name))
            return BACKENDS[i];
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++)
        strings_add(&known, BACKENDS[i]->name);
    text_unknown(err, "backend", name, &known);
    return NULL;
}

bool engine_open(Engine *engine, const EngineOptions *options, const Progress *progress, Error *err) {
    *engine = (Engine){0};
    const BackendKind *kind = find_backend(options->backend, err);
    if (!kind || !model_resolve(&engine->source, options->model, progress, err) ||
        !model_file_open(&engine->file, engine->source.path, err) ||
        !tokenizer_init(&engine->tokenizer, &engine->file.vocab, err))
        return false;
    host_trim_memory();
    const ModelShape *shape = &engine->file.shape;
    if ((size_t)options->context > shape->context)
        return FAIL(err, "a context of %zu tokens is past the model's %zu", (size_t)options->context,
                    shape->context);
    BackendConfig config = {
        .layers = {0, shape->layers},
        .context = options->context ? (size_t)options->context : MIN(shape->context, LONGEST_DEFAULT_CONTEXT),
        .sequences = 1,
        .batch = options->batch ? (size_t)options->batch : DEFAULT_BATCH,
        .threads = options->threads ? (size_t)options->threads : host_usable_threads(),
        .isa = options->isa,
    };
    sampler_init(&engine->sampler, shape->vocab);
    engine->items = xcalloc(config.batch, sizeof *engine->items);
    engine->history = xcalloc(config.context, sizeof *engine->history);
    engine->logits = xcalloc(shape->vocab, sizeof *engine->logits);
    return backend_open(&engine->backend, kind, &engine->file, &config, err);
}

bool engine_feed(Engine *engine, const int32_t *ids, size_t count, size_t wanted, float *logits, Error *err) {
    const BackendConfig *config = &engine->backend.config;
    for (size_t done = 0; done < count;) {
        Batch batch = {engine->items, MIN(count - done, config->batch), config->layers, NULL, logits};
        for (size_t i = 0; i < batch.count; i++) {
            bool wants = count - (done + i) <= wanted;
            engine->items[i] = (BatchItem){ids[done + i], (uint32_t)(engine->position + i), 0, wants};
            if (wants)
                logits += engine->file.shape.vocab;
        }
        if (!backend_forward(&engine->backend, &batch, err))
            return false;
        for (size_t i = 0; i < batch.count; i++)
            engine->history[engine->position++] = ids[done++];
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
    json_add_text(settings, "build_type", BUILD_TYPE);
    return settings;
}

void engine_close(Engine *engine) {
    backend_close(&engine->backend);
    sampler_release(&engine->sampler);
    tokenizer_release(&engine->tokenizer);
    model_file_release(&engine->file);
    resolved_model_release(&engine->source);
    free(engine->items);
    free(engine->history);
    free(engine->logits);
    *engine = (Engine){0};
}
