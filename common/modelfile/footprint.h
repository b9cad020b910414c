/* What each layer of a GGUF model holds and does, for any architecture and tensor type. It comes from the
 * header alone, so the file may end there. Counts are doubles, which no header can overflow. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct {
    double bytes;
    double used_bytes, used_weights; /* by one token, which leaves out the experts that it does not choose */
    double cached_values;            /* keys and values, for each position */
    double window;                   /* how many positions it looks back; 0 for all */
    double state_bytes;              /* of a recurrent layer */
    bool attends, recurs;
} LayerFootprint;

typedef struct {
    char architecture[64];
    LayerFootprint *layers; /* the blocks, and then the output layer */
    size_t layer_count;
    double input_bytes; /* embeddings, of which a token reads only a row */
    double tied_bytes;  /* those of them that are counted in the output layer too */
    double weights;
    double vocab, width;
    double scratch;         /* the most floats that a token has in a feed-forward step */
    double trained_context; /* 0 if it is not given */
} Footprint;

/* `path` may be any part of a split model. Errors name the file. Release it afterwards, even on failure. */
bool footprint_read(Footprint *footprint, const char *path, Error *err);
void footprint_release(Footprint *footprint);
/* Of all the tensors in the file. */
double footprint_bytes(const Footprint *footprint);
