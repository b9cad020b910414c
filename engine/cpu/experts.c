/* A mixture of experts. The batch's tokens are grouped by expert, so each expert's weights are read once. The
 * experts run in the order of their numbers, so a token's sum has the same bits in any batch. */
#include <math.h>
#include <string.h>

#include "engine/cpu/cpu.h"

/* Turns the router's scores for a token into a weight for each expert, which is 0 unless it is chosen. */
static void route_token(const CpuBackend *cpu, size_t token) {
    const ModelShape *shape = cpu->shape;
    size_t n_experts = shape->n_experts;
    float *scores = cpu->router_scores + token * n_experts,
          *weights = cpu->expert_weights + token * n_experts;
    float total = cpu->compute.kernels.online_softmax(scores, n_experts, 1, &(float){-INFINITY}), chosen = 0;
    memset(weights, 0, n_experts * sizeof *weights);
    for (size_t rank = 0; rank < shape->n_experts_used; rank++) {
        size_t best = 0;
        for (size_t expert = 1; expert < n_experts; expert++)
            best = scores[expert] > scores[best] ? expert : best;
        weights[best] = scores[best];
        chosen += scores[best];
        scores[best] = -1;
    }
    for (size_t expert = 0; expert < n_experts; expert++)
        weights[expert] /= shape->raw_expert_weights ? total : chosen;
}

static void route_tokens(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t token = begin; token < end; token++)
        route_token(context, token);
}

typedef struct {
    const CpuBackend *cpu;
    size_t expert;
    const float *input;
    float *out;
} ExpertJob;

static void gather_inputs(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const ExpertJob *job = context;
    const CpuBackend *cpu = job->cpu;
    for (size_t d_model = cpu->shape->d_model, row = begin; row < end; row++)
        memcpy(cpu->expert_inputs + row * d_model, job->input + cpu->expert_tokens[row] * d_model,
               d_model * sizeof(float));
}

static void add_outputs(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const ExpertJob *job = context;
    const CpuBackend *cpu = job->cpu;
    for (size_t d_model = cpu->shape->d_model, row = begin; row < end; row++) {
        size_t token = cpu->expert_tokens[row];
        float weight = cpu->expert_weights[token * cpu->shape->n_experts + job->expert];
        for (size_t i = 0; i < d_model; i++)
            job->out[token * d_model + i] += weight * cpu->expert_outputs[row * d_model + i];
    }
}

/* Lists the tokens that go to an expert in `expert_tokens`, and returns their count. */
static size_t list_tokens(const CpuBackend *cpu, size_t expert, size_t tokens) {
    size_t count = 0;
    for (size_t token = 0; token < tokens; token++)
        if (cpu->expert_weights[token * cpu->shape->n_experts + expert] != 0)
            cpu->expert_tokens[count++] = token;
    return count;
}

void experts_run(const CpuBackend *cpu, const CpuLayer *layer, const float *input, size_t tokens,
                 float *out) {
    ThreadPool *pool = cpu->compute.pool;
    matrix_multiply(&cpu->compute, input, tokens, &(MatmulOutput){&layer->router, cpu->router_scores}, 1);
    pool_for(pool, tokens, TOKENS_PER_CHUNK, route_tokens, (void *)cpu);
    memset(out, 0, tokens * cpu->shape->d_model * sizeof *out);
    for (ExpertJob job = {cpu, 0, input, out}; job.expert < cpu->shape->n_experts; job.expert++) {
        size_t count = list_tokens(cpu, job.expert, tokens);
        if (!count)
            continue;
        pool_for(pool, count, TOKENS_PER_CHUNK, gather_inputs, &job);
        mlp_run(cpu, &layer->mlps[job.expert], cpu->expert_inputs, count, cpu->expert_outputs);
        pool_for(pool, count, TOKENS_PER_CHUNK, add_outputs, &job);
    }
}
