#include "harness/target/placeholders.h"

#include <string.h>

#include "common/os/child.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"

static const char *value_of(const Strings *values, const char *name, size_t length) {
    for (size_t i = values->count; i--;)
        if (strncmp(values->items[i], name, length) == 0 && values->items[i][length] == '=')
            return values->items[i] + length + 1;
    return NULL;
}

const char *placeholder_value(const Strings *values, const char *name) {
    return value_of(values, name, strlen(name));
}

/* The length of the name in a placeholder that starts at `at`, or 0. */
static size_t name_at(const char *text, const char *at) {
    if (*at != '{' || (at > text && at[-1] == '$'))
        return 0;
    size_t length = strcspn(at + 1, "{}= \",:$");
    return at[1 + length] == '}' ? length : 0;
}

/* An optional option, as in {--threads threads}. The space before it goes if it does. */
static Regex optional = {.pattern = "( ?)(?<!\\$)\\{(--?[A-Za-z][\\w.-]*[ =])(\\w[\\w-]*)\\}"};
enum { GROUP_SPACE = 1, GROUP_OPTION, GROUP_NAME };

void placeholder_names(const char *text, Strings *names) {
    if (!text)
        return;
    for (const char *at = text; *at; at++)
        if (name_at(text, at))
            strings_adopt(names, xstrndup(at + 1, name_at(text, at)));
    RegexMatch match;
    for (size_t from = 0; regex_find(&optional, text, strlen(text), from, &match); from = match.end)
        strings_adopt(names, regex_group_copy(&match, GROUP_NAME));
}

char *placeholders_settle_options(const char *text, const Strings *values) {
    if (!text)
        return NULL;
    Buf out = {0};
    RegexMatch match;
    size_t from = 0;
    for (; regex_find(&optional, text, strlen(text), from, &match); from = match.end) {
        const RegexGroup *option = &match.groups[GROUP_OPTION], *name = &match.groups[GROUP_NAME];
        buf_add(&out, text + from, match.start - from);
        if (value_of(values, name->start, name->length))
            buf_printf(&out, "%s%.*s{%.*s}", match.groups[GROUP_SPACE].length ? " " : "", (int)option->length,
                       option->start, (int)name->length, name->start);
    }
    buf_puts(&out, text + from);
    return buf_take(&out);
}

bool placeholder_is_used(const char *text, const char *name) {
    Strings names = {0};
    placeholder_names(text, &names);
    bool used = strings_contain(&names, name);
    strings_release(&names);
    return used;
}

char *placeholder_first(const char *text) {
    for (const char *at = text; *at; at++)
        if (name_at(text, at))
            return xstrndup(at + 1, name_at(text, at));
    return NULL;
}

char *placeholders_fill(const char *text, const Strings *values, bool for_shell) {
    if (!text)
        return NULL;
    Buf out = {0};
    char quote[2] = ""; /* the quotation mark that is open, if any */
    for (const char *at = text; *at; at++) {
        size_t length = name_at(text, at);
        const char *value = length ? value_of(values, at + 1, length) : NULL;
        if (value && for_shell) {
            buf_puts(&out, quote);
            shell_quote(&out, value);
            buf_puts(&out, quote);
        } else if (value) {
            buf_puts(&out, value);
        } else if (*at == '\\' && *quote != '\'' && at[1] && for_shell) {
            buf_add(&out, at++, 2);
        } else {
            if (*at == *quote)
                *quote = '\0';
            else if (!*quote && (*at == '"' || *at == '\''))
                *quote = *at;
            buf_putc(&out, *at);
        }
        at += value ? length + 1 : 0;
    }
    return buf_take(&out);
}
