/* Reads a model's hyperparameters from the keys of a GGUF file. */
#pragma once

#include "common/modelfile/gguf.h"
#include "common/modelfile/model_shape.h"

/* On entry `shape` has its architecture, and what the tensors tell: n_vocab, tied_embeddings and rope_scaled.
 * `long_rope` says whether there are tensors of LongRoPE's factors. Refuses settings that the engine does not
 * implement. */
bool gguf_read_shape(const Gguf *gguf, bool long_rope, ModelShape *shape, Error *err);
