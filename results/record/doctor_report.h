/* What `tokpace doctor` found. A figure that is not known is NaN. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* It owns `found`. */
typedef struct {
    const char *name;
    char *found;
    const char *remedy; /* NULL if nothing is wrong */
} Check;

typedef struct {
    double weights_mib, kv_mib, compute_mib;
} Buffers;

static inline double buffers_mib(Buffers buffers) {
    return buffers.weights_mib + buffers.kv_mib + buffers.compute_mib;
}

/* The most tokens a second that the hardware allows. */
typedef struct {
    double prompt_tps, gen_tps, full_gen_tps; /* the last with the context full */
} Roofline;

typedef struct {
    double vram_mib, reserve_mib, bandwidth_gbs;
    char source[128]; /* whose memory that is */
    size_t fitting;
    Buffers gpu;
    double host_mib;        /* the weights and cache that stay behind */
    double all_layers_mib;  /* what all the layers need, without the reserve */
    size_t longest_context; /* at which all fit; 0 if there is none */
    Roofline roofline;      /* without a bandwidth, it takes the GPU's part to need no time */
} Offload;

/* A result, against the ceiling at its depth. It owns `source`, which is NULL if there is no result. */
typedef struct {
    char *source;
    double tps, depth;
    double cpu_pct, offload_pct;
} MeasuredSpeed;

typedef struct {
    const char *name, *architecture, *kv_type;
    size_t layers, context;
    double weights;
    Buffers buffers; /* with no GPU */
    Roofline roofline;
    MeasuredSpeed prompt, generation;
    bool has_offload;
    Offload offload;
} ModelCheck;

/* Zeroed, it is empty. */
typedef struct {
    Check *checks;
    size_t check_count;
    double threads, bandwidth_gbs, int8_gops;
    char isa[16];
    ModelCheck model; /* its name is NULL if none was asked about */
} DoctorReport;

/* Takes `found`. */
void doctor_report_add(DoctorReport *diagnosis, const char *name, char *found, const char *remedy);
void doctor_report_release(DoctorReport *diagnosis);
