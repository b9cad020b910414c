/* Opens the CPU back end: repacks the weights into panels, and allocates all the memory that a forward pass
 * needs. */
#include "engine/cpu/cpu.h"

#include "common/util/alloc.h"

enum { CACHE_LINE = 64, SMALL_PAGE = 4 << 10, HUGE_PAGE = 2 << 20, EVICTION_BYTES = 4 << 20 };

static size_t held_bytes(const Tensor *tensor) {
    return round_up(tensor_is_vector(tensor) ? tensor->columns * sizeof(float) : matrix_bytes(tensor),
                    CACHE_LINE);
}

static void *take_memory(CpuBackend *cpu, const Tensor *tensor) {
    cpu->weights_used += held_bytes(tensor);
    return (uint8_t *)cpu->weights.data + cpu->weights_used - held_bytes(tensor);
}

static float *load_vector(CpuBackend *cpu, const ModelFile *model, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(model, role, layer);
    float *values = tensor ? take_memory(cpu, tensor) : NULL;
    if (tensor)
        tensor_decode_vector(tensor, values);
    return values;
}

/* The file's pages are dropped after a matrix is copied, so the weights are never all resident twice.
 * Dropping them takes a walk over the whole mapping, so small experts share one. */
static Matrix load_tensor(CpuBackend *cpu, const Tensor *tensor) {
    Matrix matrix = matrix_pack(tensor, take_memory(cpu, tensor), cpu->compute.pool);
    size_t bytes = held_bytes(tensor);
    if (tensor->expert % divide_up(EVICTION_BYTES, bytes) == 0 || tensor->expert + 1 == cpu->shape->n_experts)
        tensor_evict_file(tensor);
    return matrix;
}

static Matrix load_matrix(CpuBackend *cpu, const ModelFile *model, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(model, role, layer);
    return tensor ? load_tensor(cpu, tensor) : (Matrix){0};
}

/* An expert's three matrices lie together, in the order in which a token reads them. */
static const Mlp *load_mlps(CpuBackend *cpu, const ModelFile *model, size_t layer) {
    const Tensor *gates = model_file_tensor(model, TENSOR_GATE, layer),
                 *ups = model_file_tensor(model, TENSOR_UP, layer),
                 *downs = model_file_tensor(model, TENSOR_DOWN, layer);
    size_t count = model_shape_mlp_count(&model->shape);
    Mlp *mlps = cpu->mlps + layer * count;
    for (size_t i = 0; i < count; i++) {
        mlps[i].gate = load_tensor(cpu, gates + i);
        mlps[i].up = load_tensor(cpu, ups + i);
        mlps[i].down = load_tensor(cpu, downs + i);
    }
    return mlps;
}

static void load_layer(CpuBackend *cpu, const ModelFile *model, size_t index) {
    CpuLayer *layer = &cpu->layers[index];
    layer->attention_norm = load_vector(cpu, model, TENSOR_ATTENTION_NORM, index);
    layer->query_bias = load_vector(cpu, model, TENSOR_QUERY_BIAS, index);
    layer->key_bias = load_vector(cpu, model, TENSOR_KEY_BIAS, index);
    layer->value_bias = load_vector(cpu, model, TENSOR_VALUE_BIAS, index);
    layer->query_norm = load_vector(cpu, model, TENSOR_QUERY_NORM, index);
    layer->key_norm = load_vector(cpu, model, TENSOR_KEY_NORM, index);
    layer->query = load_matrix(cpu, model, TENSOR_QUERY, index);
    layer->key = load_matrix(cpu, model, TENSOR_KEY, index);
    layer->value = load_matrix(cpu, model, TENSOR_VALUE, index);
    layer->output = load_matrix(cpu, model, TENSOR_ATTENTION_OUTPUT, index);
    layer->ffn_norm = load_vector(cpu, model, TENSOR_FFN_NORM, index);
    layer->attention_post_norm = load_vector(cpu, model, TENSOR_ATTENTION_POST_NORM, index);
    layer->ffn_post_norm = load_vector(cpu, model, TENSOR_FFN_POST_NORM, index);
    layer->router = load_matrix(cpu, model, TENSOR_ROUTER, index);
    layer->mlps = load_mlps(cpu, model, index);
}

static void touch_pages(void *memory, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t at = begin; at < end; at += SMALL_PAGE)
        ((volatile uint8_t *)memory)[at] = 0;
}

static bool load_weights(CpuBackend *cpu, const ModelFile *model, LayerRange held, Error *err) {
    bool has_lm_head = held.end == model->shape.n_layers;
    TensorRole lm_head = model->shape.tied_embeddings ? TENSOR_EMBEDDING : TENSOR_OUTPUT;
    size_t bytes = 0;
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        bool in_held_layer =
            tensor->role >= TENSOR_ATTENTION_NORM && tensor->layer >= held.first && tensor->layer < held.end;
        bool in_output_layer = tensor->role == lm_head || tensor->role == TENSOR_OUTPUT_NORM;
        if (in_held_layer || (has_lm_head && in_output_layer))
            bytes += held_bytes(tensor);
    }
    if (!page_alloc(&cpu->weights, bytes, "the weights", err))
        return false;
    page_prefer_huge(&cpu->weights);
    /* A matrix is briefly in memory twice, so the largest is loaded first, while little else is resident. */
    if (has_lm_head) {
        cpu->lm_head = load_matrix(cpu, model, lm_head, 0);
        cpu->output_norm = load_vector(cpu, model, TENSOR_OUTPUT_NORM, 0);
    }
    if (!has_lm_head || !model->shape.tied_embeddings)
        cpu->embedding = model_file_tensor(model, TENSOR_EMBEDDING, 0);
    /* Fault the remaining pages in beforehand. Otherwise the threads that pack one matrix would wait for each
     * other while the kernel clears the same huge page. */
    pool_for(cpu->compute.pool, bytes - cpu->weights_used, 4 * HUGE_PAGE, touch_pages,
             (uint8_t *)cpu->weights.data + cpu->weights_used);
    cpu->layers = xcalloc(model->shape.n_layers, sizeof *cpu->layers);
    cpu->mlps = xcalloc(model->shape.n_layers * model_shape_mlp_count(&model->shape), sizeof *cpu->mlps);
    for (size_t index = held.first; index < held.end; index++)
        load_layer(cpu, model, index);
    return true;
}

static bool reserve_activations(CpuBackend *cpu, size_t batch, Error *err) {
    const ModelShape *shape = cpu->shape;
    size_t queries = shape->n_heads * shape->head_dim, keys = shape->n_kv_heads * shape->head_dim;
    const struct {
        float **rows;
        size_t row_floats;
    } buffers[] = {
        {&cpu->residual, shape->d_model},
        {&cpu->normed, shape->d_model},
        {&cpu->update, shape->d_model},
        {&cpu->queries, queries},
        {&cpu->keys, keys},
        {&cpu->values, keys},
        {&cpu->attention_out, queries},
        {&cpu->gate, shape->d_ff},
        {&cpu->up, shape->d_ff},
        {&cpu->rope_cos_sin[ROPE_MAIN], shape->head_dim},
        {&cpu->rope_cos_sin[ROPE_SLIDING], shape->head_dim},
        {&cpu->router_scores, shape->n_experts},
        {&cpu->expert_weights, shape->n_experts},
        {&cpu->expert_inputs, shape->n_experts ? shape->d_model : 0},
        {&cpu->expert_outputs, shape->n_experts ? shape->d_model : 0},
    };
    size_t bytes = 0, widest = 0;
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        bytes += round_up(batch * buffers[i].row_floats * sizeof(float), CACHE_LINE);
        widest = MAX(widest, buffers[i].row_floats);
    }
    cpu->compute.scratch_bytes = matmul_scratch_bytes(widest);
    size_t scratch_bytes = pool_size(cpu->compute.pool) * cpu->compute.scratch_bytes;
    if (!page_alloc(&cpu->activations,
                    bytes + scratch_bytes + batch * (widest / QUANT_BLOCK) * sizeof(ActivationBlock),
                    "activations", err))
        return false;
    uint8_t *next = cpu->activations.data;
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        *buffers[i].rows = (void *)next;
        next += round_up(batch * buffers[i].row_floats * sizeof(float), CACHE_LINE);
    }
    cpu->compute.scratch = next;
    cpu->compute.blocks = (void *)(next + scratch_bytes);
    cpu->output_items = xcalloc(batch, sizeof *cpu->output_items);
    cpu->expert_tokens = xcalloc(batch, sizeof *cpu->expert_tokens);
    return true;
}

static void cpu_close(void *state) {
    CpuBackend *cpu = state;
    pool_free(cpu->compute.pool);
    attention_release(&cpu->attention);
    page_free(&cpu->weights);
    page_free(&cpu->activations);
    free(cpu->layers);
    free(cpu->mlps);
    for (RopeKind kind = 0; kind < ROPE_KIND_COUNT; kind++)
        free(cpu->ropes[kind].frequencies);
    free(cpu->expert_tokens);
    free(cpu->output_items);
    free(cpu);
}

static void *cpu_open(const ModelFile *model, const BackendConfig *config, Error *err) {
    CpuBackend *cpu = xcalloc(1, sizeof *cpu);
    cpu->shape = &model->shape;
    if (isa_choose(config->isa, &cpu->isa, err))
        cpu->compute.pool = pool_new(config->threads, err);
    if (!cpu->compute.pool || !attention_init(&cpu->attention, cpu->shape, config, err) ||
        !reserve_activations(cpu, config->batch, err) || !load_weights(cpu, model, config->layers, err)) {
        cpu_close(cpu);
        return NULL;
    }
    cpu->compute.kernels = kernels_for(cpu->isa);
    for (RopeKind kind = 0; kind < model_shape_rope_count(cpu->shape); kind++)
        cpu->ropes[kind] = model_file_rope(model, kind, config->context);
    return cpu;
}

static bool cpu_copy_prefix(void *state, PrefixCopy copy, Error *err) {
    (void)err;
    CpuBackend *cpu = state;
    kv_cache_copy_prefix(&cpu->attention.cache, copy);
    return true;
}

static void cpu_describe(const void *state, cJSON *settings) {
    const CpuBackend *cpu = state;
    json_add_text(settings, "isa", isa_name(cpu->isa));
    json_add_size(settings, "threads", pool_size(cpu->compute.pool));
    json_add_text(settings, "kv_type", WEIGHT_TYPES[cpu->attention.cache.type].name);
}

const BackendKind CPU_BACKEND = {.name = "cpu",
                                 .open = cpu_open,
                                 .forward = cpu_forward,
                                 .copy_prefix = cpu_copy_prefix,
                                 .describe = cpu_describe,
                                 .close = cpu_close};
