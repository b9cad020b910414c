/* Text as people save it. */
#pragma once

#include "common/util/buf.h"

/* Reads a file of up to `limit` bytes. The result is UTF-8 with no byte order mark and LF line ends, whether
 * the file was UTF-8 or UTF-16, with LF, CRLF or CR. `out` must be empty. */
bool file_read_text(const char *path, size_t limit, Buf *out, Error *err);
/* Converts bytes that are already read. */
bool file_decode_text(const char *path, Buf *out, Error *err);
/* Refuses ZIP, which is what .xlsx and .ods are, and gzip. */
bool file_check_unpacked(const char *path, const Buf *bytes, Error *err);
/* Turns UTF-16 into UTF-8, and leaves other bytes. False if they only begin as UTF-16 does. */
bool text_from_utf16(Buf *bytes);
