/* Writes a model as a GGUF file that llama.cpp opens. It holds one row in memory at a time, and the file
 * appears whole or not at all. */
#pragma once

#include "common/modelfile/model_file.h"
#include "common/util/progress.h"

/* Fills `values` with one row of `tensor`, in the layout that GGUF uses. Rows are requested in order. */
typedef void RowSource(const ModelFile *model, const Tensor *tensor, size_t row, float *values);

typedef struct {
    const char *path;
    const char *name;
    /* The type of the matrices. Vectors and routers stay F32, and a matrix whose rows are not whole blocks
     * becomes F16. */
    WeightType type;
    const Progress *progress;
} GgufOutput;

bool gguf_write(const ModelFile *model, RowSource *source, const GgufOutput *output, Error *err);
/* Converts the model at `source_path`, which may be in any form that model_file_open reads. */
bool gguf_convert(const char *source_path, const GgufOutput *output, Error *err);
