/* All the matrices are packed in one job, in which each thread fills a long run of memory. A page is then
 * still in the cache from being cleared when it is written, and no two threads wait for the same huge page.
 */
#include "engine/cpu/repack.h"

#include "common/util/alloc.h"

enum { PIECE_BYTES = 2 << 20 };
/* A page fault also maps the file's pages nearby, up to a huge page. */
enum { FAULT_AROUND_BYTES = 2 << 20 };

struct RepackPiece {
    const Tensor *tensor;
    size_t first_row, end_row;
    uint8_t *memory; /* of the whole matrix */
};

size_t repack_bytes(const Tensor *tensor) {
    return divide_up(tensor->rows, PANEL_ROWS) * panel_bytes(tensor->type, tensor->columns);
}

Matrix repack_add(Repack *repack, const Tensor *tensor, uint8_t *memory) {
    size_t rows = PANEL_ROWS * divide_up(PIECE_BYTES, panel_bytes(tensor->type, tensor->columns));
    for (size_t first = 0; first < tensor->rows; first += rows)
        *PUSH(repack->pieces, repack->count) =
            (struct RepackPiece){tensor, first, MIN(first + rows, tensor->rows), memory};
    return (Matrix){tensor->type, tensor->rows, tensor->columns, memory};
}

/* The part of its file that holds the piece, with `margin` more bytes on each side. It is empty without a
 * file. */
static MappedFile piece_in_file(const struct RepackPiece *piece, size_t margin) {
    const Tensor *tensor = piece->tensor;
    if (!tensor->file.data)
        return (MappedFile){0};
    size_t row_bytes = weight_row_bytes(tensor->type, tensor->columns),
           start = (size_t)(tensor->data - tensor->file.data), from = start + piece->first_row * row_bytes,
           to = start + piece->end_row * row_bytes;
    from -= MIN(from, margin);
    to = MIN(to + margin, tensor->file.size);
    return (MappedFile){tensor->file.data + from, to - from};
}

static void pack_pieces(void *pieces, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t index = begin; index < end; index++) {
        const struct RepackPiece *piece = (struct RepackPiece *)pieces + index;
        const Tensor *tensor = piece->tensor;
        MappedFile rows_read = piece_in_file(piece, 0), mapped = piece_in_file(piece, FAULT_AROUND_BYTES);
        mapped_file_populate(&rows_read);
        for (size_t first = piece->first_row; first < piece->end_row; first += PANEL_ROWS) {
            /* If the rows do not fill the last panel, the last row is repeated. The extra results are never
             * stored. */
            const uint8_t *rows[PANEL_ROWS];
            for (size_t i = 0; i < PANEL_ROWS; i++)
                rows[i] = tensor_row(tensor, MIN(first + i, tensor->rows - 1));
            panel_pack(tensor->type, tensor->columns, rows,
                       piece->memory + first / PANEL_ROWS * panel_bytes(tensor->type, tensor->columns));
        }
        mapped_file_evict(&mapped);
    }
}

void repack_run(Repack *repack, ThreadPool *pool) {
    pool_for(pool, repack->count, 1, pack_pieces, repack->pieces);
    free(repack->pieces);
    *repack = (Repack){0};
}
