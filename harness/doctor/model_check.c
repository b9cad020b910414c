#include "harness/doctor/model_check.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/doctor/roofline.h"

static Offload offload_of(const VramQuery *query, const GpuPool *gpus, Rates rates) {
    double room_mib = gpus->free_mib - gpus->reserve_mib;
    size_t fitting = vram_most_layers(query, room_mib, gpus->count), layers = query->model->layer_count;
    Buffers all = estimate_gpu_buffers(query, layers), gpu = estimate_gpu_buffers(query, fitting),
            cpu = estimate_cpu_buffers(query);
    all.compute_mib *= (double)gpus->count;
    gpu.compute_mib *= (double)gpus->count;
    /* A tied output layer is a copy, and the embeddings stay where they were. */
    double moved_mib = fitting ? gpu.weights_mib - query->model->tied_bytes / MIB : 0;
    Offload offload = {
        .vram_mib = gpus->free_mib,
        .reserve_mib = gpus->reserve_mib,
        .bandwidth_gbs = gpus->bandwidth_gbs,
        .fitting = fitting,
        .gpu = gpu,
        .host_mib = cpu.weights_mib - moved_mib + cpu.kv_mib - gpu.kv_mib,
        .all_layers_mib = buffers_mib(all),
        .longest_context = vram_longest_context(query, room_mib, gpus->count),
        .roofline = roofline_of(query, rates, fitting),
    };
    if (!*gpus->name)
        snprintf(offload.source, sizeof offload.source, "as given");
    else if (gpus->count == 1)
        snprintf(offload.source, sizeof offload.source, "free on %s", gpus->name);
    else
        snprintf(offload.source, sizeof offload.source, "free on %zu GPUs", gpus->count);
    return offload;
}

static void check_memory(DoctorReport *diagnosis) {
    const ModelCheck *model = &diagnosis->model;
    double needed_mib = model->has_offload && model->offload.fitting ? model->offload.host_mib
                                                                     : buffers_mib(model->buffers),
           available_mib = (double)host_available_bytes() / MIB;
    if (available_mib > 0 && needed_mib > available_mib)
        doctor_report_add(
            diagnosis, "model memory",
            xprintf("it needs %.0f MiB, and %.0f are available", needed_mib, available_mib),
            "The model will be paged, and run far below its ceiling. Use a smaller quantisation, a shorter "
            "context or a Q8_0 KV cache.");
}

void model_check_fill(DoctorReport *diagnosis, const VramQuery *query, const GpuPool *gpus) {
    ModelCheck *model = &diagnosis->model;
    Rates rates = {diagnosis->bandwidth_gbs, gpus->bandwidth_gbs, diagnosis->int8_gops};
    model->architecture = query->model->architecture;
    model->kv_type = query->kv_type->name;
    model->layers = query->model->layer_count;
    model->context = query->context;
    model->weights = query->model->weights;
    model->buffers = estimate_cpu_buffers(query);
    model->roofline = roofline_of(query, rates, 0);
    model->has_offload = gpus->count > 0;
    if (model->has_offload)
        model->offload = offload_of(query, gpus, rates);
    MeasuredSpeed *generation = &model->generation;
    size_t fitting = model->offload.fitting;
    model->prompt.cpu_pct = 100 * model->prompt.tps / model->roofline.prompt_tps;
    model->prompt.offload_pct = NAN;
    generation->cpu_pct = 100 * generation->tps / roofline_gen_tps(query, rates, 0, generation->depth);
    generation->offload_pct =
        fitting && !isnan(rates.gpu_gbs)
            ? 100 * generation->tps / roofline_gen_tps(query, rates, fitting, generation->depth)
            : NAN;
    check_memory(diagnosis);
}
