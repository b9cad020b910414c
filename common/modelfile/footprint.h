/* The memory and the work that each layer of a GGUF model needs, for any architecture and tensor type. Only
 * the header is read, so the tensor data may be missing. Counts are doubles, so that no header can make them
 * overflow. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct {
    double bytes;
    /* What one token reads. This leaves out the experts that the token is not routed to. */
    double used_bytes, used_weights;
    double expert_bytes, used_expert_bytes; /* the routed experts' parts of `bytes` and `used_bytes` */
    double cached_values;                   /* numbers in the KV cache for each position */
    double sliding_window;                  /* the sliding window, in positions; 0 for full attention */
    double state_bytes;                     /* the state of a recurrent (SSM) layer */
    bool attends, recurs;
} LayerFootprint;

typedef struct {
    char architecture[64];
    LayerFootprint *layers; /* the transformer blocks, and then the output layer */
    size_t layer_count;
    /* The embedding matrices, of which a token reads only one row. */
    double input_bytes;
    /* The part of input_bytes that the output layer counts too, when the embeddings are tied. */
    double tied_bytes;
    double weights, active_weights; /* the second leaves out the experts that a token is not routed to */
    double n_vocab, d_model;
    double scratch;     /* the most floats of activations that a token needs in a feed-forward step */
    double n_ctx_train; /* 0 if the header does not give it */
} Footprint;

/* `path` may be any part of a split model. Errors name the file. Release `footprint` afterwards, even on
 * failure. */
bool footprint_read(Footprint *footprint, const char *path, Error *err);
void footprint_release(Footprint *footprint);
/* The total size of the model's tensors. */
double footprint_bytes(const Footprint *footprint);
