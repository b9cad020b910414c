/* The forward pass on the GPU, as common/modelfile/model_shape.h describes it. It only queues kernels, and
 * waits once, for the results. Start reading at cuda_forward, at the end of the file. */
#include <string.h>

#include "common/util/alloc.h"
#include "engine/cuda/state.h"

static void matmul(const CudaBackend *cuda, GpuMatmul job) {
    job.products = job.products ? job.products : cuda->products;
    job.dequantized = cuda->dequantized;
    job.dequantized_count = cuda->dequantized_count;
    cuda->device.table->matmul(cuda->device.gpu, &job);
}

static GpuMatmul plain_product(const uint16_t *input, uint32_t tokens, const GpuMatrix *matrix, float *out) {
    return (GpuMatmul){
        .input = input, .tokens = tokens, .count = 1, .matrices = {*matrix}, .scale = 1, .products = out};
}

/* A prompt's matmuls are not limited by the memory, so nothing is prefetched for them. */
static GpuPrefetch prefetch(const CudaBackend *cuda, uint32_t tokens, const GpuMatrix *next) {
    return tokens <= GPU_FEW_TOKENS ? device_prefetch(&cuda->device, next) : (GpuPrefetch){0};
}

/* Adds `job`'s update to the residual, and normalises the sum for the matrix `next`, unless that is NULL. */
static void add_and_normalise(const CudaBackend *cuda, GpuResidual job, uint32_t tokens, const float *norm,
                              const GpuMatrix *next) {
    const ModelShape *shape = &cuda->model->shape;
    job.residual = cuda->residual;
    job.tokens = tokens;
    job.d_model = (uint32_t)shape->d_model;
    job.update_scale = shape->residual_scale;
    job.norm = norm;
    job.epsilon = shape->rms_epsilon;
    job.normed = cuda->normed;
    job.prefetch = next ? prefetch(cuda, tokens, next) : (GpuPrefetch){0};
    cuda->device.table->add_and_normalise(cuda->device.gpu, &job);
}

static void queue_attention(const CudaBackend *cuda, const GpuLayer *layer, uint32_t tokens) {
    const ModelShape *shape = &cuda->model->shape;
    GpuHeads heads = {cuda->positions,
                      (uint32_t)shape->n_heads,
                      (uint32_t)shape->n_kv_heads,
                      (uint32_t)shape->head_dim,
                      (uint32_t)cuda->config.context,
                      cuda->queries,
                      layer->cache};
    matmul(cuda, (GpuMatmul){.input = cuda->normed,
                             .tokens = tokens,
                             .count = 3,
                             .matrices = {layer->query, layer->key, layer->value},
                             .mode = GPU_HEADS,
                             .heads = heads,
                             .head_steps = layer->head_steps});
    GpuAttention attention = {.heads = heads,
                              .tokens = tokens,
                              .runs = cuda->runs,
                              .run_count = cuda->run_count,
                              .sliding_window = layer->sliding_window,
                              .scale = shape->attention_scale,
                              .out = cuda->attention_out,
                              .splits =
                                  (uint32_t)MAX(MIN(cuda->most_splits, cuda->partial_count / tokens), 1),
                              .partials = cuda->partials,
                              .counters = cuda->counters,
                              .prefetch = prefetch(cuda, tokens, &layer->output)};
    cuda->device.table->attend(cuda->device.gpu, &attention);
    matmul(cuda, plain_product(cuda->attention_out, tokens, &layer->output, cuda->update));
}

static void queue_feed_forward(const CudaBackend *cuda, const GpuLayer *layer, uint32_t tokens) {
    const ModelShape *shape = &cuda->model->shape;
    if (shape->n_experts) {
        matmul(cuda, plain_product(cuda->normed, tokens, &layer->router, cuda->products));
        cuda->device.table->route(
            cuda->device.gpu, &(GpuRoute){cuda->products, tokens, !shape->raw_expert_weights, cuda->routing});
    }
    bool gelu = ARCHITECTURES[shape->architecture].activation == ACTIVATION_GELU;
    matmul(cuda, (GpuMatmul){.input = cuda->normed,
                             .tokens = tokens,
                             .count = 2,
                             .matrices = {layer->gate, layer->up},
                             .routing = cuda->routing,
                             .mode = gelu ? GPU_GEGLU : GPU_SWIGLU,
                             .gated = cuda->gated});
    GpuMatmul down = plain_product(cuda->gated, tokens, &layer->down, cuda->update);
    down.routing = cuda->routing;
    down.input_by_choice = true;
    matmul(cuda, down);
}

static GpuResidual feed_forward_update(const CudaBackend *cuda, const GpuLayer *layer) {
    return (GpuResidual){
        .update = cuda->update, .routing = cuda->routing, .update_norm = layer->ffn_post_norm};
}

/* The kernel that normalises a step's input also adds the previous step's update. So the last layer's update
 * is left for the caller to add. */
static void queue_layers(const CudaBackend *cuda, uint32_t tokens) {
    GpuResidual pending = {0};
    for (size_t index = cuda->held.first; index < cuda->held.end; index++) {
        const GpuLayer *layer = &cuda->layers[index];
        add_and_normalise(cuda, pending, tokens, layer->attention_norm, &layer->query);
        queue_attention(cuda, layer, tokens);
        pending = (GpuResidual){.update = cuda->update, .update_norm = layer->attention_post_norm};
        add_and_normalise(cuda, pending, tokens, layer->ffn_norm,
                          cuda->routing.n_experts ? &layer->router : &layer->gate);
        queue_feed_forward(cuda, layer, tokens);
        pending = feed_forward_update(cuda, layer);
    }
}

/* A few tokens run as one CUDA graph, which is faster than launching the kernels one by one. A graph depends
 * only on the number of tokens, and is captured when that number first occurs. */
static void run_layers(CudaBackend *cuda, uint32_t tokens) {
    const CudaDevice *device = &cuda->device;
    if (tokens > GPU_FEW_TOKENS) {
        cuda->run_count = gpu_find_runs(cuda->host_positions, tokens, cuda->host_runs);
        device->table->upload(device->gpu, cuda->runs, cuda->host_runs, cuda->run_count * sizeof(GpuRun));
        queue_layers(cuda, tokens);
        return;
    }
    if (!cuda->captured[tokens - 1]) {
        device->table->begin_capture(device->gpu);
        queue_layers(cuda, tokens);
        device->table->end_capture(device->gpu, tokens - 1);
        cuda->captured[tokens - 1] = true;
    }
    device->table->launch_graph(device->gpu, tokens - 1);
}

/* Fetches the logits or the embeddings of the `count` tokens that want them. If none does, this still waits,
 * so that the time of a batch includes its work. */
static void fetch_outputs(const CudaBackend *cuda, const Batch *batch, GpuResidual last, uint32_t count) {
    const CudaDevice *device = &cuda->device;
    const ModelShape *shape = &cuda->model->shape;
    size_t width = batch->embeddings ? shape->d_model : shape->n_vocab;
    float *from = batch->embeddings ? cuda->products : cuda->logits,
          *to = batch->embeddings ? batch->embeddings : batch->logits;
    last.normed_floats = batch->embeddings ? from : NULL;
    if (!count)
        device_wait(device);
    for (uint32_t done = 0, rows; done < count; done += rows) {
        rows = batch->embeddings ? count : MIN(count - done, LOGIT_ROWS);
        last.rows = rows < batch->count ? cuda->output_rows + done : NULL;
        add_and_normalise(cuda, last, rows, cuda->output_norm, batch->embeddings ? NULL : &cuda->lm_head);
        GpuMatmul head = plain_product(cuda->normed, rows, &cuda->lm_head, cuda->logits);
        head.scale = 1 / shape->logit_divisor;
        if (!batch->embeddings)
            matmul(cuda, head);
        device->table->download(device->gpu, to + done * width, from, rows * width * sizeof(float));
    }
}

/* Fills `cuda->hidden_states` with the input of the device's first layer. The embedding matrix stays in the
 * mapped file, because a token needs only one row of it. */
static bool gather_input(CudaBackend *cuda, const Batch *batch, Error *err) {
    const ModelShape *shape = &cuda->model->shape;
    const Tensor *embedding = model_file_tensor(cuda->model, TENSOR_EMBEDDING, 0);
    if (batch->layers.first)
        memcpy(cuda->hidden_states, batch->hidden_states, batch->count * shape->d_model * sizeof(float));
    if (cuda->cpu.state)
        return backend_forward(&cuda->cpu,
                               &(Batch){.items = batch->items,
                                        .count = batch->count,
                                        .layers = cuda->cpu.config.layers,
                                        .hidden_states = cuda->hidden_states},
                               err);
    for (size_t token = 0; !batch->layers.first && token < batch->count; token++) {
        float *row = cuda->hidden_states + token * shape->d_model;
        WEIGHT_TYPES[embedding->type].decode(tensor_row(embedding, (size_t)batch->items[token].token), row,
                                             shape->d_model);
        for (size_t i = 0; shape->embedding_scale != 1 && i < shape->d_model; i++)
            row[i] *= shape->embedding_scale;
    }
    return true;
}

/* Uploads the tokens' hidden states and positions, and returns how many of the tokens want logits. */
static uint32_t upload_batch(CudaBackend *cuda, const Batch *batch) {
    const CudaDevice *device = &cuda->device;
    uint32_t wanted = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        cuda->host_positions[i] = (GpuTokenPosition){batch->items[i].position, batch->items[i].sequence};
        if (batch->items[i].wants_logits)
            cuda->host_output_rows[wanted++] = i;
    }
    device->table->upload(device->gpu, cuda->residual, cuda->hidden_states,
                          batch->count * cuda->model->shape.d_model * sizeof(float));
    device->table->upload(device->gpu, cuda->positions, cuda->host_positions,
                          batch->count * sizeof(GpuTokenPosition));
    if (cuda_has_lm_head(cuda) && (wanted < batch->count || wanted > LOGIT_ROWS))
        device->table->upload(device->gpu, cuda->output_rows, cuda->host_output_rows,
                              wanted * sizeof(uint32_t));
    return wanted;
}

bool cuda_forward(void *state, const Batch *batch, Error *err) {
    CudaBackend *cuda = state;
    const CudaDevice *device = &cuda->device;
    if (batch->layers.first != cuda->config.layers.first || batch->layers.end != cuda->config.layers.end)
        return FAIL(err, "CUDA: a batch must pass through all of its layers");
    if (cuda->held.first == cuda->held.end)
        return backend_forward(&cuda->cpu, batch, err);
    if (!gather_input(cuda, batch, err))
        return false;
    uint32_t tokens = (uint32_t)batch->count, wanted = upload_batch(cuda, batch);
    run_layers(cuda, tokens);
    GpuResidual last = feed_forward_update(cuda, &cuda->layers[cuda->held.end - 1]);
    if (cuda_has_lm_head(cuda)) {
        fetch_outputs(cuda, batch, last, wanted);
    } else {
        add_and_normalise(cuda, last, tokens, NULL, NULL);
        device->table->download(device->gpu, batch->hidden_states, cuda->residual,
                                tokens * cuda->model->shape.d_model * sizeof(float));
    }
    return device_check(device, err);
}
