#include "common/terminal/text_wrap.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* For a terminal that does not know its size, such as a serial line. */
enum { USUAL_COLUMNS = 80 };

size_t terminal_columns(int fd) {
    struct winsize window;
    int64_t asked = 0;
    if (!isatty(fd))
        return SIZE_MAX;
    if (text_env("COLUMNS") && text_to_integer(text_env("COLUMNS"), &asked) && asked > 0)
        return (size_t)asked;
    return ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

/* wcwidth needs a locale. These are the combining marks, the East Asian scripts and the emoji. */
static size_t cells_of(uint32_t code_point) {
    static const uint32_t RANGES[][3] = {{0x0300, 0x036F, 0},   {0x1100, 0x115F, 2},  {0x200B, 0x200F, 0},
                                         {0x2E80, 0xA4CF, 2},   {0xAC00, 0xD7A3, 2},  {0xF900, 0xFAFF, 2},
                                         {0xFE00, 0xFE0F, 0},   {0xFF01, 0xFF60, 2},  {0x1F300, 0x1F64F, 2},
                                         {0x1F680, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2}};
    for (size_t i = 0; i < COUNT_OF(RANGES) && code_point >= RANGES[i][0]; i++)
        if (code_point <= RANGES[i][1])
            return RANGES[i][2];
    return 1;
}

typedef struct {
    size_t length, width;
} Extent;

static Extent measure(const char *text, size_t length, size_t most_width) {
    Extent extent = {0};
    while (extent.length < length) {
        uint32_t code_point = 0;
        int size = utf8_decode(text + extent.length, length - extent.length, &code_point);
        if (extent.width + cells_of(code_point) > most_width)
            break;
        extent.width += cells_of(code_point);
        extent.length += size > 0 ? (size_t)size : 1;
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
static Extent next_word(const char *text) {
    size_t spaces = strspn(text, " ");
    return measure(text, spaces + strcspn(text + spaces, " "), SIZE_MAX);
}

size_t text_word_width(const char *text) {
    size_t widest = 0;
    while (*(text += strspn(text, " "))) {
        Extent word = next_word(text);
        widest = MAX(widest, word.width);
        text += word.length;
    }
    return widest;
}

void text_wrap(const char *text, size_t width, Strings *lines) {
    do {
        Extent line = next_word(text), word;
        while ((word = next_word(text + line.length)).length && line.width + word.width <= width)
            line = (Extent){line.length + word.length, line.width + word.width};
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
