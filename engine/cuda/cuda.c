/* Loads a model's layers onto the GPU, and allocates all that a forward pass needs there. */
#include "engine/cuda/cuda.h"

#include "common/util/alloc.h"
#include "engine/cpu/cpu.h"
#include "engine/cuda/check.h"
#include "engine/cuda/state.h"

/* Memory that is left free for what cuBLAS and the CUDA graphs allocate later. */
#define RESERVED_BYTES ((size_t)128 << 20)
/* One thread block merges a token's splits, so with more of them the merge would take longer than they do. */
enum { MOST_SPLITS = 64 };

_Static_assert((int)MOST_EXPERTS <= (int)GPU_MOST_EXPERTS, "the router must take any model's experts");

/* Loads `count` tensors as one matrix. */
static GpuMatrix load_matrix(CudaBackend *cuda, TensorRole role, size_t layer, size_t count) {
    const Tensor *tensors = model_file_tensor(cuda->model, role, layer);
    GpuMatrix matrix = tensors ? device_copy_matrix(&cuda->device, tensors, count) : (GpuMatrix){0};
    for (size_t i = 0; matrix.values && i < count; i++)
        if (!i || tensors[i].file.data != tensors[i - 1].file.data)
            tensor_evict_file(&tensors[i]);
    return matrix;
}

static float *load_vector(CudaBackend *cuda, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(cuda->model, role, layer);
    return tensor ? device_copy_vector(&cuda->device, tensor) : NULL;
}

/* The F16 values of one KV head of one sequence, in its first `positions` positions. */
static size_t cached_values(const CudaBackend *cuda, size_t positions) {
    return positions * 2 * gpu_padded_head((uint32_t)cuda->model->shape.head_dim);
}

static void load_layer(CudaBackend *cuda, size_t index) {
    const ModelShape *shape = &cuda->model->shape;
    LayerAttention attention = model_shape_attention(shape, index);
    size_t mlps = model_shape_mlp_count(shape),
           cached = cuda->config.sequences * shape->n_kv_heads * cached_values(cuda, cuda->config.context);
    cuda->layers[index] =
        (GpuLayer){.attention_norm = load_vector(cuda, TENSOR_ATTENTION_NORM, index),
                   .attention_post_norm = load_vector(cuda, TENSOR_ATTENTION_POST_NORM, index),
                   .ffn_norm = load_vector(cuda, TENSOR_FFN_NORM, index),
                   .ffn_post_norm = load_vector(cuda, TENSOR_FFN_POST_NORM, index),
                   .head_steps = {.biases = {load_vector(cuda, TENSOR_QUERY_BIAS, index),
                                             load_vector(cuda, TENSOR_KEY_BIAS, index),
                                             load_vector(cuda, TENSOR_VALUE_BIAS, index)},
                                  .norms = {load_vector(cuda, TENSOR_QUERY_NORM, index),
                                            load_vector(cuda, TENSOR_KEY_NORM, index)},
                                  .epsilon = shape->rms_epsilon,
                                  .rope_frequencies = cuda->ropes[attention.rope].frequencies,
                                  .rope_gain = cuda->ropes[attention.rope].gain},
                   .query = load_matrix(cuda, TENSOR_QUERY, index, 1),
                   .key = load_matrix(cuda, TENSOR_KEY, index, 1),
                   .value = load_matrix(cuda, TENSOR_VALUE, index, 1),
                   .output = load_matrix(cuda, TENSOR_ATTENTION_OUTPUT, index, 1),
                   .router = load_matrix(cuda, TENSOR_ROUTER, index, 1),
                   .gate = load_matrix(cuda, TENSOR_GATE, index, mlps),
                   .up = load_matrix(cuda, TENSOR_UP, index, mlps),
                   .down = load_matrix(cuda, TENSOR_DOWN, index, mlps),
                   .sliding_window = (uint32_t)attention.window,
                   .cache = device_allocate(&cuda->device, (cached + GPU_CACHE_SLACK) * sizeof(uint16_t))};
}

static void *allocate_for_batch(CudaBackend *cuda, size_t bytes_per_token) {
    return device_allocate(&cuda->device, cuda->config.batch * bytes_per_token);
}

/* A token that is decoded alone may be split enough to fill the device once. A larger batch shares the same
 * room, so a long prompt is not split at all. */
static void allocate_attention(CudaBackend *cuda) {
    const ModelShape *shape = &cuda->model->shape;
    uint32_t head_dim = (uint32_t)shape->head_dim;
    size_t blocks = GPU_ATTENTION_BLOCKS * (size_t)cuda->device.info.multiprocessors;
    cuda->most_splits = MAX(MIN(blocks / shape->n_kv_heads, MOST_SPLITS), 1);
    cuda->partial_count = MIN(cuda->config.batch, GPU_FEW_TOKENS) * cuda->most_splits;
    cuda->partials = device_allocate(&cuda->device, cuda->partial_count * shape->n_heads *
                                                        gpu_partial_floats(head_dim) * sizeof(float));
    cuda->counters = device_zeros(&cuda->device, cuda->config.batch * shape->n_heads * sizeof(uint32_t));
    cuda->positions = allocate_for_batch(cuda, sizeof(GpuTokenPosition));
    cuda->runs = allocate_for_batch(cuda, sizeof(GpuRun));
    cuda->queries = allocate_for_batch(cuda, shape->n_heads * gpu_padded_head(head_dim) * sizeof(uint16_t));
    cuda->attention_out = allocate_for_batch(cuda, shape->n_heads * head_dim * sizeof(uint16_t));
}

static void allocate_matmuls(CudaBackend *cuda) {
    const ModelShape *shape = &cuda->model->shape;
    size_t choices = MAX(shape->n_experts_used, 1),
           heads = (shape->n_heads + 2 * shape->n_kv_heads) * shape->head_dim,
           widest = MAX(MAX(heads, choices * 2 * shape->d_ff), MAX(shape->d_model, shape->n_experts));
    cuda->routing =
        device_routing(&cuda->device, shape->n_experts, shape->n_experts_used, cuda->config.batch);
    cuda->residual = allocate_for_batch(cuda, shape->d_model * sizeof(float));
    cuda->normed = allocate_for_batch(cuda, shape->d_model * sizeof(uint16_t));
    cuda->products = allocate_for_batch(cuda, widest * sizeof(float));
    cuda->gated = allocate_for_batch(cuda, choices * shape->d_ff * sizeof(uint16_t));
    cuda->update = allocate_for_batch(cuda, choices * shape->d_model * sizeof(float));
    cuda->dequantized_count = MAX(heads, shape->d_ff) * shape->d_model;
    cuda->dequantized = device_allocate(&cuda->device, cuda->dequantized_count * sizeof(uint16_t));
}

/* Loads and allocates all that belongs to no layer: the output matrix, RoPE's frequencies and the
 * activations. */
static void load_shared(CudaBackend *cuda) {
    const ModelShape *shape = &cuda->model->shape;
    if (cuda_has_lm_head(cuda)) {
        cuda->lm_head = load_matrix(cuda, shape->tied_embeddings ? TENSOR_EMBEDDING : TENSOR_OUTPUT, 0, 1);
        cuda->output_norm = load_vector(cuda, TENSOR_OUTPUT_NORM, 0);
        cuda->output_rows = allocate_for_batch(cuda, sizeof(uint32_t));
        cuda->logits = device_allocate(&cuda->device,
                                       MIN(cuda->config.batch, LOGIT_ROWS) * shape->n_vocab * sizeof(float));
    }
    for (RopeKind kind = 0; kind < model_shape_rope_count(shape); kind++) {
        Rope rope = model_file_rope(cuda->model, kind, cuda->config.context);
        cuda->ropes[kind] = (Rope){
            device_copy(&cuda->device, rope.frequencies, shape->head_dim / 2 * sizeof(float)), rope.gain};
        free(rope.frequencies);
    }
    allocate_attention(cuda);
    allocate_matmuls(cuda);
}

/* Checks that the layers fit in the device's free memory, by a dry run of the loading code. It counts from
 * the last layer down, so that the error can say how many layers would fit. */
static bool check_memory(CudaBackend *cuda, Error *err) {
    CudaDevice *device = &cuda->device;
    size_t free_bytes = device->table->free_bytes(device->gpu), fitting = 0,
           asked = cuda->held.end - cuda->held.first;
    device->dry_run = true;
    device->counted_bytes = RESERVED_BYTES;
    load_shared(cuda);
    for (size_t layer = cuda->held.end; layer-- > cuda->held.first;) {
        load_layer(cuda, layer);
        if (device->counted_bytes <= free_bytes)
            fitting++;
    }
    device->dry_run = false;
    if (!device_check(device, err))
        return false;
    if (fitting == asked)
        return true;
    return FAIL(err,
                "CUDA: too little memory: %zu layers need %zu MiB, and %s has %zu MiB free. "
                "gpu_layers=%zu would fit; a smaller context or batch%s needs less",
                asked, device->counted_bytes >> 20, device->info.name, free_bytes >> 20, fitting,
                cuda->config.sequences > 1 ? ", or fewer slots," : "");
}

static bool check_shape(const ModelShape *shape, Error *err) {
    return (shape->head_dim <= GPU_LARGEST_HEAD &&
            (shape->d_model | shape->d_ff | shape->n_heads * shape->head_dim) % GPU_ROW_STEP == 0) ||
           FAIL(err, "CUDA: the model's rows must be multiples of %d long, and its heads at most %d",
                GPU_ROW_STEP, GPU_LARGEST_HEAD);
}

/* Safetensors files can give each expert a type of its own. */
static bool check_expert_types(const ModelFile *model, Error *err) {
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++)
        if (tensor->expert && tensor->type != tensor[-1].type)
            return FAIL(err, "CUDA: the experts of layer %zu must have one type, and not both %s and %s",
                        tensor->layer, WEIGHT_TYPES[tensor[-1].type].name, WEIGHT_TYPES[tensor->type].name);
    return true;
}

static bool load(CudaBackend *cuda, Error *err) {
    BackendConfig cpu_config = cuda->config;
    cpu_config.layers.end = cuda->held.first;
    bool offloads = cuda->held.first < cuda->held.end;
    WeightType kv_type;
    if (!backend_kv_type(&cuda->config, &kv_type, err))
        return false;
    if (offloads && kv_type != WEIGHT_F16)
        return FAIL(err, "CUDA: its KV cache is F16, and cannot be %s", WEIGHT_TYPES[kv_type].name);
    if (!check_shape(&cuda->model->shape, err) || !check_expert_types(cuda->model, err) ||
        !device_open(&cuda->device, err) || !device_check_once(&cuda->device, err))
        return false;
    if (offloads && !check_memory(cuda, err))
        return false;
    if (cuda->config.cpu_layers && !backend_open(&cuda->cpu, &CPU_BACKEND, cuda->model, &cpu_config, err))
        return false;
    if (offloads)
        load_shared(cuda);
    for (size_t layer = cuda->held.first; layer < cuda->held.end; layer++)
        load_layer(cuda, layer);
    return device_check(&cuda->device, err);
}

static void cuda_close(void *state) {
    CudaBackend *cuda = state;
    backend_close(&cuda->cpu);
    device_close(&cuda->device);
    free(cuda->layers);
    free(cuda->hidden_states);
    free(cuda->host_positions);
    free(cuda->host_runs);
    free(cuda->host_output_rows);
    free(cuda);
}

static void *cuda_open(const ModelFile *model, const BackendConfig *config, Error *err) {
    CudaBackend *cuda = xcalloc(1, sizeof *cuda);
    *cuda = (CudaBackend){.model = model,
                          .config = *config,
                          .held = {config->layers.first + config->cpu_layers, config->layers.end},
                          .layers = xcalloc(model->shape.n_layers, sizeof(GpuLayer)),
                          .hidden_states = xcalloc(config->batch * model->shape.d_model, sizeof(float)),
                          .host_positions = xcalloc(config->batch, sizeof(GpuTokenPosition)),
                          .host_runs = xcalloc(config->batch, sizeof(GpuRun)),
                          .host_output_rows = xcalloc(config->batch, sizeof(uint32_t))};
    if (load(cuda, err))
        return cuda;
    cuda_close(cuda);
    return NULL;
}

static bool cuda_copy_prefix(void *state, PrefixCopy copy, Error *err) {
    CudaBackend *cuda = state;
    const CudaDevice *device = &cuda->device;
    size_t heads = cuda->model->shape.n_kv_heads, per_head = cached_values(cuda, cuda->config.context);
    for (const GpuLayer *layer = cuda->layers + cuda->held.first; layer < cuda->layers + cuda->held.end;
         layer++)
        for (size_t head = 0; head < heads; head++)
            device->table->copy(device->gpu, layer->cache + (copy.to * heads + head) * per_head,
                                layer->cache + (copy.from * heads + head) * per_head,
                                cached_values(cuda, copy.count) * sizeof *layer->cache);
    return device_check(device, err) && (!cuda->cpu.state || backend_copy_prefix(&cuda->cpu, copy, err));
}

static void cuda_describe(const void *state, cJSON *settings) {
    const CudaBackend *cuda = state;
    json_add_text(settings, "device", cuda->device.info.name);
    json_add_size(settings, "gpu_layers", cuda->held.end - cuda->held.first);
    json_add_size(settings, "cpu_layers", cuda->config.cpu_layers);
    json_add_text(settings, "gpu_kv_type", "f16");
    json_add_text(settings, "kernel_overlap", cuda->device.info.overlaps ? "on" : "off");
    json_add_size(settings, "cuda_driver", (size_t)cuda->device.info.driver);
    json_add_size(settings, "bandwidth_gbs", (size_t)cuda->device.info.bandwidth_gbs);
    if (cuda->cpu.state)
        cuda->cpu.kind->describe(cuda->cpu.state, settings);
}

const BackendKind CUDA_BACKEND = {.name = "cuda",
                                  .open = cuda_open,
                                  .forward = cuda_forward,
                                  .copy_prefix = cuda_copy_prefix,
                                  .describe = cuda_describe,
                                  .close = cuda_close};
