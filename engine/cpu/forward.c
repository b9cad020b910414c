/* The forward pass on the CPU. Read it from cpu_forward, at the end. */
#include <math.h>
#include <string.h>

#include "engine/cpu/cpu.h"

typedef struct Pass Pass;
typedef void TokenStep(const Pass *pass, size_t token);

struct Pass {
    Cpu *cpu;
    Batch batch;
    size_t layer;
    TokenStep *step;
};

static void run_steps(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const Pass *pass = context;
    for (size_t token = begin; token < end; token++)
        pass->step(pass, token);
}

static void for_each_token(Pass *pass, TokenStep *step) {
    pass->step = step;
    pool_for(pass->cpu->compute.pool, pass->batch.count, TOKENS_PER_CHUNK, run_steps, pass);
}

static void embed(const Pass *pass, size_t token) {
    const Cpu *cpu = pass->cpu;
    size_t id = (size_t)pass->batch.items[token].token, width = cpu->shape->width;
    if (cpu->embedding)
        WEIGHT_TYPES[cpu->embedding->type].decode(tensor_row(cpu->embedding, id),
                                                  cpu->residual + token * width, width);
    else
        matrix_decode_row(&cpu->head, id, cpu->residual + token * width);
}

/* The angles depend only on the position, so every layer and head shares them. */
static void compute_turns(const Pass *pass, size_t token) {
    const Cpu *cpu = pass->cpu;
    float *turns = cpu->turns + token * cpu->shape->head_size;
    for (size_t pair = 0; pair < cpu->shape->head_size / 2; pair++) {
        float angle = (float)pass->batch.items[token].position * cpu->frequencies[pair];
        turns[2 * pair] = cpu->shape->rope_gain * cosf(angle);
        turns[2 * pair + 1] = cpu->shape->rope_gain * sinf(angle);
    }
}

static void normalise(const Cpu *cpu, const float *weights, size_t token) {
    size_t width = cpu->shape->width;
    cpu->compute.kernels.rms_norm(cpu->residual + token * width, weights, cpu->normed + token * width, width,
                                  cpu->shape->rms_epsilon);
}

static void normalise_for_attention(const Pass *pass, size_t token) {
    normalise(pass->cpu, pass->cpu->layers[pass->layer].attention_norm, token);
}

static void rotate(float *restrict heads, size_t count, size_t size, const float *restrict turns) {
    for (size_t head = 0; head < count; head++, heads += size)
        for (size_t i = 0; i < size; i += 2) {
            float x = heads[i], y = heads[i + 1];
            heads[i] = x * turns[i] - y * turns[i + 1];
            heads[i + 1] = x * turns[i + 1] + y * turns[i];
        }
}

/* Either may be NULL. */
static void adjust_heads(const Cpu *cpu, float *heads, size_t count, const float *bias, const float *norm) {
    size_t size = cpu->shape->head_size;
    for (size_t i = 0; bias && i < count * size; i++)
        heads[i] += bias[i];
    for (float *head = heads; norm && head < heads + count * size; head += size)
        cpu->compute.kernels.rms_norm(head, norm, head, size, cpu->shape->rms_epsilon);
}

static void rotate_and_store(const Pass *pass, size_t token) {
    const Cpu *cpu = pass->cpu;
    const Layer *layer = &cpu->layers[pass->layer];
    size_t size = cpu->shape->head_size, heads = cpu->shape->heads, kv_heads = cpu->shape->kv_heads;
    float *queries = cpu->queries + token * heads * size, *keys = cpu->keys + token * kv_heads * size,
          *values = cpu->values + token * kv_heads * size;
    adjust_heads(cpu, queries, heads, layer->query_bias, layer->query_norm);
    adjust_heads(cpu, keys, kv_heads, layer->key_bias, layer->key_norm);
    adjust_heads(cpu, values, kv_heads, layer->value_bias, NULL);
    rotate(queries, heads, size, cpu->turns + token * size);
    rotate(keys, kv_heads, size, cpu->turns + token * size);
    kv_cache_store(&cpu->attention.cache, &cpu->compute.kernels, pass->layer, &pass->batch.items[token], keys,
                   values);
}

/* Once the last layer has their keys and values, nothing reads the tokens that want no logits. */
static void drop_unwanted(Pass *pass) {
    Cpu *cpu = pass->cpu;
    size_t width = cpu->shape->width, queries = cpu->shape->heads * cpu->shape->head_size, kept = 0;
    for (size_t token = 0; token < pass->batch.count; token++)
        if (pass->batch.items[token].wants_logits) {
            memmove(cpu->residual + kept * width, cpu->residual + token * width, width * sizeof(float));
            memmove(cpu->queries + kept * queries, cpu->queries + token * queries, queries * sizeof(float));
            cpu->wanted[kept++] = pass->batch.items[token];
        }
    pass->batch.items = cpu->wanted;
    pass->batch.count = kept;
}

static void add_update(const Pass *pass, size_t token) {
    const Cpu *cpu = pass->cpu;
    for (size_t width = cpu->shape->width, i = token * width; i < (token + 1) * width; i++)
        cpu->residual[i] += cpu->update[i];
}

static void add_update_and_normalise(const Pass *pass, size_t token) {
    add_update(pass, token);
    normalise(pass->cpu, pass->cpu->layers[pass->layer].ffn_norm, token);
}

static void activate(const Pass *pass, size_t token) {
    const Cpu *cpu = pass->cpu;
    size_t hidden = cpu->shape->hidden;
    cpu->compute.kernels.swiglu(cpu->gate + token * hidden, cpu->up + token * hidden, hidden);
}

static void run_layer(Pass *pass) {
    Cpu *cpu = pass->cpu;
    const Compute *compute = &cpu->compute;
    const Layer *layer = &cpu->layers[pass->layer];
    size_t tokens = pass->batch.count;

    for_each_token(pass, normalise_for_attention);
    matrix_multiply(
        compute, cpu->normed, tokens,
        (Output[]){{&layer->query, cpu->queries}, {&layer->key, cpu->keys}, {&layer->value, cpu->values}}, 3);
    for_each_token(pass, rotate_and_store);
    if (pass->layer + 1 == cpu->shape->layers)
        drop_unwanted(pass);
    tokens = pass->batch.count;
    if (!tokens)
        return;
    attention_run(&cpu->attention, compute, pass->layer, &pass->batch, cpu->queries, cpu->attended);
    matrix_multiply(compute, cpu->attended, tokens, &(Output){&layer->output, cpu->update}, 1);

    for_each_token(pass, add_update_and_normalise);
    matrix_multiply(compute, cpu->normed, tokens,
                    (Output[]){{&layer->gate, cpu->gate}, {&layer->up, cpu->up}}, 2);
    for_each_token(pass, activate);
    matrix_multiply(compute, cpu->gate, tokens, &(Output){&layer->down, cpu->update}, 1);
    for_each_token(pass, add_update);
}

static void compute_logits(Cpu *cpu, const Batch *batch) {
    for (size_t token = 0; token < batch->count; token++)
        normalise(cpu, cpu->output_norm, token);
    if (batch->count)
        matrix_multiply(&cpu->compute, cpu->normed, batch->count, &(Output){&cpu->head, batch->logits}, 1);
}

bool cpu_forward(void *state, const Batch *batch, Error *err) {
    (void)err;
    Cpu *cpu = state;
    Pass pass = {.cpu = cpu, .batch = *batch};
    size_t hidden_bytes = batch->count * cpu->shape->width * sizeof(float);
    if (batch->layers.first == 0)
        for_each_token(&pass, embed);
    else
        memcpy(cpu->residual, batch->hidden, hidden_bytes);
    for_each_token(&pass, compute_turns);
    for (pass.layer = batch->layers.first; pass.layer < batch->layers.end; pass.layer++)
        run_layer(&pass);
    if (batch->layers.end == cpu->shape->layers)
        compute_logits(cpu, &pass.batch);
    else
        memcpy(batch->hidden, cpu->residual, hidden_bytes);
    /* Whoever holds the other layers may work on the same CPUs. */
    if (batch->layers.end - batch->layers.first < cpu->shape->layers)
        pool_rest(cpu->compute.pool);
    return true;
}
