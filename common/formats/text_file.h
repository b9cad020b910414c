/* Reads text files as editors and Windows save them: in UTF-8, or in UTF-16 with a byte order mark. */
#pragma once

#include "common/util/buf.h"

/* Reads a file of up to `limit` bytes into `out`, which must be empty. The result is UTF-8 with no byte order
 * mark and with LF line ends, whether the file had LF, CRLF or CR. */
bool file_read_text(const char *path, size_t limit, Buf *out, Error *err);
/* Does the same conversion, in place, on bytes that were already read. `path` is only for messages. */
bool file_decode_text(const char *path, Buf *bytes, Error *err);
/* The first step of that conversion. It turns UTF-16 with a byte order mark into UTF-8, and leaves any other
 * bytes as they are. It refuses gzip and ZIP, which is what .xlsx and .ods files are. */
bool file_convert_to_utf8(const char *path, Buf *bytes, Error *err);
