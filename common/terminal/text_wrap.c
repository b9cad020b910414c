#include "common/terminal/text_wrap.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* The width assumed for a terminal that does not know its size, such as a serial line. */
enum { USUAL_COLUMNS = 80 };

size_t terminal_columns(int fd) {
    struct winsize size;
    int64_t asked = 0;
    if (!isatty(fd))
        return SIZE_MAX;
    if (text_env("COLUMNS") && text_to_integer(text_env("COLUMNS"), &asked) && asked > 0)
        return (size_t)asked;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

typedef struct {
    size_t length; /* in bytes */
    size_t width;  /* in character cells */
} TextExtent;

/* Measures the longest start of `text` that is at most `most_width` wide. */
static TextExtent measure(const char *text, size_t length, size_t most_width) {
    TextExtent extent = {0};
    while (extent.length < length) {
        uint32_t code_point = 0;
        size_t size = utf8_next(text + extent.length, length - extent.length, &code_point);
        size_t width = (size_t)utf8proc_charwidth((utf8proc_int32_t)code_point);
        if (extent.width + width > most_width)
            break;
        extent.width += width;
        extent.length += size;
    }
    return extent;
}

size_t text_width(const char *text) {
    return measure(text, strlen(text), SIZE_MAX).width;
}

size_t text_bytes_in_width(const char *text, size_t width) {
    return measure(text, strlen(text), width).length;
}

/* The next word, with the spaces before it. */
static TextExtent next_word(const char *text) {
    size_t spaces = strspn(text, " ");
    return measure(text, spaces + strcspn(text + spaces, " "), SIZE_MAX);
}

size_t text_word_width(const char *text) {
    size_t widest = 0;
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        TextExtent word = next_word(text);
        widest = MAX(widest, word.width);
        text += word.length;
    }
    return widest;
}

void text_wrap(const char *text, size_t width, Strings *lines) {
    do {
        TextExtent line = next_word(text), word = next_word(text + line.length);
        while (word.length && line.width + word.width <= width) {
            line.length += word.length;
            line.width += word.width;
            word = next_word(text + line.length);
        }
        strings_adopt(lines, xstrndup(text, line.length));
        text += line.length + strspn(text + line.length, " ");
    } while (*text);
}

void text_add_wrapped(Buf *out, const char *lead, size_t indent, const char *text, size_t columns) {
    size_t margin = MAX(text_width(lead), indent);
    Strings lines = {0};
    text_wrap(text, columns > margin ? columns - margin : 1, &lines);
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "%*s%s\n", i ? (int)indent : 0, i ? "" : lead, lines.items[i]);
    strings_release(&lines);
}
