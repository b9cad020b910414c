/* Writes a model as a GGUF file that llama.cpp opens. It holds one row in memory at a time, and the file
 * appears whole or not at all. */
#pragma once

#include "common/modelfile/model_file.h"
#include "common/os/progress.h"

/* Gives the values of one row, in GGUF's order. Rows are asked for in order. */
typedef void RowSource(const ModelFile *model, const Tensor *tensor, size_t row, float *values);

typedef struct {
    const char *path;
    const char *name;
    /* For matrices. Vectors stay F32, and rows that are not whole blocks become F16. */
    WeightType type;
    const Progress *progress;
} GgufOutput;

bool gguf_write(const ModelFile *model, RowSource *source, const GgufOutput *output, Error *err);
/* Writes the model at `source_path`, of any form that model_file_open takes. */
bool gguf_convert(const char *source_path, const GgufOutput *output, Error *err);
