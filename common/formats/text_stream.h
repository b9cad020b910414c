/* Decodes a text file piece by piece, to the same text as common/formats/text_file.h gives for a whole file.
 *
 * A zeroed TextStream is ready. Call text_stream_add for each piece, text_stream_end, and in any case
 * text_stream_release. No error names the file. */
#pragma once

#include <iconv.h>

#include "common/util/buf.h"

typedef struct {
    Buf bytes; /* those that are not decoded yet */
    bool has_begun, is_utf16;
    iconv_t converter;
    size_t returns; /* the CRs at the end of the text so far, which may be part of a CRLF */
} TextStream;

/* Appends the text that these bytes complete to `text`. */
bool text_stream_add(TextStream *stream, const void *bytes, size_t size, Buf *text, Error *err);
bool text_stream_end(TextStream *stream, Buf *text, Error *err);
void text_stream_release(TextStream *stream);
