/* A loaded model with its tokenizer and back end, running one sequence. It must not be moved once open. */
#pragma once

#include "common/base/options.h"
#include "common/modelfile/resolve.h"
#include "engine/model/backend.h"
#include "engine/model/sampler.h"
#include "engine/model/tokenizer.h"

/* Zero means the default, in every field. */
typedef struct {
    const char *model, *backend, *isa;
    int64_t threads, context, batch;
} EngineOptions;

extern const Option ENGINE_OPTIONS[];

typedef struct {
    ResolvedModel source;
    ModelFile file;
    Tokenizer tokenizer;
    Backend backend;
    Sampler sampler;
    BatchItem *items;
    int32_t *history; /* the tokens in the KV cache */
    size_t position;  /* how many they are; set it to 0 to start again */
    float *logits;    /* room for one token's */
} Engine;

/* Close `engine` afterwards, even on failure. */
bool engine_open(Engine *engine, const EngineOptions *options, const Progress *progress, Error *err);
/* Appends tokens to the sequence. The logits of the last `wanted` of them go to `logits`. */
bool engine_feed(Engine *engine, const int32_t *ids, size_t count, size_t wanted, float *logits, Error *err);
/* The settings in effect, after defaults. */
cJSON *engine_settings(const Engine *engine);
void engine_close(Engine *engine);
