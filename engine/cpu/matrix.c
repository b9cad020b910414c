/* Splits the packing and the multiplication of matrices into chunks of panels for the threads. */
#include "engine/cpu/matrix.h"

#include <string.h>

#include "common/util/alloc.h"

/* A long prompt is multiplied in chunks of tokens, whose inputs fit in the smallest common L2 cache together
 * with one panel. */
enum { CHUNK_INPUT_BYTES = 192 << 10 };
/* A chunk's token count is a multiple of this, so that it divides into the x86 kernels' tiles. */
enum { CHUNK_TOKEN_STEP = 24 };

static size_t panel_count(size_t rows) {
    return divide_up(rows, PANEL_ROWS);
}

static const uint8_t *panel_at(const Matrix *matrix, size_t panel) {
    return matrix->panels + panel * panel_bytes(matrix->type, matrix->columns);
}

size_t matrix_bytes(const Tensor *tensor) {
    return panel_count(tensor->rows) * panel_bytes(tensor->type, tensor->columns);
}

typedef struct {
    const Tensor *tensor;
    uint8_t *memory;
} PackJob;

static void pack_panels(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const PackJob *job = context;
    const Tensor *tensor = job->tensor;
    for (size_t panel = begin; panel < end; panel++) {
        /* If the rows do not fill the last panel, the last row is repeated. The extra results are never
         * stored. */
        const uint8_t *rows[PANEL_ROWS];
        for (size_t i = 0; i < PANEL_ROWS; i++)
            rows[i] = tensor_row(tensor, MIN(panel * PANEL_ROWS + i, tensor->rows - 1));
        panel_pack(tensor->type, tensor->columns, rows,
                   job->memory + panel * panel_bytes(tensor->type, tensor->columns));
    }
}

Matrix matrix_pack(const Tensor *tensor, uint8_t *memory, ThreadPool *pool) {
    size_t panels = panel_count(tensor->rows);
    pool_for(pool, panels, divide_up(panels, pool_size(pool)), pack_panels, &(PackJob){tensor, memory});
    return (Matrix){tensor->type, tensor->rows, tensor->columns, memory};
}

void matrix_decode_row(const Matrix *matrix, size_t row, float *values) {
    panel_decode_row(matrix->type, matrix->columns, panel_at(matrix, row / PANEL_ROWS), row % PANEL_ROWS,
                     values);
}

typedef struct {
    const ComputeContext *compute;
    const float *input;
    size_t tokens, columns;
    const MatmulOutput *outputs;
    size_t output_count;
} MatmulJob;

static bool is_quantised(const Matrix *matrix) {
    return weight_is_quantised(matrix->type);
}

static void quantize_tokens(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const MatmulJob *job = context;
    job->compute->kernels.quantize(job->input + begin * job->columns,
                                   job->compute->blocks + begin * job->columns / QUANT_BLOCK,
                                   (end - begin) * job->columns);
}

static void multiply_panel(const MatmulJob *job, const MatmulOutput *output, size_t panel, size_t first,
                           size_t tokens, size_t thread) {
    const Matrix *matrix = output->matrix;
    size_t stride = is_quantised(matrix) ? job->columns / QUANT_BLOCK : job->columns;
    size_t rows = MIN(PANEL_ROWS, matrix->rows - panel * PANEL_ROWS);
    float spare[PANEL_ROWS];
    /* The kernel always writes PANEL_ROWS results, so a partial panel is multiplied one token at a time into
     * `spare`. */
    for (size_t step = rows == PANEL_ROWS ? tokens : 1, token = first; token < first + tokens;
         token += step) {
        float *out = output->out + token * matrix->rows + panel * PANEL_ROWS;
        const void *inputs = is_quantised(matrix) ? (const void *)(job->compute->blocks + token * stride)
                                                  : job->input + token * stride;
        job->compute->kernels.matmul[matrix->type](&(MatmulArgs){
            panel_at(matrix, panel), job->columns, inputs, stride, step, rows == PANEL_ROWS ? out : spare,
            matrix->rows, false, compute_scratch(job->compute, thread)});
        if (rows < PANEL_ROWS)
            memcpy(out, spare, rows * sizeof *out);
    }
}

/* The panels of all the job's matrices are numbered consecutively, and this task does those from `begin` to
 * `end`. */
static void multiply_panels(void *context, size_t begin, size_t end, size_t thread) {
    const MatmulJob *job = context;
    size_t token_bytes = job->columns * (is_quantised(job->outputs->matrix) ? 1 : sizeof(float));
    size_t chunk_tokens = round_up(CHUNK_INPUT_BYTES / token_bytes + 1, CHUNK_TOKEN_STEP);
    for (size_t first = 0; first < job->tokens; first += chunk_tokens)
        for (size_t i = 0, base = 0; i < job->output_count; i++) {
            size_t next = base + panel_count(job->outputs[i].matrix->rows);
            for (size_t panel = MAX(begin, base); panel < MIN(end, next); panel++)
                multiply_panel(job, &job->outputs[i], panel - base, first,
                               MIN(chunk_tokens, job->tokens - first), thread);
            base = next;
        }
}

void matrix_multiply(const ComputeContext *compute, const float *input, size_t tokens,
                     const MatmulOutput *outputs, size_t output_count) {
    MatmulJob job = {compute, input, tokens, outputs->matrix->columns, outputs, output_count};
    size_t panels = 0;
    bool quantised = false;
    for (size_t i = 0; i < output_count; i++) {
        panels += panel_count(outputs[i].matrix->rows);
        quantised |= is_quantised(outputs[i].matrix);
    }
    if (quantised)
        pool_for(compute->pool, tokens, TOKENS_PER_CHUNK, quantize_tokens, &job);
    /* Decoding is fastest when each thread reads one long stream of weights. A prompt is faster with smaller
     * chunks, which balance the load between threads of unequal speed. */
    size_t chunks = pool_size(compute->pool) * (tokens < TOKENS_PER_CHUNK ? 1 : 6);
    pool_for(compute->pool, panels, divide_up(panels, chunks), multiply_panels, &job);
}
