#include "common/util/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/buf.h"
#include "common/util/text.h"

extern char **environ;

/* A value shorter than this after "key" or "token" is a setting, as in "--ms-per-token 5". */
enum { SHORTEST_KEY = 8 };

static bool is_name_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

/* The shortest value that counts as a secret under this name, or 0 if the name does not suggest a secret. */
static size_t shortest_secret_under(const char *name, size_t length) {
    static const struct {
        const char *ending;
        size_t shortest;
    } NAMES[] = {
        {"key", SHORTEST_KEY}, {"token", SHORTEST_KEY}, {"secret", 1}, {"password", 1}, {"passwd", 1}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        size_t tail = strlen(NAMES[i].ending);
        if (length >= tail && strncasecmp(name + length - tail, NAMES[i].ending, tail) == 0)
            return NAMES[i].shortest;
    }
    return 0;
}

/* The length of the value at `text`, which ends at `quote`, or else where a shell word would. */
static size_t value_length(const char *text, char quote) {
    if (!quote)
        return strcspn(text, " \t\n\"'\\,;&|)");
    size_t length = 0;
    while (text[length] && text[length] != quote)
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length;
}

/* Finds the password in "user:password@host/path", and sets its length. NULL if there is none. */
static const char *url_password(const char *authority, size_t *length) {
    const char *at_sign = memchr(authority, '@', strcspn(authority, "/ \t\n\"'"));
    const char *colon = at_sign ? memchr(authority, ':', (size_t)(at_sign - authority)) : NULL;
    if (!colon)
        return NULL;
    *length = (size_t)(at_sign - colon - 1);
    return colon + 1;
}

/* If the word at `name` introduces a secret, returns the secret's start and sets its length. */
static const char *secret_after(const char *name, size_t name_length, size_t *length) {
    const char *at = name + name_length;
    if (text_after(at, "://"))
        return url_password(at + 3, length);
    bool is_bearer = name_length == 6 && strncasecmp(name, "bearer", 6) == 0;
    size_t shortest = is_bearer ? SHORTEST_KEY : shortest_secret_under(name, name_length);
    bool is_json_member = text_after(at, "\":") != NULL;
    bool is_assignment = *at == '=' || *at == ':';
    bool is_argument = *at == ' ' && (is_bearer || *name == '-');
    if (!shortest || !(is_json_member || is_assignment || is_argument))
        return NULL;
    at += is_json_member ? 2 : 1;
    at += strspn(at, " ");
    char quote = '\0';
    if (*at == '"' || *at == '\'')
        quote = *at++;
    /* $VARIABLE and {placeholder} only refer to a secret. Stars in place of a JSON number would be
     * invalid. */
    if (*at == '$' || *at == '{' || (is_json_member && !quote))
        return NULL;
    *length = value_length(at, quote);
    return *length >= shortest ? at : NULL;
}

/* Hiding a value shorter than this would garble ordinary words. */
enum { SHORTEST_HIDDEN = 4 };

static Strings declared;  /* the values that are known to be secrets */
static Strings withdrawn; /* the removed variables, as NAME=VALUE */

const char *secrets_from_environment(const char *name) {
    const char *value = text_env(name);
    if (value && strlen(value) >= SHORTEST_HIDDEN && !strings_contain(&declared, value))
        strings_add(&declared, value);
    return value;
}

void secrets_withhold(const char *name, bool hide) {
    if (hide)
        secrets_from_environment(name);
    char *value = getenv(name);
    if (value && *value) {
        strings_adopt(&withdrawn, xprintf("%s=%s", name, value));
        /* Other processes can read the environment that this process started with, even after unsetenv. */
        memset(value, '*', strlen(value));
    }
    unsetenv(name);
}

void secrets_withdraw(const char *name, bool secret) {
    const char *value = secret ? text_env(name) : NULL;
    Strings holders = {0};
    for (char **entry = environ; value && strlen(value) >= SHORTEST_KEY && *entry; entry++)
        if (strstr(*entry + strcspn(*entry, "="), value))
            strings_adopt(&holders, xstrndup(*entry, strcspn(*entry, "=")));
    secrets_withhold(name, secret);
    for (size_t i = 0; i < holders.count; i++)
        secrets_withhold(holders.items[i], false);
    strings_release(&holders);
}

const char *secrets_own_value(const char *name) {
    for (size_t i = 0; i < withdrawn.count; i++) {
        const char *rest = text_after(withdrawn.items[i], name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return text_env(name);
}

/* The length of the longest of `values` that `text` starts with, or 0. */
static size_t leading_value(const Strings *values, const char *text, size_t room) {
    size_t longest = 0;
    for (size_t i = 0; i < values->count; i++) {
        size_t length = *text == *values->items[i] ? strlen(values->items[i]) : 0;
        if (length > longest && length <= room && memcmp(text, values->items[i], length) == 0)
            longest = length;
    }
    return longest;
}

void secrets_hide_values(Buf *out, const char *text, size_t length) {
    Strings values = {0};
    strings_add_all(&values, &declared);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals && shortest_secret_under(*entry, (size_t)(equals - *entry)) &&
            strlen(equals + 1) >= SHORTEST_KEY)
            strings_add(&values, equals + 1);
    }
    for (size_t at = 0; at < length;) {
        size_t hidden = leading_value(&values, text + at, length - at);
        if (hidden) {
            buf_puts(out, "***");
            at += hidden;
        } else {
            buf_putc(out, text[at++]);
        }
    }
    strings_release(&values);
}

char *secrets_redact(const char *text) {
    if (!text)
        return NULL;
    Buf out = {0};
    secrets_hide_values(&out, text, strlen(text));
    char *source = buf_take(&out);
    for (const char *at = source; *at;) {
        size_t word = 0, length = 0;
        while (is_name_char(at[word]))
            word++;
        const char *secret = word ? secret_after(at, word, &length) : NULL;
        if (secret) {
            buf_add(&out, at, (size_t)(secret - at));
            buf_puts(&out, "***");
            at = secret + length;
        } else {
            buf_add(&out, at, MAX(word, 1));
            at += MAX(word, 1);
        }
    }
    free(source);
    return buf_take(&out);
}

void secrets_redact_error(Error *err) {
    char *redacted = secrets_redact(err->message);
    error_set(err, "%s", redacted);
    free(redacted);
}
