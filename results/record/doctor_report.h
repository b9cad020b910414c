/* What `tokpace doctor` found. A figure that is not known is NaN. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One check of the machine. */
typedef struct {
    const char *name;
    char *found;  /* owned */
    char *remedy; /* NULL if nothing is wrong */
} DoctorCheck;

/* The memory that llama.cpp allocates for a model on one kind of device. */
typedef struct {
    double weights_mib, kv_mib, compute_mib;
} MemoryEstimate;

static inline double memory_estimate_mib(MemoryEstimate memory) {
    return memory.weights_mib + memory.kv_mib + memory.compute_mib;
}

/* The most tokens a second that the hardware allows. */
typedef struct {
    double prompt_tps, gen_tps, full_gen_tps; /* full_gen_tps is with the context full */
} Roofline;

/* How a model would be split between the GPUs and the CPU. */
typedef struct {
    double vram_mib, reserve_mib, bandwidth_gbs;
    char source[128]; /* where vram_mib comes from, such as "free on 2 GPUs" */
    size_t fitting_layers;
    size_t cpu_expert_blocks; /* how many of the first blocks keep their experts on the CPU */
    MemoryEstimate gpu;
    double host_mib;        /* the weights and KV cache that stay on the CPU */
    double all_layers_mib;  /* what all the layers need, without the reserve */
    size_t longest_context; /* at which all the layers fit; 0 if there is none */
    Roofline roofline;      /* if bandwidth_gbs is unknown, the GPU's layers count as taking no time */
} OffloadEstimate;

/* A measured speed, and how it compares with the roofline at the same depth. */
typedef struct {
    char *source; /* owned; says where the speed comes from, and is NULL if there is no speed */
    double tps, depth;
    /* Of the roofline on the CPU alone, and of those of a ModelEstimate's two splits. */
    double cpu_pct, offload_pct, expert_offload_pct;
} MeasuredSpeed;

/* What one model needs on this machine, and how fast it can run. */
typedef struct {
    const char *name, *architecture, *kv_type;
    size_t layers, context;
    double weights, active_weights; /* the number of parameters, and of those that one token uses */
    MemoryEstimate memory;          /* this and `roofline` are for the CPU alone */
    Roofline roofline;
    MeasuredSpeed prompt, generation;
    bool has_offload;
    OffloadEstimate offload;
    /* The split of a mixture with experts kept on the CPU. It is zeroed unless more layers fit that way. */
    OffloadEstimate expert_offload;
} ModelEstimate;

/* A zeroed report is empty and valid. */
typedef struct {
    DoctorCheck *checks;
    size_t check_count;
    double threads, bandwidth_gbs, int8_gops; /* these and `isa` come from `tokpace-engine probe` */
    char isa[16];
    ModelEstimate model; /* `model.name` is NULL if the user gave no model */
} DoctorReport;

/* The report takes over `found`, and will free it. It copies `remedy`. */
void doctor_report_add(DoctorReport *report, const char *name, char *found, const char *remedy);
void doctor_report_release(DoctorReport *report);
