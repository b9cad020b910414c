/* What the readers have gathered so far, and the steps that they share. Sizes are in MiB. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

typedef enum { BUFFER_WEIGHTS, BUFFER_KV, BUFFER_COMPUTE } BufferKind;

/* What lasts for one load of a model, beside its facts. 0 is unknown. */
typedef struct {
    bool claimed; /* it has said how many layers it offloaded */
    double cpu_compute, gpu_compute;
    double unplaced_kv; /* llama.cpp of 2023 gives no device, and counts K and V as the last two layers */
    double sampling_ms; /* a total, until the next line gives the tokens */
} ModelLoad;

struct LogReading {
    Facts facts;
    const char *text;
    Buf quote;
    ModelLoad load;
    double layers, vocabulary, width, file_size, bits_a_weight; /* of the model; 0 if unknown */
    bool layer_embeddings;                                      /* it has a table for each layer too */
    bool in_draft;                                              /* the lines are about a draft model */
    bool x86, unified_memory, avx_variant;
    const LogPattern *listing; /* of the devices that are being listed */
    Strings listed;
    Fact vram_total; /* by nvidia-smi */
};

/* Those for llama.cpp also read the engines that are built on it. */
extern const LogFormat LOCALAI_READER, OLLAMA_READER, LLAMA_CPP_PYTHON_READER, MISTRAL_RS_READER, VLLM_READER,
    LLAMA_CPP_READER, LLAMA_LOAD_READER, CPU_FEATURES_READER, MACHINE_READER;

/* The hit's line, or only the hit if that is long or has a home path. It lasts until the next call. */
const char *reading_quote(LogReading *reading, const LogMatch *match);
/* Sets a fact, and quotes the hit for it. */
void reading_set(LogReading *reading, const LogMatch *match, FactName name, double value);
void reading_forget(LogReading *reading, FactName name);
void reading_set_number(LogReading *reading, const char *setting, double value);
void reading_set_text(LogReading *reading, const char *setting, const char *text);
/* Whether a device or a type of buffer, as any engine names it, is the CPU's. */
bool device_is_host(const char *name);
/* Counts one of a list of devices, which replaces any earlier list. */
void reading_list_device(LogReading *reading, const LogMatch *match, const char *name, double free_mib);
void reading_add_buffer(LogReading *reading, const LogMatch *match, BufferKind kind, const char *device,
                        double mib);

/* These go in tables. The first number is the shape's fact, and its setting if it names one. */
void take_fact(LogReading *reading, LogMatch *match);
/* The same, but a fact of FACT_COUNT is none, and 0 is passed over, since it leaves the choice open. */
void take_chosen(LogReading *reading, LogMatch *match);
/* The word is how many layers to offload. One that is no count, such as -1, leaves that to the engine. */
void take_asked_layers(LogReading *reading, LogMatch *match);
/* The shape's fact is 1, or 0. */
void take_yes(LogReading *reading, LogMatch *match);
void take_no(LogReading *reading, LogMatch *match);
/* The word, or else the first number, is the shape's setting. */
void take_setting(LogReading *reading, LogMatch *match);
/* The word is the shape's setting, with "on" and "off" for all their spellings. */
void take_switch(LogReading *reading, LogMatch *match);
/* The machine has a GPU, at least. */
void take_gpu(LogReading *reading, LogMatch *match);
/* A model starts to load, so what was known of the last one is dropped. */
void take_new_load(LogReading *reading, LogMatch *match);
