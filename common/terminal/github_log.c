#include "common/terminal/github_log.h"

#include <ctype.h>

#include "common/util/text.h"

/* A command is either "::" at the start of a line, after any kind of space, or the older "##[" anywhere. */
void github_log_escape(Buf *text) {
    if (!text_env("GITHUB_ACTIONS") || !text->length)
        return;
    Buf safe = {0};
    bool json = *text->data == '{' || *text->data == '[', at_line_start = true;
    for (const char *at = text->data; at < text->data + text->length; at++) {
        buf_putc(&safe, *at);
        if (at_line_start && text_after(at, "::"))
            buf_putc(&safe, ' ');
        if (text_after(at, "##[")) {
            buf_puts(&safe, json ? "\\u0023" : "# ");
            at++;
        }
        at_line_start = *at == '\n' || *at == '\r' || (at_line_start && !isgraph((unsigned char)*at));
    }
    buf_release(text);
    *text = safe;
}
