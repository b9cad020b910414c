/* A loaded model with its tokenizer and back end. It must not be moved once open. */
#pragma once

#include "common/modelfile/resolve.h"
#include "common/options/options.h"
#include "engine/backend/backend.h"
#include "engine/sampling/sampler.h"
#include "engine/tokenizer/tokenizer.h"

/* Zero means the default, in every field. */
typedef struct {
    const char *model, *backend, *isa, *gpu_layers, *kv_type;
    int64_t threads, context, batch;
    const char *rpc;
    int64_t workers;
    double rpc_timeout_s;
    int64_t slots;     /* sequences that can run at once */
    LayerRange layers; /* those to hold */
} EngineOptions;

/* Those of every command, and those that put layers in other processes. */
extern const Option ENGINE_OPTIONS[], SPLIT_OPTIONS[];

typedef struct {
    int32_t *history; /* the tokens in the KV cache */
    size_t position;  /* how many they are; set it to 0 to start again */
    Sampler sampler;
} Sequence;

typedef struct {
    ResolvedModel source;
    ModelFile file;
    Tokenizer tokenizer;
    Backend backend;
    Sequence *sequences;
    size_t sequence_count;
    BatchItem *items; /* room for one batch */
    float *logits;    /* room for one token's, for each sequence */
} Engine;

/* Close `engine` afterwards, even on failure. */
bool engine_open(Engine *engine, const EngineOptions *options, const Progress *progress, Error *err);
/* Runs the first `count` of `items`, and appends each to its sequence. */
bool engine_run(Engine *engine, size_t count, float *logits, Error *err);
/* Appends tokens to one sequence. The logits of the last `wanted` of them go to `logits`. */
bool engine_feed(Engine *engine, size_t sequence, const int32_t *ids, size_t count, size_t wanted,
                 float *logits, Error *err);
/* The settings in effect, after defaults. */
cJSON *engine_settings(const Engine *engine);
/* Its name, version, settings and source, as the driver protocol's first line has them. */
cJSON *engine_description(const Engine *engine);
void engine_close(Engine *engine);
