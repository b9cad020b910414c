#include "results/text/characters.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

typedef struct {
    const char *from, *to;
} Swap;

/* Markup, and what other code pages make of UTF-8's few characters that matter here. */
static const Swap SWAPS[] = {
    {"&nbsp;", " "},
    {"&gt;", ">"},
    {"&lt;", "<"},
    {"&amp;", "&"},
    {"&plusmn;", "±"},
    {"&micro;", "µ"},
    {"<br>", " "},
    {"<br/>", " "},
    {"<br />", " "},
    {"</td>", "|"},
    {"</th>", "|"},
    {"</tr>", "|"},
    {"<td>", "|"},
    {"<th>", "|"},
    {"<b>", ""},
    {"</b>", ""},
    {"**", ""},
    {"`", ""},
    {"^M", ""},
    {"┬▒", "±"},
    {"┬╡", "µ"},
    {"┬á", " "},
    {"¬±", "±"},
    {"¬µ", "µ"},
    {"В±", "±"},
    {"Вµ", "µ"},
    {"卤", "±"},
    {"碌", "µ"},
    {"μ", "µ"},
    {"│", "|"},
    {"┃", "|"},
    {"٫", ","},
    {"’", "'"},
    {"‘", "'"},
    {"∩╗┐", ""},
    {"−", "-"},
    {0},
};
/* These would break the strings of intact JSON. */
static const Swap QUOTE_SWAPS[] = {{"“", "\""},  {"”", "\""},  {"„", "\""}, {"&quot;", "\""},
                                   {"\\_", "_"}, {"\\|", "|"}, {0}};
static const Swap ESCAPE_SWAPS[] = {{"\\\"", "\""}, {"\\\\", "\\"}, {"\\n", "\n"},
                                    {"\\t", "\t"},  {"\\r", ""},    {0}};
/* The ways in which the escape character is spelt out. */
static const char *const ESCAPES[] = {"\x1B", "^[",   "\\x1b", "\\033", "\\u001b",
                                      "\\e",  "#033", "␛",     "←",     "�"};

char *characters_decode(const char *bytes, size_t size) {
    Buf out = {0};
    for (size_t at = 0; at < size;) {
        size_t end = at + strnlen(bytes + at, size - at);
        while (at < end) {
            size_t valid = utf8_valid_length(bytes + at, end - at);
            buf_add(&out, bytes + at, valid);
            at += valid;
            if (at < end)
                utf8_encode(&out, (uint8_t)bytes[at++]);
        }
        at++;
    }
    return buf_take(&out);
}

/* The end of a terminal's control sequence at `at`, or NULL. */
static const char *after_colour(const char *at) {
    const char *code = NULL;
    for (size_t i = 0; !code && i < COUNT_OF(ESCAPES); i++)
        code = *at == *ESCAPES[i] ? text_after(at, ESCAPES[i]) : NULL;
    if (*at == '\x1B' && at[1] == ']')
        return at + 2 + strcspn(at + 2, "\a\x1B");
    const char *start = code ? code : at;
    if (*start != '[')
        return NULL;
    const char *last = start + 1 + strspn(start + 1, "0123456789;?");
    /* Where the escape itself was lost, only a colour is sure enough. */
    bool is_code = code ? isalpha((unsigned char)*last) : *last == 'm' && last > start + 1 && last[1] != ']';
    return is_code ? last + 1 : NULL;
}

static const char *swap(Buf *out, const char *at, const Swap *swaps) {
    for (; swaps->from; swaps++)
        if (*at == *swaps->from && text_after(at, swaps->from)) {
            buf_puts(out, swaps->to);
            return at + strlen(swaps->from);
        }
    return NULL;
}

/* Reads a character, a numeric entity, or the Latin-1 characters that one's bytes were taken for. */
static const char *read_character(const char *at, uint32_t *code) {
    char *end = NULL, bytes[4];
    if (text_after(at, "&#") && isalnum((unsigned char)at[2])) {
        unsigned long number = strtoul(at + 2 + (at[2] == 'x'), &end, at[2] == 'x' ? 16 : 10);
        *code = (uint32_t)number;
        if (*end == ';' && number < 0xD800)
            return end + 1;
    }
    const char *next = at;
    for (size_t count = 0;
         count < sizeof bytes && utf8_decode(next, strnlen(next, 2), code) == 2 && *code < 256;) {
        bytes[count++] = (char)*code;
        next += 2;
        if (utf8_decode(bytes, count, code) > 0)
            return next;
    }
    int length = utf8_decode(at, strnlen(at, 4), code);
    *code = length > 0 ? *code : 0xFFFD;
    return at + MAX(length, 1);
}

static void add_plain(Buf *out, uint32_t code) {
    bool control = (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7F && code < 0xA0);
    bool invisible = code == 0xFEFF || code == 0xAD || code == 0x2060 || (code >= 0x200B && code <= 0x200F);
    if (code == 0xA0 || code == 0x202F || code == 0x3000 || (code >= 0x2000 && code <= 0x200A))
        buf_putc(out, ' ');
    else if (code > 0xFF00 && code < 0xFF5F) /* full-width ASCII */
        buf_putc(out, (char)(code - 0xFEE0));
    else if (!control && !invisible)
        utf8_encode(out, code);
}

static bool has_json_key(const char *line) {
    for (const char *at = line; (at = strstr(at, "\":")); at++)
        if (at > line && at[-1] != '\\')
            return true;
    return false;
}

char *characters_mend(const char *line) {
    bool json = has_json_key(line), escaped = !json && strstr(line, "\\\"");
    Buf out = {0};
    buf_puts(&out, "");
    for (const char *at = line, *next; *at; at = next) {
        size_t plain = 0;
        while (isalnum((unsigned char)at[plain]) || at[plain] == ' ')
            plain++;
        buf_add(&out, at, plain);
        next = plain ? at + plain : after_colour(at);
        next = next ? next : swap(&out, at, SWAPS);
        next = next || json ? next : swap(&out, at, QUOTE_SWAPS);
        next = next || !escaped ? next : swap(&out, at, ESCAPE_SWAPS);
        if (!next) {
            uint32_t code = 0;
            next = read_character(at, &code);
            add_plain(&out, code);
        }
    }
    return buf_take(&out);
}
