/* Loads a model's layers onto the GPU, and queues the kernels of a forward pass. */
#include "engine/cuda/cuda.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "engine/cpu/cpu.h"
#include "engine/cuda/check.h"

/* Memory that is left free for what cuBLAS and the CUDA graph allocate later. */
#define RESERVED_BYTES ((size_t)128 << 20)

typedef struct {
    float *attention_norm, *ffn_norm;
    float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm;
    GpuMatrix query, key, value, output, gate, up, down;
    uint16_t *cache;
} GpuLayer;

typedef struct {
    const ModelFile *model;
    BackendConfig config;
    CudaDevice device;
    Backend cpu;     /* zeroed if no layer is on the CPU */
    LayerRange held; /* the layers on the device; the range may be empty */
    bool captured;

    /* These point to device memory. */
    GpuLayer *layers; /* indexed by the model's layer numbers */
    float *output_norm, *frequencies;
    GpuMatrix lm_head;
    GpuScratch scratch;
    GpuTokenPosition *positions;
    uint32_t *input_rows;
    float *residual, *queries, *keys, *values, *attention_out, *gate, *up, *logits;

    /* These point to host memory, and hold one batch. */
    float *hidden_states;
    GpuTokenPosition *host_positions;
    uint32_t *host_input_rows;
} CudaBackend;

static bool has_lm_head(const CudaBackend *cuda) {
    return cuda->held.end == cuda->model->shape.n_layers;
}

static GpuMatrix load_matrix(CudaBackend *cuda, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(cuda->model, role, layer);
    GpuMatrix matrix = device_copy_matrix(&cuda->device, tensor);
    if (matrix.values)
        tensor_evict_file(tensor);
    return matrix;
}

static float *load_vector(CudaBackend *cuda, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(cuda->model, role, layer);
    return tensor ? device_copy_vector(&cuda->device, tensor) : NULL;
}

static void load_layer(CudaBackend *cuda, size_t index) {
    const ModelShape *shape = &cuda->model->shape;
    size_t cached = cuda->config.sequences * shape->n_kv_heads * cuda->config.context * 2 * shape->head_dim;
    cuda->layers[index] = (GpuLayer){.attention_norm = load_vector(cuda, TENSOR_ATTENTION_NORM, index),
                                     .ffn_norm = load_vector(cuda, TENSOR_FFN_NORM, index),
                                     .query_bias = load_vector(cuda, TENSOR_QUERY_BIAS, index),
                                     .key_bias = load_vector(cuda, TENSOR_KEY_BIAS, index),
                                     .value_bias = load_vector(cuda, TENSOR_VALUE_BIAS, index),
                                     .query_norm = load_vector(cuda, TENSOR_QUERY_NORM, index),
                                     .key_norm = load_vector(cuda, TENSOR_KEY_NORM, index),
                                     .query = load_matrix(cuda, TENSOR_QUERY, index),
                                     .key = load_matrix(cuda, TENSOR_KEY, index),
                                     .value = load_matrix(cuda, TENSOR_VALUE, index),
                                     .output = load_matrix(cuda, TENSOR_ATTENTION_OUTPUT, index),
                                     .gate = load_matrix(cuda, TENSOR_GATE, index),
                                     .up = load_matrix(cuda, TENSOR_UP, index),
                                     .down = load_matrix(cuda, TENSOR_DOWN, index),
                                     .cache = device_allocate(&cuda->device, cached * sizeof(uint16_t))};
}

static float *allocate_rows(CudaBackend *cuda, size_t row_floats) {
    return device_allocate(&cuda->device, cuda->config.batch * row_floats * sizeof(float));
}

/* Loads and allocates all that belongs to no layer: the output matrix, RoPE's frequencies and the
 * activations. */
static void load_shared(CudaBackend *cuda) {
    const ModelShape *shape = &cuda->model->shape;
    CudaDevice *device = &cuda->device;
    size_t batch = cuda->config.batch, queries = shape->n_heads * shape->head_dim,
           widest = MAX(MAX(shape->d_model, queries), shape->d_ff);
    if (has_lm_head(cuda)) {
        cuda->lm_head = load_matrix(cuda, shape->tied_embeddings ? TENSOR_EMBEDDING : TENSOR_OUTPUT, 0);
        cuda->output_norm = load_vector(cuda, TENSOR_OUTPUT_NORM, 0);
        cuda->logits = allocate_rows(cuda, shape->n_vocab);
    }
    float *frequencies = model_file_rope(cuda->model, ROPE_MAIN, cuda->config.context).frequencies;
    cuda->frequencies = device_copy(device, frequencies, shape->head_dim / 2 * sizeof(float));
    free(frequencies);
    cuda->scratch = device_scratch(device, batch, widest, widest * shape->d_model);
    cuda->positions = device_allocate(device, batch * sizeof(GpuTokenPosition));
    cuda->input_rows = device_allocate(device, batch * sizeof(uint32_t));
    cuda->residual = allocate_rows(cuda, shape->d_model);
    cuda->queries = allocate_rows(cuda, queries);
    cuda->attention_out = allocate_rows(cuda, queries);
    cuda->keys = allocate_rows(cuda, shape->n_kv_heads * shape->head_dim);
    cuda->values = allocate_rows(cuda, shape->n_kv_heads * shape->head_dim);
    cuda->gate = allocate_rows(cuda, shape->d_ff);
    cuda->up = allocate_rows(cuda, shape->d_ff);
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
                "gpu_layers=%zu would fit; a smaller context%s needs less",
                asked, device->counted_bytes >> 20, device->info.name, free_bytes >> 20, fitting,
                cuda->config.sequences > 1 ? " or fewer slots" : "");
}

static bool check_shape(const ModelShape *shape, Error *err) {
    const Architecture *architecture = &ARCHITECTURES[shape->architecture];
    if (shape->n_experts)
        return FAIL(err, "CUDA: mixtures of experts run only with --backend cpu");
    if (architecture->has_multipliers || architecture->post_norms ||
        shape->attention_scale != 1 / sqrtf((float)shape->head_dim))
        return FAIL(err, "CUDA: this %s model runs only with --backend cpu", architecture->gguf);
    return (shape->head_dim <= GPU_LARGEST_HEAD &&
            (shape->d_model | shape->d_ff | shape->n_heads * shape->head_dim) % GPU_ROW_STEP == 0) ||
           FAIL(err, "CUDA: the model's rows must be multiples of %d long, and its heads at most %d",
                GPU_ROW_STEP, GPU_LARGEST_HEAD);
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
    if (!check_shape(&cuda->model->shape, err) || !device_open(&cuda->device, err) ||
        !device_check_once(&cuda->device, err))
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
    free(cuda->host_input_rows);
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
                          .host_input_rows = xcalloc(config->batch, sizeof(uint32_t))};
    if (load(cuda, err))
        return cuda;
    cuda_close(cuda);
    return NULL;
}

static void matmul(const CudaBackend *cuda, GpuMatmul job) {
    job.epsilon = cuda->model->shape.rms_epsilon;
    job.scratch = cuda->scratch;
    cuda->device.table->matmul(cuda->device.gpu, &job);
}

static void queue_layer(const CudaBackend *cuda, const GpuLayer *layer, uint32_t tokens) {
    const ModelShape *shape = &cuda->model->shape;
    matmul(cuda, (GpuMatmul){.input = cuda->residual,
                             .tokens = tokens,
                             .norm = layer->attention_norm,
                             .count = 3,
                             .matrices = {layer->query, layer->key, layer->value},
                             .outs = {cuda->queries, cuda->keys, cuda->values}});
    GpuAttention attention = {.positions = cuda->positions,
                              .tokens = tokens,
                              .n_heads = (uint32_t)shape->n_heads,
                              .n_kv_heads = (uint32_t)shape->n_kv_heads,
                              .head_dim = (uint32_t)shape->head_dim,
                              .context = (uint32_t)cuda->config.context,
                              .frequencies = cuda->frequencies,
                              .queries = cuda->queries,
                              .keys = cuda->keys,
                              .values = cuda->values,
                              .cache = layer->cache,
                              .out = cuda->attention_out,
                              .sliding_window = (uint32_t)shape->sliding_window,
                              .rope_attn_factor = shape->rope_attn_factor,
                              .epsilon = shape->rms_epsilon,
                              .query_bias = layer->query_bias,
                              .key_bias = layer->key_bias,
                              .value_bias = layer->value_bias,
                              .query_norm = layer->query_norm,
                              .key_norm = layer->key_norm};
    cuda->device.table->attend(cuda->device.gpu, &attention);
    matmul(cuda, (GpuMatmul){.input = cuda->attention_out,
                             .tokens = tokens,
                             .mode = GPU_ADD,
                             .count = 1,
                             .matrices = {layer->output},
                             .outs = {cuda->residual}});
    matmul(cuda, (GpuMatmul){.input = cuda->residual,
                             .tokens = tokens,
                             .norm = layer->ffn_norm,
                             .mode = GPU_SWIGLU,
                             .count = 2,
                             .matrices = {layer->gate, layer->up},
                             .outs = {cuda->gate, cuda->up}});
    matmul(cuda, (GpuMatmul){.input = cuda->gate,
                             .tokens = tokens,
                             .mode = GPU_ADD,
                             .count = 1,
                             .matrices = {layer->down},
                             .outs = {cuda->residual}});
}

static void queue_pass(const CudaBackend *cuda, uint32_t tokens, uint32_t n_outputs) {
    for (size_t layer = cuda->held.first; layer < cuda->held.end; layer++)
        queue_layer(cuda, &cuda->layers[layer], tokens);
    if (has_lm_head(cuda) && n_outputs)
        matmul(cuda, (GpuMatmul){.input = cuda->residual,
                                 .input_rows = n_outputs < tokens ? cuda->input_rows : NULL,
                                 .tokens = n_outputs,
                                 .norm = cuda->output_norm,
                                 .count = 1,
                                 .matrices = {cuda->lm_head},
                                 .outs = {cuda->logits}});
}

/* A single token runs as one CUDA graph, which is faster than launching each layer's kernels one by one. */
static void run_pass(CudaBackend *cuda, uint32_t tokens, uint32_t n_outputs) {
    const CudaDevice *device = &cuda->device;
    if (tokens > 1) {
        queue_pass(cuda, tokens, n_outputs);
        return;
    }
    if (!cuda->captured) {
        device->table->begin_capture(device->gpu);
        queue_pass(cuda, 1, 1);
        device->table->end_capture(device->gpu);
        cuda->captured = true;
    }
    device->table->launch_graph(device->gpu);
}

/* Fills `cuda->hidden_states` with the input of the device's first layer. The embedding matrix stays in the
 * mapped file, because a token needs only one row of it. */
static bool gather_input(CudaBackend *cuda, const Batch *batch, Error *err) {
    size_t d_model = cuda->model->shape.d_model;
    const Tensor *embedding = model_file_tensor(cuda->model, TENSOR_EMBEDDING, 0);
    if (batch->layers.first)
        memcpy(cuda->hidden_states, batch->hidden_states, batch->count * d_model * sizeof(float));
    if (cuda->cpu.state)
        return backend_forward(
            &cuda->cpu,
            &(Batch){batch->items, batch->count, cuda->cpu.config.layers, cuda->hidden_states, NULL, NULL},
            err);
    for (size_t i = 0; !batch->layers.first && i < batch->count; i++)
        WEIGHT_TYPES[embedding->type].decode(tensor_row(embedding, (size_t)batch->items[i].token),
                                             cuda->hidden_states + i * d_model, d_model);
    return true;
}

static bool cuda_forward(void *state, const Batch *batch, Error *err) {
    CudaBackend *cuda = state;
    const CudaDevice *device = &cuda->device;
    const ModelShape *shape = &cuda->model->shape;
    if (batch->layers.first != cuda->config.layers.first || batch->layers.end != cuda->config.layers.end)
        return FAIL(err, "CUDA: a batch must pass through all of its layers");
    if (cuda->held.first == cuda->held.end)
        return backend_forward(&cuda->cpu, batch, err);
    if (batch->embeddings && has_lm_head(cuda))
        return FAIL(err, "CUDA: embeddings are computed only with --backend cpu");
    if (!gather_input(cuda, batch, err))
        return false;
    uint32_t tokens = (uint32_t)batch->count, n_outputs = 0;
    for (uint32_t i = 0; i < tokens; i++) {
        cuda->host_positions[i] = (GpuTokenPosition){batch->items[i].position, batch->items[i].sequence};
        if (batch->items[i].wants_logits)
            cuda->host_input_rows[n_outputs++] = i;
    }
    size_t hidden_bytes = tokens * shape->d_model * sizeof(float);
    device->table->upload(device->gpu, cuda->residual, cuda->hidden_states, hidden_bytes);
    device->table->upload(device->gpu, cuda->positions, cuda->host_positions,
                          tokens * sizeof(GpuTokenPosition));
    device->table->upload(device->gpu, cuda->input_rows, cuda->host_input_rows,
                          n_outputs < tokens ? n_outputs * sizeof(uint32_t) : 0);
    run_pass(cuda, tokens, n_outputs);
    if (has_lm_head(cuda))
        device->table->download(device->gpu, batch->logits, cuda->logits,
                                n_outputs * shape->n_vocab * sizeof(float));
    else
        device->table->download(device->gpu, batch->hidden_states, cuda->residual, hidden_bytes);
    return device_check(device, err);
}

static bool cuda_copy_prefix(void *state, PrefixCopy copy, Error *err) {
    CudaBackend *cuda = state;
    const CudaDevice *device = &cuda->device;
    size_t heads = cuda->model->shape.n_kv_heads, per_position = 2 * cuda->model->shape.head_dim,
           per_head = cuda->config.context * per_position;
    for (const GpuLayer *layer = cuda->layers + cuda->held.first; layer < cuda->layers + cuda->held.end;
         layer++)
        for (size_t head = 0; head < heads; head++)
            device->table->copy(device->gpu, layer->cache + (copy.to * heads + head) * per_head,
                                layer->cache + (copy.from * heads + head) * per_head,
                                copy.count * per_position * sizeof *layer->cache);
    return device_check(device, err) && (!cuda->cpu.state || backend_copy_prefix(&cuda->cpu, copy, err));
}

static void cuda_describe(const void *state, cJSON *settings) {
    const CudaBackend *cuda = state;
    json_add_text(settings, "device", cuda->device.info.name);
    json_add_size(settings, "gpu_layers", cuda->held.end - cuda->held.first);
    json_add_size(settings, "cpu_layers", cuda->config.cpu_layers);
    json_add_text(settings, "gpu_kv_type", "f16");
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
