#include "common/formats/text_file.h"

#include <iconv.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static bool convert_from_utf16(Buf *bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    /* Two bytes of UTF-16 become three of UTF-8 at most. */
    size_t unread = bytes->length, capacity = unread / 2 * 3, room = capacity;
    char *text = xcalloc(capacity + 1, 1), *from = bytes->data, *to = text;
    bool converted = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    iconv_close(converter);
    buf_release(bytes);
    *bytes = (Buf){.data = text, .length = capacity - room, .capacity = capacity + 1};
    return converted;
}

bool file_convert_to_utf8(const char *path, Buf *bytes, Error *err) {
    const char *start = buf_text(bytes);
    if (text_after(start, "PK\x03\x04") || text_after(start, "\x1F\x8B"))
        return FAIL(err, "%s is a workbook or an archive; save it as CSV, or unpack it", path);
    bool is_utf16 = text_after(start, "\xFF\xFE") || text_after(start, "\xFE\xFF");
    if (is_utf16 && !convert_from_utf16(bytes))
        return FAIL(err, "%s starts as UTF-16, but is cut short or goes on in another encoding", path);
    return true;
}

bool file_decode_text(const char *path, Buf *bytes, Error *err) {
    buf_puts(bytes, "");
    if (!file_convert_to_utf8(path, bytes, err))
        return false;
    if (strlen(bytes->data) != bytes->length)
        return FAIL(err, "%s is not a text file in UTF-8, or in UTF-16 with a byte order mark", path);
    const char *after_bom = text_after(bytes->data, "\xEF\xBB\xBF");
    size_t length = 0;
    for (const char *at = after_bom ? after_bom : bytes->data; *at; at++) {
        /* Python's csv module ends a line with CR CR LF on Windows. */
        if (*at != '\r')
            bytes->data[length++] = *at;
        else if (!text_after(at, "\r\n") && !text_after(at, "\r\r\n"))
            bytes->data[length++] = '\n';
    }
    bytes->data[length] = '\0';
    bytes->length = length;
    return true;
}

bool file_read_text(const char *path, size_t limit, Buf *out, Error *err) {
    return file_read(path, limit, out, err) && file_decode_text(path, out, err);
}
