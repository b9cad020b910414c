#include "common/formats/xml.h"

#include <string.h>

#include "common/util/text.h"
#include "common/util/utf8.h"

void xml_add_text(Buf *out, const char *text) {
    Buf plain = {0};
    utf8_add_printable(&plain, text ? text : "", "\n");
    for (const char *c = buf_text(&plain); *c; c++)
        if (strchr("<>&\"'", *c))
            buf_printf(out, "&#%d;", *c);
        else if (text_after(c, "\xEF\xBF\xBE") || text_after(c, "\xEF\xBF\xBF"))
            c += 2; /* XML forbids U+FFFE and U+FFFF */
        else
            buf_putc(out, *c);
    buf_release(&plain);
}
