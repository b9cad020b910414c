/* All the matrices are packed in one job, in which each thread fills a long run of memory. A page is then
 * still in the cache from being cleared when it is written, and no two threads wait for the same huge page.
 */
#include "engine/cpu/repack.h"

#include <stdatomic.h>

#include "common/os/page_alloc.h"
#include "common/util/alloc.h"

/* A piece is still in the L2 cache when it is packed. */
enum { PIECE_BYTES = 128 << 10 };

struct RepackPiece {
    const Tensor *tensor;
    size_t first_row, rows;
    uint8_t *memory; /* of the whole matrix */
};

size_t repack_bytes(const Tensor *tensor) {
    return divide_up(tensor->rows, PANEL_ROWS) * panel_bytes(tensor->type, tensor->columns);
}

Matrix repack_add(Repack *repack, const Tensor *tensor, uint8_t *memory) {
    /* Rows in the NeoX order move within their head, so a piece has whole heads as well as whole panels. */
    size_t head = MAX(tensor->neox_head_dim, 1), unit = head % PANEL_ROWS ? head * PANEL_ROWS : head,
           row_bytes = weight_row_bytes(tensor->type, tensor->columns),
           rows = MIN(unit * divide_up(PIECE_BYTES, unit * row_bytes), tensor->rows);
    for (size_t first = 0; first < tensor->rows; first += rows)
        *PUSH(repack->pieces, repack->count) =
            (struct RepackPiece){tensor, first, MIN(rows, tensor->rows - first), memory};
    repack->largest_piece_bytes = MAX(repack->largest_piece_bytes, rows * row_bytes);
    return (Matrix){tensor->type, tensor->rows, tensor->columns, memory};
}

static bool pack_piece(const struct RepackPiece *piece, uint8_t *buffer) {
    Tensor part = *piece->tensor;
    size_t row_bytes = weight_row_bytes(part.type, part.columns),
           bytes = panel_bytes(part.type, part.columns);
    if (!mapped_file_read(&part.file, part.data + piece->first_row * row_bytes, piece->rows * row_bytes,
                          buffer))
        return false;
    part.data = buffer;
    for (size_t first = 0; first < piece->rows; first += PANEL_ROWS) {
        /* If the rows do not fill the last panel, the last row is repeated. The extra results are never
         * stored. */
        const uint8_t *rows[PANEL_ROWS];
        for (size_t i = 0; i < PANEL_ROWS; i++)
            rows[i] = tensor_row(&part, MIN(first + i, piece->rows - 1));
        panel_pack(part.type, part.columns, rows,
                   piece->memory + (piece->first_row + first) / PANEL_ROWS * bytes);
    }
    return true;
}

typedef struct {
    const Repack *repack;
    PageBlock buffers; /* one piece for each thread */
    atomic_bool failed;
} RepackJob;

static void pack_pieces(void *context, size_t begin, size_t end, size_t thread) {
    RepackJob *job = context;
    uint8_t *buffer = (uint8_t *)job->buffers.data + thread * job->repack->largest_piece_bytes;
    for (size_t i = begin; i < end; i++)
        if (!pack_piece(&job->repack->pieces[i], buffer))
            job->failed = true;
}

bool repack_run(Repack *repack, ThreadPool *pool, Error *err) {
    RepackJob job = {.repack = repack};
    bool ok =
        page_alloc(&job.buffers, pool_size(pool) * repack->largest_piece_bytes, "reading the weights", err);
    if (ok)
        pool_for(pool, repack->count, 1, pack_pieces, &job);
    page_free(&job.buffers);
    free(repack->pieces);
    *repack = (Repack){0};
    return ok && (!job.failed ||
                  FAIL(err, "cannot read the weights: the model's file was cut short, or its disk failed"));
}
