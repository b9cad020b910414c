/* RoPE's frequencies, with each kind of scaling applied. */
#include <math.h>

#include "common/modelfile/model_file.h"
#include "common/util/alloc.h"

/* The number, not always whole, of the pair that turns this many times within the original context. */
static double yarn_pair(const ModelShape *shape, double turns) {
    return (double)shape->head_dim * log((double)shape->yarn.n_ctx_orig / (2 * M_PI * turns)) /
           (2 * log((double)shape->rope_theta));
}

/* How much of the scaling factor applies to a pair, from 0 to 1. */
static double scaled_share(const ModelShape *shape, size_t pair) {
    const Yarn *yarn = &shape->yarn;
    if (!yarn->n_ctx_orig)
        return 1;
    double low = yarn_pair(shape, yarn->beta_fast), high = yarn_pair(shape, yarn->beta_slow);
    low = fmax(yarn->truncate ? floor(low) : low, 0);
    high = fmin(yarn->truncate ? ceil(high) : high, (double)shape->head_dim - 1);
    return fmin(fmax(((double)pair - low) / fmax(high - low, 0.001), 0), 1);
}

static void scale_frequencies(const ModelFile *model, size_t context, float *frequencies) {
    const ModelShape *shape = &model->shape;
    /* All keys in a KV cache must use the same frequencies. So, as in llama.cpp, LongRoPE chooses its factors
     * by the size of the context, and not by the current position. */
    TensorRole role = TENSOR_ROPE_FACTORS;
    if (shape->n_ctx_orig)
        role = context > shape->n_ctx_orig ? TENSOR_LONG_FACTORS : TENSOR_SHORT_FACTORS;
    const Tensor *tensor = model_file_tensor(model, role, 0);
    float *factors = xcalloc(shape->head_dim / 2, sizeof *factors);
    if (tensor)
        tensor_decode_vector(tensor, factors);
    for (size_t pair = 0; pair < shape->head_dim / 2; pair++) {
        double share = scaled_share(shape, pair);
        frequencies[pair] /= tensor ? factors[pair] : (float)(1 / (1 - share + share / shape->rope_factor));
    }
    free(factors);
}

Rope model_file_rope(const ModelFile *model, RopeKind kind, size_t context) {
    const ModelShape *shape = &model->shape;
    size_t pairs = shape->head_dim / 2;
    float theta = kind == ROPE_MAIN ? shape->rope_theta : shape->sliding_rope_theta;
    Rope rope = {xcalloc(pairs, sizeof(float)), kind == ROPE_MAIN ? shape->rope_attn_factor : 1};
    for (size_t pair = 0; pair < pairs; pair++)
        rope.frequencies[pair] = 1 / powf(theta, (float)pair / (float)pairs);
    if (kind == ROPE_MAIN)
        scale_frequencies(model, context, rope.frequencies);
    return rope;
}
