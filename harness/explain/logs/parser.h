/* The state of parsing one log, and the handlers that the formats' tables share. Sizes are in MiB. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

typedef enum { BUFFER_WEIGHTS, BUFFER_KV, BUFFER_COMPUTE } BufferKind;

/* What is known about one load of a model, apart from its facts. 0 means unknown. */
typedef struct {
    bool reported_layers; /* the engine has said how many layers it offloaded */
    double cpu_compute, gpu_compute;
    double unplaced_kv; /* llama.cpp of 2023 names no device, and counts K and V as its last two layers */
    double sampling_ms; /* a total, which is kept until the next line gives the number of tokens */
} ModelLoad;

struct LogParser {
    Facts facts;
    const char *text, *text_end;
    Buf evidence; /* holds the result of parser_evidence */
    ModelLoad load;
    double layers, vocabulary, d_model, file_size, bits_per_weight; /* of the model; 0 if unknown */
    bool layer_embeddings; /* the model has an embedding table for each layer too */
    bool in_draft;         /* the current lines are about the draft model of speculative decoding */
    bool x86, unified_memory;
    bool avx_variant;                 /* ggml loaded a variant of its CPU back end that uses AVX */
    const LogPattern *device_pattern; /* the pattern that matched the latest list of devices */
    Strings devices;                  /* the names in that list */
    Fact vram_total;                  /* according to nvidia-smi */
};

/* Each is defined in the file of its name. log.c lists them. */
extern const LogFormat LOCALAI_LOG, OLLAMA_LOG, LLAMA_CPP_PYTHON_LOG, MISTRAL_RS_LOG, VLLM_LOG, LLAMA_CPP_LOG,
    LLAMA_LOAD_LOG, CPU_FEATURES_LOG, MACHINE_LOG;

/* The text to show as evidence: the match's whole line, or only the match if the line is long or has a home
 * path. The result lasts until the next call. */
const char *parser_evidence(LogParser *parser, const LogMatch *match);
/* Sets a fact, with the match as its evidence. */
void parser_set(LogParser *parser, const LogMatch *match, FactName name, double value);
void parser_forget(LogParser *parser, FactName name);
/* These two set one of the engine's settings. */
void parser_set_number(LogParser *parser, const char *setting, double value);
void parser_set_text(LogParser *parser, const char *setting, const char *text);
/* Whether the name of a device or of a buffer type, in any engine, means the CPU. */
bool device_is_host(const char *name);
/* Adds a device to the current list. A repeated name, or another pattern, starts a new list. */
void parser_list_device(LogParser *parser, const LogMatch *match, const char *name, double free_mib);
void parser_add_buffer(LogParser *parser, const LogMatch *match, BufferKind kind, const char *device,
                       double mib);

/* The rest are handlers for the tables. "The fact" and "the setting" are those that the pattern names. */

/* Sets the fact to the first number, and the setting too if the pattern names one. */
void on_fact(LogParser *parser, LogMatch *match);
/* Sets the setting to the word, or to the first number if the pattern has no word. */
void on_setting(LogParser *parser, LogMatch *match);
/* Like those two, but they ignore 0, which leaves the choice to the engine. */
void on_nonzero_fact(LogParser *parser, LogMatch *match);
void on_nonzero_setting(LogParser *parser, LogMatch *match);
/* The word is the number of layers to offload. A word that is no count, such as -1, lets the engine choose.
 */
void on_asked_layers(LogParser *parser, LogMatch *match);
/* These set the fact to 1 and to 0. */
void on_yes(LogParser *parser, LogMatch *match);
void on_no(LogParser *parser, LogMatch *match);
/* Sets the setting to "on", "off" or "auto", however the word spells that. */
void on_switch(LogParser *parser, LogMatch *match);
/* The machine has at least one GPU. */
void on_gpu(LogParser *parser, LogMatch *match);
/* A model starts to load, so the facts about the previous load are dropped. `match` may be NULL. */
void on_new_load(LogParser *parser, LogMatch *match);
