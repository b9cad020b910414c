/* A loaded model with its tokenizer and back end. An open Engine holds pointers into itself, so it must not
 * be moved. */
#pragma once

#include "common/modelfile/resolve.h"
#include "common/options/options.h"
#include "engine/backend/backend.h"
#include "engine/grammar/token_table.h"
#include "engine/sampling/sampler.h"

/* The most drafted tokens in one batch. With the token before them they fill the CPU's tiles. */
enum { MOST_DRAFTED = 15 };

/* Zero means the default, in every field. */
typedef struct {
    const char *model, *backend, *isa, *gpu_layers, *kv_type;
    int64_t threads, context, batch;
    const char *rpc;
    int64_t workers;
    double rpc_timeout_s;
    const char *cache;       /* the prefix cache: "on" or "off", or NULL for a command that has none */
    const char *speculation; /* "on", "off" or "asked" */
    int64_t slots;           /* sequences in the KV cache */
    LayerRange layers;       /* the layers to hold */
} EngineOptions;

/* ENGINE_OPTIONS are for every command that runs a model. SPLIT_OPTIONS put layers in other processes.
 * CACHE_OPTIONS are for the commands that answer many requests, and SPECULATION_OPTIONS for all that
 * generate. */
extern const Option ENGINE_OPTIONS[], SPLIT_OPTIONS[], CACHE_OPTIONS[], SPECULATION_OPTIONS[];

/* By default only a request that asks for it is speculated on. Otherwise the speed of a plain request would
 * depend on how much its text repeats, and no longer measure the model. */
typedef enum { SPECULATION_IF_ASKED, SPECULATION_ON, SPECULATION_OFF } Speculation;

typedef struct {
    int32_t *history; /* the tokens in the KV cache */
    size_t position;  /* the number of those tokens; set it to 0 to clear the sequence */
    Sampler sampler;
    /* The rest belongs to prefix_cache.c. */
    bool claimed;
    size_t prompt_length; /* of the latest request, without what it generated */
    uint64_t last_used;   /* the lowest is evicted first */
} SequenceState;

typedef struct {
    ResolvedModel source;
    ModelFile file;
    Tokenizer tokenizer;
    TokenTable token_table; /* is built for the first request with a grammar */
    Backend backend;
    SequenceState *sequences;
    size_t sequence_count;
    size_t *checkpoints; /* as in Batch; prefix_cache.c sets them */
    const char *cache;   /* "on", "off" or NULL, as in the options */
    uint64_t uses;       /* the highest `last_used` so far */
    BatchItem *items;    /* room for one batch */
    Speculation speculation;
    float *logits;     /* room for the logits of one token for each sequence, and of MOST_DRAFTED more */
    float *raw_logits; /* room for one token's logits, as they were before sampling changed them */
    float *embeddings; /* room for the final hidden states of one batch */
} Engine;

/* Close `engine` afterwards, even on failure. */
bool engine_open(Engine *engine, const EngineOptions *options, const Progress *progress, Error *err);
/* Runs the first `count` of `engine->items` as one batch, and appends each token to its sequence. */
bool engine_run(Engine *engine, size_t count, float *logits, Error *err);
/* The same, but the items that want logits get their final hidden states in `engine->embeddings` instead. */
bool engine_embed(Engine *engine, size_t count, Error *err);
/* Appends tokens to one sequence, in as many batches as needed. The logits of the last `wanted` tokens go to
 * `logits`. */
bool engine_feed(Engine *engine, size_t sequence, const int32_t *ids, size_t count, size_t wanted,
                 float *logits, Error *err);
/* Returns the settings in effect, with defaults filled in. The caller deletes the result. */
cJSON *engine_settings(const Engine *engine);
/* Returns the engine's name, version, settings and source commit, in the form of the driver protocol's first
 * line. */
cJSON *engine_description(const Engine *engine);
void engine_close(Engine *engine);
