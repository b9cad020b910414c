/* Checks the small kernels between the matmuls, and that neither a batch nor a graph changes a result. */
#include <math.h>
#include <string.h>

#include "common/modelfile/half.h"
#include "common/util/alloc.h"
#include "engine/cuda/checker.h"

static double reference_weight(const float *logits, const GpuRoute *route, size_t rank) {
    size_t n_experts = route->routing.n_experts;
    double total = 0;
    for (size_t i = 0; i < (route->normalised ? route->routing.n_used : n_experts); i++)
        total += exp((double)logits[route->normalised ? reference_expert(logits, n_experts, i) : i]);
    return exp((double)logits[reference_expert(logits, n_experts, rank)]) / total;
}

/* Every choice must be in exactly one tile, which is its expert's. */
static void check_route(GpuChecker *checker, uint32_t tokens, uint32_t n_experts, uint32_t n_used,
                        bool normalised) {
    GpuRoute route = {NULL, tokens, normalised, {.n_experts = n_experts, .n_used = n_used}};
    const float *logits;
    GpuRouting routing = checker_route(checker, route, &logits);
    size_t choices = (size_t)tokens * n_used, room = (size_t)tokens * n_experts,
           tile_count = gpu_expert_tiles(&routing, tokens);
    const float *weights = checker_download(checker, routing.weights, choices * sizeof *weights);
    const uint32_t *members = checker_download(checker, routing.members, room * sizeof *members);
    const GpuExpertTile *tiles = checker_download(checker, routing.tiles, tile_count * sizeof *tiles);
    for (size_t choice = 0; choice < choices; choice++) {
        const float *own = logits + choice / n_used * n_experts;
        size_t expert = reference_expert(own, n_experts, choice % n_used), found = 0;
        double weight = reference_weight(own, &route, choice % n_used);
        checker_compare(checker, weights[choice], (ReferenceSum){weight, weight});
        for (const GpuExpertTile *tile = tiles; tile < tiles + tile_count; tile++)
            for (size_t at = tile->first; at < MIN((size_t)tile->first + tile->count, room); at++)
                found += members[at] == choice && tile->expert == expert;
        checker_require(checker, found == 1);
    }
    for (const GpuExpertTile *tile = tiles; tile < tiles + tile_count; tile++) {
        checker_require(checker, tile->count <= GPU_FEW_TOKENS);
        choices -= tile->count;
    }
    checker_require(checker, !choices);
    checker_end_case(checker);
}

void check_routing(GpuChecker *checker) {
    check_route(checker, 1, 130, 8, true);
    check_route(checker, 5, 4, 4, false);
    check_route(checker, 3 * GPU_FEW_TOKENS + 1, 40, 3, false);
    check_route(checker, GPU_FEW_TOKENS, 2, 1, true);
}

/* Applies an RMS norm in place, unless `weights` is NULL. */
static void reference_norm(double *values, const float *weights, size_t count) {
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    for (size_t i = 0; weights && i < count; i++)
        values[i] *= weights[i] / sqrt(squares / (double)count + CHECK_EPSILON);
}

/* The tokens are the last and the first of three rows. `n_used` is 0 for no update, and 1 for no experts. */
static void check_add(GpuChecker *checker, size_t d_model, size_t n_used, bool post_norm) {
    static const uint32_t ROWS[] = {2, 0};
    CudaDevice *device = checker->device;
    size_t all = 3 * d_model, normed = COUNT_OF(ROWS) * d_model;
    CheckInput residual = checker_floats(checker, all), norm = checker_floats(checker, d_model),
               update = n_used ? checker_floats(checker, n_used * all) : (CheckInput){0},
               weights = n_used > 1 ? checker_floats(checker, 3 * n_used) : (CheckInput){0},
               update_norm = post_norm ? checker_floats(checker, d_model) : (CheckInput){0};
    GpuResidual job = {
        residual.device,
        device_copy(device, ROWS, sizeof ROWS),
        COUNT_OF(ROWS),
        (uint32_t)d_model,
        update.device,
        {.n_experts = n_used > 1 ? 8 : 0, .n_used = (uint32_t)n_used, .weights = weights.device},
        update_norm.device,
        0.25F,
        norm.device,
        CHECK_EPSILON,
        device_allocate(device, normed * sizeof(uint16_t)),
        device_allocate(device, normed * sizeof(float)),
        {norm.device, d_model * sizeof(float)}};
    device->table->add_and_normalise(device->gpu, &job);
    const float *sums = checker_download(checker, job.residual, all * sizeof(float)),
                *floats = checker_download(checker, job.normed_floats, normed * sizeof(float)),
                *halves = checker_download_halves(checker, job.normed, normed);
    for (size_t token = 0; token < COUNT_OF(ROWS); token++) {
        double *expected = checker_allocate(checker, d_model, sizeof *expected);
        for (size_t choice = ROWS[token] * n_used; choice < (ROWS[token] + 1) * n_used; choice++)
            for (size_t i = 0; i < d_model; i++)
                expected[i] +=
                    (weights.host ? weights.host[choice] : 1.0) * update.host[choice * d_model + i];
        reference_norm(expected, update_norm.host, d_model);
        for (size_t i = 0, at = ROWS[token] * d_model; i < d_model; i++, at++) {
            expected[i] = residual.host[at] + job.update_scale * expected[i];
            checker_compare(checker, sums[at], (ReferenceSum){expected[i], 1});
        }
        reference_norm(expected, norm.host, d_model);
        for (size_t i = 0, at = token * d_model; i < d_model; i++, at++) {
            checker_compare(checker, floats[at], (ReferenceSum){expected[i], 1});
            checker_require(checker, halves[at] == f16_to_float(f16_from_float(floats[at])));
        }
    }
    checker_end_case(checker);
}

void check_residual(GpuChecker *checker) {
    check_add(checker, 8, 0, false);
    check_add(checker, 4104, 1, false);
    check_add(checker, 1152, 1, true);
    check_add(checker, 72, 3, false);
    check_add(checker, 2056, 2, true);
}

static void require_same(GpuChecker *checker, const void *got, const void *expected, size_t bytes) {
    checker_require(checker, !memcmp(checker_download(checker, got, bytes), expected, bytes));
}

/* The last token of a batch must get the same bits when it runs alone. */
void check_batching(GpuChecker *checker) {
    enum { ROWS = 16, COLUMNS = 1280 };
    CudaDevice *device = checker->device;
    const float *weights;
    const uint32_t batches[] = {2, 8, 9, GPU_FEW_TOKENS};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        size_t tokens = batches[i];
        GpuMatmul job = {
            .input = checker_halves(checker, tokens * COLUMNS).device,
            .tokens = batches[i],
            .count = 1,
            .matrices = {checker_matrix(
                checker, (Tensor){.rows = ROWS, .columns = COLUMNS, .type = WEIGHT_Q4_K}, 1, &weights)},
            .scale = 1,
            .products = checker_floats(checker, tokens * ROWS).device};
        device->table->matmul(device->gpu, &job);
        const void *together =
            checker_download(checker, job.products + (tokens - 1) * ROWS, ROWS * sizeof(float));
        job.input += (tokens - 1) * COLUMNS;
        job.tokens = 1;
        device->table->matmul(device->gpu, &job);
        require_same(checker, job.products, together, ROWS * sizeof(float));
        checker_end_case(checker);
    }
}

/* Each kernel of the chain reads what the one before it wrote, and overwrites what that one read. */
static void queue_chain(const CudaDevice *device, GpuResidual add, const GpuMatmul *multiply, bool waits) {
    for (size_t round = 0; round < 4; round++) {
        device->table->add_and_normalise(device->gpu, &add);
        if (waits)
            device_wait(device);
        device->table->matmul(device->gpu, multiply);
        if (waits)
            device_wait(device);
        add.update = multiply->products;
    }
}

/* A graph, whose kernels may overlap, must give what the same kernels give when the host waits for each. */
void check_graph(GpuChecker *checker) {
    enum { TOKENS = 2, WIDTH = 128 };
    CudaDevice *device = checker->device;
    size_t count = (size_t)TOKENS * WIDTH;
    const float *weights;
    GpuResidual add = {.residual = device_allocate(device, count * sizeof(float)),
                       .tokens = TOKENS,
                       .d_model = WIDTH,
                       .update_scale = 1,
                       .norm = checker_floats(checker, WIDTH).device,
                       .epsilon = CHECK_EPSILON,
                       .normed = device_allocate(device, count * sizeof(uint16_t))};
    GpuMatmul multiply = {
        .input = add.normed,
        .tokens = TOKENS,
        .count = 1,
        .matrices = {checker_matrix(checker, (Tensor){.rows = WIDTH, .columns = WIDTH, .type = WEIGHT_Q8_0},
                                    1, &weights)},
        .scale = 1,
        .products = device_allocate(device, count * sizeof(float))};
    add.prefetch = device_prefetch(device, multiply.matrices);
    device->table->begin_capture(device->gpu);
    queue_chain(device, add, &multiply, false);
    device->table->end_capture(device->gpu, 0);
    for (size_t launch = 0; launch < 2; launch++) {
        const float *input = checker_random(checker, count);
        device->table->upload(device->gpu, add.residual, input, count * sizeof *input);
        device->table->launch_graph(device->gpu, 0);
        const void *from_graph = checker_download(checker, add.residual, count * sizeof *input);
        device->table->upload(device->gpu, add.residual, input, count * sizeof *input);
        queue_chain(device, add, &multiply, true);
        require_same(checker, add.residual, from_graph, count * sizeof *input);
        checker_end_case(checker);
    }
}
