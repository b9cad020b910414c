/* Opens the CPU back end: repacks the weights into panels, and allocates all the memory that a forward pass
 * needs. */
#include "engine/cpu/cpu.h"

#include "common/util/alloc.h"
#include "engine/cpu/arena.h"

static size_t held_bytes(const Tensor *tensor) {
    return round_up(tensor_is_vector(tensor) ? tensor->columns * sizeof(float) : repack_bytes(tensor),
                    CACHE_LINE_BYTES);
}

static void *take_memory(CpuBackend *cpu, const Tensor *tensor) {
    cpu->weights_used += held_bytes(tensor);
    return (uint8_t *)cpu->weights.data + cpu->weights_used - held_bytes(tensor);
}

static float *load_vector(CpuBackend *cpu, const ModelFile *model, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(model, role, layer);
    if (!tensor)
        return NULL;
    float *values = take_memory(cpu, tensor);
    tensor_decode_vector(tensor, values);
    /* A page fault also maps the file's pages nearby, up to a huge page. */
    tensor_evict_file(tensor);
    return values;
}

static Matrix load_tensor(CpuBackend *cpu, const Tensor *tensor) {
    return repack_add(&cpu->repack, tensor, take_memory(cpu, tensor));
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
    if (has_lm_head) {
        cpu->lm_head = load_matrix(cpu, model, lm_head, 0);
        cpu->output_norm = load_vector(cpu, model, TENSOR_OUTPUT_NORM, 0);
    }
    if (!has_lm_head || !model->shape.tied_embeddings)
        cpu->embedding = model_file_tensor(model, TENSOR_EMBEDDING, 0);
    cpu->layers = xcalloc(model->shape.n_layers, sizeof *cpu->layers);
    cpu->mlps = xcalloc(model->shape.n_layers * model_shape_mlp_count(&model->shape), sizeof *cpu->mlps);
    for (size_t index = held.first; index < held.end; index++)
        load_layer(cpu, model, index);
    return repack_run(&cpu->repack, cpu->compute.pool, err);
}

static Activations take_activations(const CpuBackend *cpu, Arena *arena, size_t rows, size_t columns) {
    Activations activations = {.values = arena_take_floats(arena, rows * columns), .columns = columns};
    if (cpu->has_quantised_weights)
        activations.blocks = arena_take(arena, rows * (columns / QUANT_BLOCK), sizeof(ActivationBlock));
    return activations;
}

/* Points the activations into `memory`, and returns their size. */
static size_t lay_out_activations(CpuBackend *cpu, uint8_t *memory) {
    const ModelShape *shape = cpu->shape;
    size_t batch = cpu->batch, routes = batch * shape->n_experts_used, threads = pool_size(cpu->compute.pool),
           queries = shape->n_heads * shape->head_dim, keys = shape->n_kv_heads * shape->head_dim;
    Arena arena = {memory, 0};
    cpu->residual = arena_take_floats(&arena, batch * shape->d_model);
    cpu->update = arena_take_floats(&arena, batch * shape->d_model);
    cpu->queries = arena_take_floats(&arena, batch * queries);
    cpu->keys = arena_take_floats(&arena, batch * keys);
    cpu->values = arena_take_floats(&arena, batch * keys);
    cpu->normed = take_activations(cpu, &arena, batch, shape->d_model);
    cpu->attention_out = take_activations(cpu, &arena, batch, queries);
    for (RopeKind kind = 0; kind < ROPE_KIND_COUNT; kind++)
        cpu->rope_cos_sin[kind] = arena_take_floats(&arena, batch * shape->head_dim);
    cpu->output_items = arena_take(&arena, batch, sizeof *cpu->output_items);
    cpu->inner = take_activations(cpu, &arena, MAX(batch, routes), shape->d_ff);
    cpu->gate_and_up = arena_take_floats(&arena, threads * 2 * batch * LARGEST_STRIP);
    cpu->products = arena_take(&arena, model_shape_mlp_count(shape), sizeof *cpu->products);
    cpu->router_scores = arena_take_floats(&arena, batch * shape->n_experts);
    cpu->routes = arena_take(&arena, routes, sizeof *cpu->routes);
    cpu->expert_work = arena_take(&arena, shape->n_experts, sizeof *cpu->expert_work);
    cpu->expert_inputs = take_activations(cpu, &arena, routes, shape->d_model);
    cpu->expert_outputs = arena_take_floats(&arena, routes * shape->d_model);
    cpu->compute.scratch_bytes = matmul_scratch_bytes(MAX(MAX(shape->d_model, shape->d_ff), queries));
    cpu->compute.scratch = arena_take(&arena, threads, cpu->compute.scratch_bytes);
    return arena.used;
}

static bool reserve_activations(CpuBackend *cpu, size_t batch, Error *err) {
    cpu->batch = batch;
    if (!page_alloc(&cpu->activations, lay_out_activations(cpu, NULL), "activations", err))
        return false;
    lay_out_activations(cpu, cpu->activations.data);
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
    free(cpu);
}

static void *cpu_open(const ModelFile *model, const BackendConfig *config, Error *err) {
    CpuBackend *cpu = xcalloc(1, sizeof *cpu);
    cpu->shape = &model->shape;
    for (size_t i = 0; i < model->tensor_count; i++)
        cpu->has_quantised_weights |= weight_is_quantised(model->tensors[i].type);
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

static size_t cpu_resumable_prefix(const void *state, size_t sequence, size_t count) {
    const CpuBackend *cpu = state;
    return block_tables_resumable_prefix(&cpu->attention.cache.pools[KV_POOL_SLIDING].blocks, sequence,
                                         count);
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
                                 .resumable_prefix = cpu_resumable_prefix,
                                 .describe = cpu_describe,
                                 .close = cpu_close};
