#include "engine/cuda/cuda.h"

#include <string.h>

#include "common/util/alloc.h"
#include "engine/cpu/cpu.h"
#include "engine/cuda/check.h"

/* For what cuBLAS and the graph allocate by themselves, later. */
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
    Device device;
    Backend cpu;     /* zeroed if it has no layers */
    LayerRange held; /* on the device; it may be empty */
    bool recorded;

    /* On the device. */
    GpuLayer *layers; /* by the model's numbering */
    float *output_norm, *frequencies;
    GpuMatrix head;
    GpuScratch scratch;
    GpuPlace *places;
    uint32_t *picks;
    float *residual, *queries, *keys, *values, *attended, *gate, *up, *logits;

    /* On the host, for one batch. */
    float *hidden;
    GpuPlace *host_places;
    uint32_t *host_picks;
} Cuda;

static bool has_head(const Cuda *cuda) {
    return cuda->held.end == cuda->model->shape.layers;
}

static GpuMatrix load_matrix(Cuda *cuda, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(cuda->model, role, layer);
    GpuMatrix matrix = device_copy_matrix(&cuda->device, tensor);
    if (matrix.values)
        tensor_evict_file(tensor);
    return matrix;
}

static float *load_vector(Cuda *cuda, TensorRole role, size_t layer) {
    const Tensor *tensor = model_file_tensor(cuda->model, role, layer);
    return tensor ? device_copy_vector(&cuda->device, tensor) : NULL;
}

static void load_layer(Cuda *cuda, size_t index) {
    const ModelShape *shape = &cuda->model->shape;
    size_t cached = cuda->config.sequences * shape->kv_heads * cuda->config.context * 2 * shape->head_size;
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

static float *allocate_rows(Cuda *cuda, size_t width) {
    return device_allocate(&cuda->device, cuda->config.batch * width * sizeof(float));
}

/* All that is not a layer. */
static void load_rest(Cuda *cuda) {
    const ModelShape *shape = &cuda->model->shape;
    Device *device = &cuda->device;
    size_t batch = cuda->config.batch, queries = shape->heads * shape->head_size,
           widest = MAX(MAX(shape->width, queries), shape->hidden);
    if (has_head(cuda)) {
        cuda->head = load_matrix(cuda, shape->tied ? TENSOR_EMBEDDING : TENSOR_OUTPUT, 0);
        cuda->output_norm = load_vector(cuda, TENSOR_OUTPUT_NORM, 0);
        cuda->logits = allocate_rows(cuda, shape->vocab);
    }
    float *frequencies = model_file_rope_frequencies(cuda->model, cuda->config.context);
    cuda->frequencies = device_copy(device, frequencies, shape->head_size / 2 * sizeof(float));
    free(frequencies);
    cuda->scratch = device_scratch(device, batch, widest, widest * shape->width);
    cuda->places = device_allocate(device, batch * sizeof(GpuPlace));
    cuda->picks = device_allocate(device, batch * sizeof(uint32_t));
    cuda->residual = allocate_rows(cuda, shape->width);
    cuda->queries = allocate_rows(cuda, queries);
    cuda->attended = allocate_rows(cuda, queries);
    cuda->keys = allocate_rows(cuda, shape->kv_heads * shape->head_size);
    cuda->values = allocate_rows(cuda, shape->kv_heads * shape->head_size);
    cuda->gate = allocate_rows(cuda, shape->hidden);
    cuda->up = allocate_rows(cuda, shape->hidden);
}

/* By a dry run of the loading itself, from the last layer down. */
static bool check_memory(Cuda *cuda, Error *err) {
    Device *device = &cuda->device;
    size_t free_bytes = device->table->free_bytes(device->gpu), fitting = 0,
           asked = cuda->held.end - cuda->held.first;
    device->counting = true;
    device->counted_bytes = RESERVED_BYTES;
    load_rest(cuda);
    for (size_t layer = cuda->held.end; layer-- > cuda->held.first;) {
        load_layer(cuda, layer);
        fitting += device->counted_bytes <= free_bytes;
    }
    device->counting = false;
    return device_check(device, err) &&
           (fitting == asked || FAIL(err,
                                     "CUDA: too little memory: %zu layers need %zu MiB, and %s has %zu MiB "
                                     "free. gpu_layers=%zu would fit; a smaller context%s needs less",
                                     asked, device->counted_bytes >> 20, device->info.name, free_bytes >> 20,
                                     fitting, cuda->config.sequences > 1 ? " or fewer slots" : ""));
}

static bool check_shape(const ModelShape *shape, Error *err) {
    return (shape->head_size <= GPU_LARGEST_HEAD &&
            (shape->width | shape->hidden | shape->heads * shape->head_size) % GPU_ROW_STEP == 0) ||
           FAIL(err, "CUDA: the model's rows must be multiples of %d long, and its heads at most %d",
                GPU_ROW_STEP, GPU_LARGEST_HEAD);
}

static bool load(Cuda *cuda, Error *err) {
    BackendConfig below = cuda->config;
    below.layers.end = cuda->held.first;
    bool offloads = cuda->held.first < cuda->held.end;
    WeightType kv_type;
    if (!backend_kv_type(&cuda->config, &kv_type, err))
        return false;
    if (offloads && kv_type != WEIGHT_F16)
        return FAIL(err, "CUDA: its KV cache is F16, and cannot be %s", WEIGHT_TYPES[kv_type].name);
    if (!check_shape(&cuda->model->shape, err) || !device_open(&cuda->device, err) ||
        !device_check_once(&cuda->device, err) || (offloads && !check_memory(cuda, err)) ||
        (cuda->config.cpu_layers && !backend_open(&cuda->cpu, &CPU_BACKEND, cuda->model, &below, err)))
        return false;
    if (offloads)
        load_rest(cuda);
    for (size_t layer = cuda->held.first; layer < cuda->held.end; layer++)
        load_layer(cuda, layer);
    return device_check(&cuda->device, err);
}

static void cuda_close(void *state) {
    Cuda *cuda = state;
    backend_close(&cuda->cpu);
    device_close(&cuda->device);
    free(cuda->layers);
    free(cuda->hidden);
    free(cuda->host_places);
    free(cuda->host_picks);
    free(cuda);
}

static void *cuda_open(const ModelFile *model, const BackendConfig *config, Error *err) {
    Cuda *cuda = xcalloc(1, sizeof *cuda);
    *cuda = (Cuda){.model = model,
                   .config = *config,
                   .held = {config->layers.first + config->cpu_layers, config->layers.end},
                   .layers = xcalloc(model->shape.layers, sizeof(GpuLayer)),
                   .hidden = xcalloc(config->batch * model->shape.width, sizeof(float)),
                   .host_places = xcalloc(config->batch, sizeof(GpuPlace)),
                   .host_picks = xcalloc(config->batch, sizeof(uint32_t))};
    if (load(cuda, err))
        return cuda;
    cuda_close(cuda);
    return NULL;
}

static void multiply(const Cuda *cuda, GpuProduct product) {
    product.epsilon = cuda->model->shape.rms_epsilon;
    product.scratch = cuda->scratch;
    cuda->device.table->multiply(cuda->device.gpu, &product);
}

static void queue_layer(const Cuda *cuda, const GpuLayer *layer, uint32_t tokens) {
    const ModelShape *shape = &cuda->model->shape;
    multiply(cuda, (GpuProduct){.input = cuda->residual,
                                .tokens = tokens,
                                .norm = layer->attention_norm,
                                .count = 3,
                                .matrices = {layer->query, layer->key, layer->value},
                                .outs = {cuda->queries, cuda->keys, cuda->values}});
    cuda->device.table->attend(cuda->device.gpu, &(GpuAttention){cuda->places,
                                                                 tokens,
                                                                 (uint32_t)shape->heads,
                                                                 (uint32_t)shape->kv_heads,
                                                                 (uint32_t)shape->head_size,
                                                                 (uint32_t)cuda->config.context,
                                                                 cuda->frequencies,
                                                                 cuda->queries,
                                                                 cuda->keys,
                                                                 cuda->values,
                                                                 layer->cache,
                                                                 cuda->attended,
                                                                 (uint32_t)shape->window,
                                                                 shape->rope_gain,
                                                                 shape->rms_epsilon,
                                                                 layer->query_bias,
                                                                 layer->key_bias,
                                                                 layer->value_bias,
                                                                 layer->query_norm,
                                                                 layer->key_norm});
    multiply(cuda, (GpuProduct){.input = cuda->attended,
                                .tokens = tokens,
                                .mode = GPU_ADD,
                                .count = 1,
                                .matrices = {layer->output},
                                .outs = {cuda->residual}});
    multiply(cuda, (GpuProduct){.input = cuda->residual,
                                .tokens = tokens,
                                .norm = layer->ffn_norm,
                                .mode = GPU_GATED,
                                .count = 2,
                                .matrices = {layer->gate, layer->up},
                                .outs = {cuda->gate, cuda->up}});
    multiply(cuda, (GpuProduct){.input = cuda->gate,
                                .tokens = tokens,
                                .mode = GPU_ADD,
                                .count = 1,
                                .matrices = {layer->down},
                                .outs = {cuda->residual}});
}

static void queue_pass(const Cuda *cuda, uint32_t tokens, uint32_t wanted) {
    for (size_t layer = cuda->held.first; layer < cuda->held.end; layer++)
        queue_layer(cuda, &cuda->layers[layer], tokens);
    if (has_head(cuda) && wanted)
        multiply(cuda, (GpuProduct){.input = cuda->residual,
                                    .picks = wanted < tokens ? cuda->picks : NULL,
                                    .tokens = wanted,
                                    .norm = cuda->output_norm,
                                    .count = 1,
                                    .matrices = {cuda->head},
                                    .outs = {cuda->logits}});
}

/* A single token is one graph, which saves launching its ten kernels a layer one by one. */
static void run_pass(Cuda *cuda, uint32_t tokens, uint32_t wanted) {
    const Device *device = &cuda->device;
    if (tokens > 1) {
        queue_pass(cuda, tokens, wanted);
        return;
    }
    if (!cuda->recorded) {
        device->table->begin_recording(device->gpu);
        queue_pass(cuda, 1, 1);
        device->table->end_recording(device->gpu);
        cuda->recorded = true;
    }
    device->table->replay(device->gpu);
}

/* The rows that enter the device's first layer. The embedding stays in the file, since a token needs one row
 * of it. */
static bool gather_input(Cuda *cuda, const Batch *batch, Error *err) {
    size_t width = cuda->model->shape.width;
    const Tensor *embedding = model_file_tensor(cuda->model, TENSOR_EMBEDDING, 0);
    if (batch->layers.first)
        memcpy(cuda->hidden, batch->hidden, batch->count * width * sizeof(float));
    if (cuda->cpu.state)
        return backend_forward(
            &cuda->cpu, &(Batch){batch->items, batch->count, cuda->cpu.config.layers, cuda->hidden, NULL},
            err);
    for (size_t i = 0; !batch->layers.first && i < batch->count; i++)
        WEIGHT_TYPES[embedding->type].decode(tensor_row(embedding, (size_t)batch->items[i].token),
                                             cuda->hidden + i * width, width);
    return true;
}

static bool cuda_forward(void *state, const Batch *batch, Error *err) {
    Cuda *cuda = state;
    const Device *device = &cuda->device;
    const ModelShape *shape = &cuda->model->shape;
    if (batch->layers.first != cuda->config.layers.first || batch->layers.end != cuda->config.layers.end)
        return FAIL(err, "CUDA: a batch must pass through all of its layers");
    if (cuda->held.first == cuda->held.end)
        return backend_forward(&cuda->cpu, batch, err);
    if (!gather_input(cuda, batch, err))
        return false;
    uint32_t tokens = (uint32_t)batch->count, wanted = 0;
    for (uint32_t i = 0; i < tokens; i++) {
        cuda->host_places[i] = (GpuPlace){batch->items[i].position, batch->items[i].sequence};
        if (batch->items[i].wants_logits)
            cuda->host_picks[wanted++] = i;
    }
    size_t hidden_bytes = tokens * shape->width * sizeof(float);
    device->table->upload(device->gpu, cuda->residual, cuda->hidden, hidden_bytes);
    device->table->upload(device->gpu, cuda->places, cuda->host_places, tokens * sizeof(GpuPlace));
    device->table->upload(device->gpu, cuda->picks, cuda->host_picks,
                          wanted < tokens ? wanted * sizeof(uint32_t) : 0);
    run_pass(cuda, tokens, wanted);
    if (has_head(cuda))
        device->table->download(device->gpu, batch->logits, cuda->logits,
                                wanted * shape->vocab * sizeof(float));
    else
        device->table->download(device->gpu, batch->hidden, cuda->residual, hidden_bytes);
    return device_check(device, err);
}

static void cuda_describe(const void *state, cJSON *settings) {
    const Cuda *cuda = state;
    json_add_text(settings, "device", cuda->device.info.name);
    json_add_size(settings, "gpu_layers", cuda->held.end - cuda->held.first);
    json_add_size(settings, "cpu_layers", cuda->config.cpu_layers);
    json_add_text(settings, "gpu_kv_type", "f16");
    json_add_size(settings, "cuda_driver", (size_t)cuda->device.info.driver);
    json_add_size(settings, "bandwidth_gbs", (size_t)cuda->device.info.bandwidth_gbs);
    if (cuda->cpu.state)
        cuda->cpu.kind->describe(cuda->cpu.state, settings);
}

const BackendKind CUDA_BACKEND = {"cuda", cuda_open, cuda_forward, cuda_describe, cuda_close, NULL};
