/* Copies a model's matrices from its files into panels. Call repack_add for each matrix, and then
 * repack_run once. A zeroed Repack is empty. */
#pragma once

#include "common/modelfile/model_file.h"
#include "engine/cpu/matrix.h"

typedef struct {
    struct RepackPiece *pieces;
    size_t count, largest_piece_bytes;
} Repack;

size_t repack_bytes(const Tensor *tensor);
/* `memory` has repack_bytes bytes, and must outlive the matrix. The matrix is empty until repack_run. */
Matrix repack_add(Repack *repack, const Tensor *tensor, uint8_t *memory);
/* Packs the matrices, and releases `repack`, even on failure. The files are read in small pieces, so the
 * weights are never resident twice. */
bool repack_run(Repack *repack, ThreadPool *pool, Error *err);
