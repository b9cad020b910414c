#include "harness/doctor/model_estimate.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/doctor/roofline.h"

static OffloadEstimate estimate_offload(const VramQuery *query, const GpuPool *gpus, HardwareRates rates) {
    double room_mib = gpus->free_mib - gpus->reserve_mib;
    size_t fitting_layers = vram_most_layers(query, room_mib, gpus->count),
           layers = query->model->layer_count;
    MemoryEstimate all = estimate_gpu_memory(query, layers), gpu = estimate_gpu_memory(query, fitting_layers),
                   cpu = estimate_cpu_memory(query);
    all.compute_mib *= (double)gpus->count;
    gpu.compute_mib *= (double)gpus->count;
    /* An output layer that is tied to the embeddings is copied to the GPU, so the CPU keeps those bytes. */
    double moved_mib = fitting_layers ? gpu.weights_mib - query->model->tied_bytes / MIB : 0;
    OffloadEstimate offload = {
        .vram_mib = gpus->free_mib,
        .reserve_mib = gpus->reserve_mib,
        .bandwidth_gbs = gpus->bandwidth_gbs,
        .fitting_layers = fitting_layers,
        .cpu_expert_blocks = query->cpu_expert_blocks,
        .gpu = gpu,
        .host_mib = cpu.weights_mib - moved_mib + cpu.kv_mib - gpu.kv_mib,
        .all_layers_mib = memory_estimate_mib(all),
        .longest_context = vram_longest_context(query, room_mib, gpus->count),
        .roofline = roofline_of(query, rates, fitting_layers),
    };
    if (!*gpus->name)
        snprintf(offload.source, sizeof offload.source, "as given");
    else if (gpus->count == 1)
        snprintf(offload.source, sizeof offload.source, "free on %s", gpus->name);
    else
        snprintf(offload.source, sizeof offload.source, "free on %zu GPUs", gpus->count);
    return offload;
}

static OffloadEstimate estimate_expert_offload(VramQuery query, const GpuPool *gpus, HardwareRates rates,
                                               size_t whole_layers) {
    query.cpu_expert_blocks =
        vram_least_cpu_expert_blocks(query, gpus->free_mib - gpus->reserve_mib, gpus->count);
    OffloadEstimate offload = estimate_offload(&query, gpus, rates);
    return offload.fitting_layers > whole_layers ? offload : (OffloadEstimate){0};
}

static double share_of_split(const MeasuredSpeed *speed, VramQuery query, HardwareRates rates,
                             const OffloadEstimate *offload) {
    if (!offload->fitting_layers || isnan(rates.gpu_gbs))
        return NAN;
    query.cpu_expert_blocks = offload->cpu_expert_blocks;
    return 100 * speed->tps / roofline_gen_tps(&query, rates, offload->fitting_layers, speed->depth);
}

static void check_memory(DoctorReport *report) {
    const ModelEstimate *model = &report->model;
    double needed_mib = model->has_offload && model->offload.fitting_layers
                            ? model->offload.host_mib
                            : memory_estimate_mib(model->memory),
           available_mib = (double)host_available_bytes() / MIB;
    if (available_mib > 0 && needed_mib > available_mib)
        doctor_report_add(
            report, "model memory",
            xprintf("it needs %.0f MiB, and %.0f are available", needed_mib, available_mib),
            "The model will be paged, and run far below its ceiling. Use a smaller quantisation, a shorter "
            "context or a Q8_0 KV cache.");
}

void model_estimate_fill(DoctorReport *report, const VramQuery *query, const GpuPool *gpus) {
    ModelEstimate *model = &report->model;
    HardwareRates rates = {report->bandwidth_gbs, gpus->bandwidth_gbs, report->int8_gops};
    model->architecture = query->model->architecture;
    model->kv_type = query->kv_type->name;
    model->layers = query->model->layer_count;
    model->context = query->context;
    model->weights = query->model->weights;
    model->active_weights = query->model->active_weights;
    model->memory = estimate_cpu_memory(query);
    model->roofline = roofline_of(query, rates, 0);
    model->has_offload = gpus->count > 0;
    if (model->has_offload) {
        model->offload = estimate_offload(query, gpus, rates);
        model->expert_offload = estimate_expert_offload(*query, gpus, rates, model->offload.fitting_layers);
    }
    MeasuredSpeed *generation = &model->generation;
    model->prompt.cpu_pct = 100 * model->prompt.tps / model->roofline.prompt_tps;
    model->prompt.offload_pct = model->prompt.expert_offload_pct = NAN;
    generation->cpu_pct = 100 * generation->tps / roofline_gen_tps(query, rates, 0, generation->depth);
    generation->offload_pct = share_of_split(generation, *query, rates, &model->offload);
    generation->expert_offload_pct = share_of_split(generation, *query, rates, &model->expert_offload);
    check_memory(report);
}
