#include "common/formats/text_stream.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { LONGEST_SIGNATURE = 4 };

static const char NOT_UTF16[] = "it starts as UTF-16, but is cut short or goes on in another encoding";

static bool begin(TextStream *stream, Error *err) {
    const char *start = buf_text(&stream->bytes);
    stream->has_begun = true;
    if (text_after(start, "PK\x03\x04") || text_after(start, "\x1F\x8B"))
        return FAIL(err, "it is a workbook or an archive; save it as CSV, or unpack it");
    if (text_after(start, "\xEF\xBB\xBF")) {
        buf_drop(&stream->bytes, 3);
    } else if (text_after(start, "\xFF\xFE") || text_after(start, "\xFE\xFF")) {
        stream->converter = iconv_open("UTF-8", "UTF-16");
        stream->is_utf16 = (intptr_t)stream->converter != -1;
        return stream->is_utf16 || FAIL_ERRNO(err, "UTF-16 cannot be read here");
    }
    return true;
}

static bool add_utf8(TextStream *stream, const char *bytes, size_t size, Buf *text, Error *err) {
    if (memchr(bytes, '\0', size))
        return FAIL(err, "it is not a text file in UTF-8, or in UTF-16 with a byte order mark");
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        if (*at == '\r') {
            stream->returns++;
            at++;
            continue;
        }
        /* Python's csv module ends a line with CR CR LF on Windows. */
        if (*at == '\n')
            stream->returns -= MIN(stream->returns, 2);
        for (; stream->returns; stream->returns--)
            buf_putc(text, '\n');
        const char *next = memchr(at, '\r', (size_t)(end - at));
        next = next ? next : end;
        buf_add(text, at, (size_t)(next - at));
        at = next;
    }
    return true;
}

static bool decode(TextStream *stream, Buf *text, Error *err) {
    Buf *bytes = &stream->bytes;
    if (!stream->has_begun && !begin(stream, err))
        return false;
    if (!stream->is_utf16) {
        bool ok = add_utf8(stream, buf_text(bytes), bytes->length, text, err);
        buf_clear(bytes);
        return ok;
    }
    /* Two bytes of UTF-16 become three of UTF-8 at most. */
    size_t unread = bytes->length, room = unread / 2 * 3;
    char *converted = xcalloc(room + 1, 1), *from = bytes->data, *to = converted;
    /* EINVAL means that the last character goes on in the next piece. */
    bool ok = iconv(stream->converter, &from, &unread, &to, &room) != (size_t)-1 || errno == EINVAL ||
              FAIL(err, NOT_UTF16);
    ok = ok && add_utf8(stream, converted, (size_t)(to - converted), text, err);
    buf_drop(bytes, bytes->length - unread);
    free(converted);
    return ok;
}

bool text_stream_add(TextStream *stream, const void *bytes, size_t size, Buf *text, Error *err) {
    buf_add(&stream->bytes, bytes, size);
    return (!stream->has_begun && stream->bytes.length < LONGEST_SIGNATURE) || decode(stream, text, err);
}

bool text_stream_end(TextStream *stream, Buf *text, Error *err) {
    if (!decode(stream, text, err))
        return false;
    for (; stream->returns; stream->returns--)
        buf_putc(text, '\n');
    return !stream->bytes.length || FAIL(err, NOT_UTF16);
}

void text_stream_release(TextStream *stream) {
    if (stream->is_utf16)
        iconv_close(stream->converter);
    buf_release(&stream->bytes);
}
