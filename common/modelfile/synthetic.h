/* Seeded random weights in the shapes of public models. They cost what the real ones cost, need no
 * download, and are the same on every machine. */
#pragma once

#include "common/modelfile/gguf_write.h"

/* Changes whenever the bytes would, so that a cached file is never taken for another. */
enum { SYNTHETIC_VERSION = 1 };

/* Shapes are named tiny, 135m, 1b and 8b. */
const ModelShape *synthetic_shape(const char *name, Error *err);
bool synthetic_write(const ModelShape *shape, const GgufOutput *output, Error *err);
