/* The forward pass on the CPU, which model_shape.h describes. Start reading at cpu_forward, at the end of the
 * file. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "engine/cpu/cpu.h"

typedef struct ForwardPass ForwardPass;
typedef void TokenStep(const ForwardPass *pass, size_t token);

struct ForwardPass {
    CpuBackend *cpu;
    Batch batch;
    size_t layer;
    TokenStep *step;
};

static void run_steps(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const ForwardPass *pass = context;
    for (size_t token = begin; token < end; token++)
        pass->step(pass, token);
}

static void for_each_token(ForwardPass *pass, TokenStep *step) {
    pass->step = step;
    pool_for(pass->cpu->compute.pool, pass->batch.count, TOKENS_PER_CHUNK, run_steps, pass);
}

static void scale_row(float *row, size_t count, float scale) {
    for (size_t i = 0; scale != 1 && i < count; i++)
        row[i] *= scale;
}

static void embed(const ForwardPass *pass, size_t token) {
    const CpuBackend *cpu = pass->cpu;
    size_t id = (size_t)pass->batch.items[token].token, d_model = cpu->shape->d_model;
    if (cpu->embedding)
        WEIGHT_TYPES[cpu->embedding->type].decode(tensor_row(cpu->embedding, id),
                                                  cpu->residual + token * d_model, d_model);
    else
        matrix_decode_row(&cpu->lm_head, id, cpu->residual + token * d_model);
    scale_row(cpu->residual + token * d_model, d_model, cpu->shape->embedding_scale);
}

/* RoPE's angles depend only on the position, so they are computed once for all layers and heads. */
static void compute_rope_angles(const ForwardPass *pass, size_t token) {
    const CpuBackend *cpu = pass->cpu;
    for (RopeKind kind = 0; kind < model_shape_rope_count(cpu->shape); kind++) {
        const Rope *rope = &cpu->ropes[kind];
        float *rope_cos_sin = cpu->rope_cos_sin[kind] + token * cpu->shape->head_dim;
        for (size_t pair = 0; pair < cpu->shape->head_dim / 2; pair++) {
            float angle = (float)pass->batch.items[token].position * rope->frequencies[pair];
            rope_cos_sin[2 * pair] = rope->gain * cosf(angle);
            rope_cos_sin[2 * pair + 1] = rope->gain * sinf(angle);
        }
    }
}

static void normalise(const CpuBackend *cpu, const float *weights, size_t token) {
    size_t d_model = cpu->shape->d_model;
    cpu->compute.kernels.rms_norm(cpu->residual + token * d_model, weights,
                                  cpu->normed.values + token * d_model, d_model, cpu->shape->rms_epsilon);
    activations_quantise(&cpu->normed, &cpu->compute.kernels, token);
}

static void normalise_for_attention(const ForwardPass *pass, size_t token) {
    normalise(pass->cpu, pass->cpu->layers[pass->layer].attention_norm, token);
}

/* Adds `bias` to `count` heads, and then normalises each head with the weights `norm`. Either may be NULL. */
static void apply_bias_and_norm(const CpuBackend *cpu, float *heads, size_t count, const float *bias,
                                const float *norm) {
    size_t head_dim = cpu->shape->head_dim;
    for (size_t i = 0; bias && i < count * head_dim; i++)
        heads[i] += bias[i];
    for (float *head = heads; norm && head < heads + count * head_dim; head += head_dim)
        cpu->compute.kernels.rms_norm(head, norm, head, head_dim, cpu->shape->rms_epsilon);
}

static void apply_rope_and_store_kv(const ForwardPass *pass, size_t token) {
    const CpuBackend *cpu = pass->cpu;
    const CpuLayer *layer = &cpu->layers[pass->layer];
    size_t head_dim = cpu->shape->head_dim, n_heads = cpu->shape->n_heads,
           n_kv_heads = cpu->shape->n_kv_heads;
    float *queries = cpu->queries + token * n_heads * head_dim,
          *keys = cpu->keys + token * n_kv_heads * head_dim,
          *values = cpu->values + token * n_kv_heads * head_dim;
    const float *rope_cos_sin =
        cpu->rope_cos_sin[model_shape_attention(cpu->shape, pass->layer).rope] + token * head_dim;
    apply_bias_and_norm(cpu, queries, n_heads, layer->query_bias, layer->query_norm);
    apply_bias_and_norm(cpu, keys, n_kv_heads, layer->key_bias, layer->key_norm);
    apply_bias_and_norm(cpu, values, n_kv_heads, layer->value_bias, NULL);
    cpu->compute.kernels.rope(queries, n_heads, head_dim, rope_cos_sin);
    cpu->compute.kernels.rope(keys, n_kv_heads, head_dim, rope_cos_sin);
    kv_cache_store(&cpu->attention.cache, &cpu->compute.kernels, pass->layer, &pass->batch.items[token], keys,
                   values);
}

/* Removes from the batch the tokens that want no logits. Once the last layer has stored their keys and
 * values, nothing else about them is needed. */
static void keep_output_tokens(ForwardPass *pass) {
    CpuBackend *cpu = pass->cpu;
    size_t d_model = cpu->shape->d_model, queries = cpu->shape->n_heads * cpu->shape->head_dim, kept = 0;
    for (size_t token = 0; token < pass->batch.count; token++)
        if (pass->batch.items[token].wants_logits) {
            memmove(cpu->residual + kept * d_model, cpu->residual + token * d_model, d_model * sizeof(float));
            memmove(cpu->queries + kept * queries, cpu->queries + token * queries, queries * sizeof(float));
            cpu->output_items[kept++] = pass->batch.items[token];
        }
    pass->batch.items = cpu->output_items;
    pass->batch.count = kept;
}

static void quantise_attention(const ForwardPass *pass, size_t token) {
    activations_quantise(&pass->cpu->attention_out, &pass->cpu->compute.kernels, token);
}

/* `post_norm` may be NULL. */
static void add_to_residual(const CpuBackend *cpu, const float *post_norm, size_t token) {
    size_t d_model = cpu->shape->d_model;
    float *update = cpu->update + token * d_model;
    if (post_norm)
        cpu->compute.kernels.rms_norm(update, post_norm, update, d_model, cpu->shape->rms_epsilon);
    cpu->compute.kernels.add_scaled(cpu->residual + token * d_model, update, cpu->shape->residual_scale,
                                    d_model);
}

static void add_attention_and_normalise(const ForwardPass *pass, size_t token) {
    const CpuLayer *layer = &pass->cpu->layers[pass->layer];
    add_to_residual(pass->cpu, layer->attention_post_norm, token);
    normalise(pass->cpu, layer->ffn_norm, token);
}

static void add_feed_forward(const ForwardPass *pass, size_t token) {
    add_to_residual(pass->cpu, pass->cpu->layers[pass->layer].ffn_post_norm, token);
}

static void run_layer(ForwardPass *pass) {
    CpuBackend *cpu = pass->cpu;
    const ComputeContext *compute = &cpu->compute;
    const CpuLayer *layer = &cpu->layers[pass->layer];
    TokenRange tokens = {0, pass->batch.count};

    for_each_token(pass, normalise_for_attention);
    const Product projections[] = {{&layer->query, tokens, cpu->queries},
                                   {&layer->key, tokens, cpu->keys},
                                   {&layer->value, tokens, cpu->values}};
    matrix_multiply(compute, &cpu->normed, projections, COUNT_OF(projections));
    for_each_token(pass, apply_rope_and_store_kv);
    if (pass->layer + 1 == cpu->shape->n_layers)
        keep_output_tokens(pass);
    tokens.count = pass->batch.count;
    if (!tokens.count)
        return;
    attention_run(&cpu->attention, compute, pass->layer, &pass->batch, cpu->queries,
                  cpu->attention_out.values);
    for_each_token(pass, quantise_attention);
    matrix_multiply(compute, &cpu->attention_out, &(Product){&layer->output, tokens, cpu->update}, 1);

    for_each_token(pass, add_attention_and_normalise);
    if (cpu->shape->n_experts)
        experts_run(cpu, layer, tokens.count);
    else
        mlps_run(cpu, &(MlpWork){layer->mlps, tokens}, 1, &cpu->normed, cpu->update);
    for_each_token(pass, add_feed_forward);
}

static void compute_outputs(CpuBackend *cpu, const Batch *batch) {
    if (!batch->count)
        return;
    for (size_t token = 0; token < batch->count; token++)
        normalise(cpu, cpu->output_norm, token);
    if (batch->embeddings) {
        memcpy(batch->embeddings, cpu->normed.values, batch->count * cpu->shape->d_model * sizeof(float));
        return;
    }
    matrix_multiply(&cpu->compute, &cpu->normed, &(Product){&cpu->lm_head, {0, batch->count}, batch->logits},
                    1);
    scale_row(batch->logits, batch->count * cpu->shape->n_vocab, 1 / cpu->shape->logit_divisor);
}

bool cpu_forward(void *state, const Batch *batch, Error *err) {
    (void)err;
    CpuBackend *cpu = state;
    ForwardPass pass = {.cpu = cpu, .batch = *batch};
    size_t hidden_bytes = batch->count * cpu->shape->d_model * sizeof(float);
    kv_cache_prepare(&cpu->attention.cache, batch);
    if (batch->layers.first == 0)
        for_each_token(&pass, embed);
    else
        memcpy(cpu->residual, batch->hidden_states, hidden_bytes);
    for_each_token(&pass, compute_rope_angles);
    for (pass.layer = batch->layers.first; pass.layer < batch->layers.end; pass.layer++)
        run_layer(&pass);
    if (batch->layers.end == cpu->shape->n_layers)
        compute_outputs(cpu, &pass.batch);
    else
        memcpy(batch->hidden_states, cpu->residual, hidden_bytes);
    /* The process that holds the other layers runs next, perhaps on the same CPUs, so our threads must not
     * spin. */
    if (batch->layers.end - batch->layers.first < cpu->shape->n_layers)
        pool_sleep(cpu->compute.pool);
    return true;
}
