/* The feed-forward networks of one layer: down(activation(gate(x)) * up(x)). Each strip of gate and up goes
 * through the activation and is quantised at once, while it is in the cache. */
#include <string.h>

#include "engine/cpu/cpu.h"

typedef struct {
    const CpuBackend *cpu;
    const MlpWork *work;
    const Activations *input;
} MlpJob;

static void gate_strip(const void *context, const Strip *strip) {
    const MlpJob *job = context;
    const CpuBackend *cpu = job->cpu;
    const Kernels *kernels = &cpu->compute.kernels;
    const Mlp *mlp = job->work[strip->product].mlp;
    size_t rows = strip->rows, count = strip->tokens.count * rows;
    float *gate = cpu->gate_and_up + strip->thread * 2 * cpu->batch * LARGEST_STRIP, *up = gate + count;
    matrix_multiply_strip(&cpu->compute, &mlp->gate, job->input, strip, gate, rows);
    matrix_multiply_strip(&cpu->compute, &mlp->up, job->input, strip, up, rows);
    (ARCHITECTURES[cpu->shape->architecture].activation == ACTIVATION_GELU
         ? kernels->geglu
         : kernels->swiglu)(gate, up, count);
    for (size_t i = 0; i < strip->tokens.count; i++) {
        size_t at = (strip->tokens.first + i) * cpu->inner.columns + strip->first_row;
        if (weight_is_quantised(mlp->down.type))
            kernels->quantize(gate + i * rows, cpu->inner.blocks + at / QUANT_BLOCK, rows);
        else
            memcpy(cpu->inner.values + at, gate + i * rows, rows * sizeof *gate);
    }
}

void mlps_run(const CpuBackend *cpu, const MlpWork *work, size_t count, const Activations *input,
              float *out) {
    for (size_t i = 0; i < count; i++)
        cpu->products[i] = (Product){&work[i].mlp->gate, work[i].tokens, NULL};
    matrix_for_each_strip(&cpu->compute, cpu->products, count, gate_strip, &(MlpJob){cpu, work, input});
    for (size_t i = 0; i < count; i++)
        cpu->products[i] = (Product){&work[i].mlp->down, work[i].tokens, out};
    matrix_multiply(&cpu->compute, &cpu->inner, cpu->products, count);
}
