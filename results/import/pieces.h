/* Reads a long history in pieces, so that its size does not decide how much memory an import takes.
 *
 * A text is cut only where no importer needs what came before: after a result in JSON, an INSERT statement
 * or a row of llama-bench's CSV, and before a Markdown table that follows another table's build line. Each
 * later piece of a CSV file gets its header again. Any other text is one piece. */
#pragma once

#include "common/util/buf.h"

/* Gets each piece in turn, and may change or release it. */
typedef bool TakePiece(void *context, Buf *piece, Error *err);

/* Reads a file, or standard input for "-", as paste_read does. An empty file gives no piece. */
bool pieces_read(const char *path, TakePiece *take, void *context, Error *err);
