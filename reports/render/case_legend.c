#include "reports/render/case_legend.h"

#include "common/util/buf.h"
#include "common/util/regex.h"

char *case_legend(const char *case_name) {
    static Regex sizes = {.pattern = "^(?=pp\\d|tg\\d)(?:pp(\\d{1,9}))?\\+?(?:tg(\\d{1,9}))?"};
    RegexMatch match;
    if (!regex_search(&sizes, case_name, &match))
        return NULL;
    RegexGroup prompt = match.groups[1], reply = match.groups[2];
    Buf line = {0};
    buf_puts(&line, "In a case's name, ");
    if (prompt.length)
        buf_printf(&line, "pp%.*s is a prompt of %.*s tokens%s", (int)prompt.length, prompt.start,
                   (int)prompt.length, prompt.start, reply.length ? ", and " : "");
    if (reply.length)
        buf_printf(&line, "tg%.*s is a reply of %.*s tokens", (int)reply.length, reply.start,
                   (int)reply.length, reply.start);
    buf_putc(&line, '.');
    return buf_take(&line);
}
