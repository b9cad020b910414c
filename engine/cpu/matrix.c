/* Divides the multiplication of matrices into strips of rows for the threads. */
#include "engine/cpu/matrix.h"

#include <string.h>

#include "common/util/alloc.h"

/* A chunk's token count is a multiple of this, so that it divides into the x86 kernels' tiles. */
enum { CHUNK_TOKEN_STEP = 24 };

static const uint8_t *panel_of_row(const Matrix *matrix, size_t row) {
    return matrix->panels + row / PANEL_ROWS * panel_bytes(matrix->type, matrix->columns);
}

void matrix_decode_row(const Matrix *matrix, size_t row, float *values) {
    panel_decode_row(matrix->type, matrix->columns, panel_of_row(matrix, row), row % PANEL_ROWS, values);
}

void activations_quantise(const Activations *activations, const Kernels *kernels, size_t token) {
    size_t blocks = activations->columns / QUANT_BLOCK;
    if (activations->blocks)
        kernels->quantize(activations->values + token * activations->columns,
                          activations->blocks + token * blocks, blocks * QUANT_BLOCK);
}

static void multiply_panels(const ComputeContext *compute, const Matrix *matrix, const Activations *input,
                            const Strip *strip, float *out, size_t out_stride) {
    bool quantised = weight_is_quantised(matrix->type);
    size_t stride = quantised ? input->columns / QUANT_BLOCK : input->columns,
           first = strip->tokens.first * stride;
    compute->kernels.matmul[matrix->type](&(MatmulArgs){
        .panel = panel_of_row(matrix, strip->first_row),
        .panels = strip->rows / PANEL_ROWS,
        .panel_stride = panel_bytes(matrix->type, matrix->columns),
        .columns = matrix->columns,
        .inputs = quantised ? (const void *)(input->blocks + first) : input->values + first,
        .input_stride = stride,
        .tokens = strip->tokens.count,
        .out = out,
        .out_stride = out_stride,
        .scratch = compute_scratch(compute, strip->thread),
    });
}

void matrix_multiply_strip(const ComputeContext *compute, const Matrix *matrix, const Activations *input,
                           const Strip *strip, float *out, size_t out_stride) {
    multiply_panels(compute, matrix, input, strip, out, out_stride);
    /* The kernels write whole panels of results, so a partial panel is multiplied one token at a time. */
    size_t left = strip->rows % PANEL_ROWS, done = strip->rows - left;
    for (size_t i = 0; left && i < strip->tokens.count; i++) {
        float whole[PANEL_ROWS];
        Strip last = {
            strip->product, strip->first_row + done, PANEL_ROWS, {strip->tokens.first + i, 1}, strip->thread};
        multiply_panels(compute, matrix, input, &last, whole, 0);
        memcpy(out + i * out_stride + done, whole, left * sizeof *out);
    }
}

typedef struct {
    const Product *products;
    size_t most_tokens, chunk_tokens;
    StripTask *task;
    const void *context;
} StripJob;

/* Threads claim rows in units as wide as the widest tile of the kernels for the type. */
static size_t unit_rows(const Matrix *matrix) {
    return weight_is_quantised(matrix->type) ? 2 * PANEL_ROWS : 4 * PANEL_ROWS;
}

static size_t unit_count(const Matrix *matrix) {
    return divide_up(matrix->rows, unit_rows(matrix));
}

/* The units of all the products are numbered consecutively. With few tokens a unit takes little time, so
 * several make one strip. */
static void run_units(void *context, size_t begin, size_t end, size_t thread) {
    const StripJob *job = context;
    for (size_t done = 0; done < job->most_tokens; done += job->chunk_tokens)
        for (size_t i = 0, base = 0; base < end; base += unit_count(job->products[i++].matrix)) {
            const Matrix *matrix = job->products[i].matrix;
            TokenRange all = job->products[i].tokens;
            size_t unit = unit_rows(matrix), last = MIN((end - base) * unit, matrix->rows),
                   rows = all.count > TOKENS_PER_CHUNK ? unit : LARGEST_STRIP;
            for (size_t row = (MAX(begin, base) - base) * unit; row < last && done < all.count; row += rows) {
                TokenRange chunk = {all.first + done, MIN(job->chunk_tokens, all.count - done)};
                job->task(job->context, &(Strip){i, row, MIN(rows, last - row), chunk, thread});
            }
        }
}

void matrix_for_each_strip(const ComputeContext *compute, const Product *products, size_t count,
                           StripTask *task, const void *context) {
    const Matrix *matrix = products->matrix;
    size_t token_bytes = matrix->columns * (weight_is_quantised(matrix->type) ? 1 : sizeof(float)), units = 0;
    StripJob job = {products, 0,
                    round_up(compute->kernels.chunk_input_bytes / token_bytes + 1, CHUNK_TOKEN_STEP), task,
                    context};
    for (size_t i = 0; i < count; i++) {
        units += unit_count(products[i].matrix);
        job.most_tokens = MAX(job.most_tokens, products[i].tokens.count);
    }
    pool_for(compute->pool, units, 1, run_units, &job);
}

typedef struct {
    const ComputeContext *compute;
    const Activations *input;
    const Product *products;
} MatmulJob;

static void store_product(const void *context, const Strip *strip) {
    const MatmulJob *job = context;
    const Product *product = &job->products[strip->product];
    size_t rows = product->matrix->rows;
    matrix_multiply_strip(job->compute, product->matrix, job->input, strip,
                          product->out + strip->tokens.first * rows + strip->first_row, rows);
}

void matrix_multiply(const ComputeContext *compute, const Activations *input, const Product *products,
                     size_t count) {
    matrix_for_each_strip(compute, products, count, store_product, &(MatmulJob){compute, input, products});
}
