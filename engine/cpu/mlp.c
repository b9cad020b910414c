/* One gated feed-forward network. */
#include "engine/cpu/cpu.h"

static void activate_tokens(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const CpuBackend *cpu = context;
    const Kernels *kernels = &cpu->compute.kernels;
    bool gelu = ARCHITECTURES[cpu->shape->architecture].activation == ACTIVATION_GELU;
    for (size_t d_ff = cpu->shape->d_ff, token = begin; token < end; token++)
        (gelu ? kernels->geglu : kernels->swiglu)(cpu->gate + token * d_ff, cpu->up + token * d_ff, d_ff);
}

void mlp_run(const CpuBackend *cpu, const Mlp *mlp, const float *input, size_t tokens, float *out) {
    const ComputeContext *compute = &cpu->compute;
    matrix_multiply(compute, input, tokens, (MatmulOutput[]){{&mlp->gate, cpu->gate}, {&mlp->up, cpu->up}},
                    2);
    pool_for(compute->pool, tokens, TOKENS_PER_CHUNK, activate_tokens, (void *)cpu);
    matrix_multiply(compute, cpu->gate, tokens, &(MatmulOutput){&mlp->down, out}, 1);
}
