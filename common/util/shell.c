#include "common/util/shell.h"

#include <string.h>

void shell_quote(Buf *out, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@";
    if (*word && !word[strspn(word, PLAIN)]) {
        buf_puts(out, word);
        return;
    }
    buf_putc(out, '\'');
    for (; *word; word++)
        if (*word == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *word);
    buf_putc(out, '\'');
}

void shell_add_word(Buf *out, const char *word) {
    buf_putc(out, ' ');
    shell_quote(out, word);
}

void shell_add_option(Buf *out, const char *name, const char *value) {
    if (!value)
        return;
    buf_printf(out, " --%s ", name);
    shell_quote(out, value);
}
