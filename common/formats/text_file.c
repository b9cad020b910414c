#include "common/formats/text_file.h"

#include <iconv.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* By its byte order mark, or by a first character that is ASCII. NULL if it is not UTF-16. */
static const char *utf16_name(const Buf *bytes) {
    const char *first = bytes->data;
    return bytes->length < 2                                          ? NULL
           : text_after(first, "\xFF\xFE") || (first[0] && !first[1]) ? "UTF-16LE"
           : text_after(first, "\xFE\xFF") || (!first[0] && first[1]) ? "UTF-16BE"
                                                                      : NULL;
}

bool text_from_utf16(Buf *bytes) {
    const char *name = utf16_name(bytes);
    if (!name)
        return true;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return false;
    size_t left = bytes->length, most = left / 2 * 3, room = most;
    char *text = xcalloc(most + 1, 1), *from = bytes->data, *to = text;
    bool converted = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(converted ? bytes->data : text);
    if (converted)
        *bytes = (Buf){text, most - room, most + 1};
    return converted;
}

bool file_check_unpacked(const char *path, const Buf *bytes, Error *err) {
    return !(text_after(buf_text(bytes), "PK\x03\x04") || text_after(buf_text(bytes), "\x1F\x8B")) ||
           FAIL(err, "%s is a workbook or an archive; save it as CSV, or unpack it", path);
}

bool file_decode_text(const char *path, Buf *out, Error *err) {
    buf_add(out, "", 0);
    if (!file_check_unpacked(path, out, err))
        return false;
    if (!text_from_utf16(out) || strlen(out->data) != out->length)
        return FAIL(err, "%s is not a text file in UTF-8 or UTF-16", path);
    size_t length = 0;
    for (const char *at = out->data + (text_after(out->data, "\xEF\xBB\xBF") ? 3 : 0); *at; at++)
        if (*at != '\r')
            out->data[length++] = *at;
        /* Python on Windows doubles the CR of a CSV file. */
        else if (at[1] != '\n' && !(at[1] == '\r' && at[2] == '\n'))
            out->data[length++] = '\n';
    out->data[out->length = length] = '\0';
    return true;
}

bool file_read_text(const char *path, size_t limit, Buf *out, Error *err) {
    return file_read(path, limit, out, err) && file_decode_text(path, out, err);
}
