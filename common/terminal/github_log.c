#include "common/terminal/github_log.h"

#include <ctype.h>

#include "common/util/text.h"

/* One form opens a line, after any kind of space. The older one may stand anywhere. */
void github_log_escape(Buf *text) {
    if (!text_env("GITHUB_ACTIONS") || !text->length)
        return;
    Buf safe = {0};
    bool json = *text->data == '{' || *text->data == '[', opening = true;
    for (const char *at = text->data; at < text->data + text->length; at++) {
        buf_putc(&safe, *at);
        if (opening && text_after(at, "::"))
            buf_putc(&safe, ' ');
        if (text_after(at, "##[")) {
            buf_puts(&safe, json ? "\\u0023" : "# ");
            at++;
        }
        opening = *at == '\n' || *at == '\r' || (opening && !isgraph((unsigned char)*at));
    }
    buf_release(text);
    *text = safe;
}
