/* A mixture of experts. The batch's tokens are grouped by expert, so each expert's weights are read once, and
 * all the experts run as one job. A token's outputs are added from its best expert to its worst, so the sum
 * has the same bits in any batch. */
#include <math.h>
#include <string.h>

#include "engine/cpu/cpu.h"

typedef struct {
    const CpuBackend *cpu;
    const CpuLayer *layer;
} ExpertJob;

static Route *routes_of(const CpuBackend *cpu, size_t token) {
    return cpu->routes + token * cpu->shape->n_experts_used;
}

static void route_token(const CpuBackend *cpu, size_t token) {
    const ModelShape *shape = cpu->shape;
    float *scores = cpu->router_scores + token * shape->n_experts;
    float total = cpu->compute.kernels.online_softmax(scores, shape->n_experts, 1, &(float){-INFINITY}),
          chosen = 0;
    Route *routes = routes_of(cpu, token);
    for (size_t rank = 0; rank < shape->n_experts_used; rank++) {
        Route best = {.weight = -1};
        /* With this comparison a NaN, which broken weights can give, still chooses each expert at most once.
         */
        for (size_t expert = 0; expert < shape->n_experts; expert++)
            if (!(scores[expert] <= best.weight) && scores[expert] != -1)
                best = (Route){expert, 0, scores[expert]};
        routes[rank] = best;
        chosen += best.weight;
        scores[best.expert] = -1;
    }
    for (size_t rank = 0; rank < shape->n_experts_used; rank++)
        routes[rank].weight /= shape->raw_expert_weights ? total : chosen;
}

static void route_tokens(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t token = begin; token < end; token++)
        route_token(((const ExpertJob *)context)->cpu, token);
}

/* Gives each route its row, and lists the experts that have any in `expert_work`. Returns their number. */
static size_t group_by_expert(const CpuBackend *cpu, const CpuLayer *layer, size_t tokens) {
    MlpWork *work = cpu->expert_work;
    size_t n_experts = cpu->shape->n_experts, used = 0;
    for (size_t expert = 0; expert < n_experts; expert++)
        work[expert] = (MlpWork){&layer->mlps[expert], {0, 0}};
    for (Route *route = cpu->routes; route < routes_of(cpu, tokens); route++)
        route->row = work[route->expert].tokens.count++;
    for (size_t expert = 1; expert < n_experts; expert++)
        work[expert].tokens.first = work[expert - 1].tokens.first + work[expert - 1].tokens.count;
    for (Route *route = cpu->routes; route < routes_of(cpu, tokens); route++)
        route->row += work[route->expert].tokens.first;
    for (size_t expert = 0; expert < n_experts; expert++)
        if (work[expert].tokens.count)
            work[used++] = work[expert];
    return used;
}

static void copy_input(const ExpertJob *job, size_t token, const Route *route) {
    const Activations *from = &job->cpu->normed, *to = &job->cpu->expert_inputs;
    const Mlp *mlp = &job->layer->mlps[route->expert];
    size_t columns = from->columns, blocks = columns / QUANT_BLOCK;
    if (weight_is_quantised(mlp->gate.type) || weight_is_quantised(mlp->up.type))
        memcpy(to->blocks + route->row * blocks, from->blocks + token * blocks, blocks * sizeof *to->blocks);
    if (!weight_is_quantised(mlp->gate.type) || !weight_is_quantised(mlp->up.type))
        memcpy(to->values + route->row * columns, from->values + token * columns,
               columns * sizeof *to->values);
}

static void copy_inputs(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const ExpertJob *job = context;
    for (size_t token = begin; token < end; token++)
        for (const Route *route = routes_of(job->cpu, token); route < routes_of(job->cpu, token + 1); route++)
            copy_input(job, token, route);
}

static void add_outputs(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const CpuBackend *cpu = ((const ExpertJob *)context)->cpu;
    for (size_t d_model = cpu->shape->d_model, token = begin; token < end; token++) {
        float *sum = memset(cpu->update + token * d_model, 0, d_model * sizeof *sum);
        for (const Route *route = routes_of(cpu, token); route < routes_of(cpu, token + 1); route++)
            cpu->compute.kernels.add_scaled(sum, cpu->expert_outputs + route->row * d_model, route->weight,
                                            d_model);
    }
}

void experts_run(const CpuBackend *cpu, const CpuLayer *layer, size_t tokens) {
    ThreadPool *pool = cpu->compute.pool;
    ExpertJob job = {cpu, layer};
    matrix_multiply(&cpu->compute, &cpu->normed, &(Product){&layer->router, {0, tokens}, cpu->router_scores},
                    1);
    pool_for(pool, tokens, TOKENS_PER_CHUNK, route_tokens, &job);
    size_t experts = group_by_expert(cpu, layer, tokens);
    pool_for(pool, tokens, TOKENS_PER_CHUNK, copy_inputs, &job);
    mlps_run(cpu, cpu->expert_work, experts, &cpu->expert_inputs, cpu->expert_outputs);
    pool_for(pool, tokens, TOKENS_PER_CHUNK, add_outputs, &job);
}
