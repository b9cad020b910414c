#include "ci/withhold.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

extern char **environ;

/* A shorter value is an ordinary word too often to be looked for in other texts. */
enum { SHORTEST_HIDDEN = 8, SHORTEST_TRACED = 16 };

/* A name is a secret's if one of its words ends in one of the first, or is one of the second. */
static const char *const WORD_ENDINGS[] = {"key",      "keys",    "token",      "secret",     "secrets",
                                           "password", "passwd",  "passphrase", "credential", "credentials",
                                           "creds",    "webhook", "netrc",      "kubeconfig"};
static const char *const WORDS[] = {"auth",  "authorization", "bearer", "cookie", "dsn", "jwt",
                                    "oauth", "pass",          "pat",    "pw",     "sas"};
/* The clouds' own variables, which also say where credentials can be fetched. */
static const char *const NAME_PARTS[] = {"aws_container_",   "aws_web_identity", "connection_string",
                                         "connectionstring", "identity_header",  "_pwd"};
/* How well-known kinds of key begin, and how a header or a key file looks. */
static const char *const VALUE_STARTS[] = {"AKIA", "ASIA",  "AIza",        "eyJ",    "ghp_",
                                           "gho_", "ghs_",  "github_pat_", "glpat-", "hf_",
                                           "npm_", "pypi-", "sk-",         "xoxb-",  "xoxp-"};
static const char *const VALUE_PARTS[] = {
    "private key", "private_key", "authorization:", "bearer ", "password=", "accountkey="};
enum { SHORTEST_KNOWN_KEY = 20 };

static bool has_secret_word(const char *name) {
    Strings words = {0};
    strings_split(&words, name, "_-.0123456789");
    bool found = false;
    for (size_t i = 0; i < words.count; i++) {
        for (size_t j = 0; j < COUNT_OF(WORD_ENDINGS); j++)
            found |= text_ends_with(words.items[i], WORD_ENDINGS[j]);
        for (size_t j = 0; j < COUNT_OF(WORDS); j++)
            found |= text_equal(words.items[i], WORDS[j]);
    }
    strings_release(&words);
    return found;
}

static bool contains_any(const char *text, const char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strstr(text, parts[i]))
            return true;
    return false;
}

/* The user of a web address is a token if it has no password. */
static bool has_url_credentials(const char *value) {
    for (const char *at = value; (at = strstr(at, "://")); at += strlen("://")) {
        const char *rest = at + strlen("://"), *sign = memchr(rest, '@', strcspn(rest, "/ "));
        bool is_ssh = at - value >= 3 && text_after(at - 3, "ssh");
        if (sign && (!is_ssh || memchr(rest, ':', (size_t)(sign - rest))))
            return true;
    }
    return false;
}

/* A long run of digits and letters of both cases, as a key is and a commit's id or a name is not. */
static bool looks_random(const char *value) {
    for (const char *at = value; *value != '/' && *at; at++) {
        size_t length = 0, digits = 0, capitals = 0;
        for (; isalnum((unsigned char)at[length]); length++) {
            digits += isdigit((unsigned char)at[length]) != 0;
            capitals += isupper((unsigned char)at[length]) != 0;
        }
        if (length >= SHORTEST_KNOWN_KEY && digits && 5 * capitals >= length && digits + capitals < length)
            return true;
        at += length - (length > 0);
    }
    return false;
}

static bool looks_secret(const char *name, const char *value) {
    char *lower_name = xstrdup(name), *lower_value = xstrdup(value);
    text_lower(lower_name);
    text_lower(lower_value);
    /* Git's settings come as numbered keys and values, and it refuses to run if one is missing. */
    bool secret = (!text_after(name, "GIT_CONFIG_KEY_") && has_secret_word(lower_name)) ||
                  contains_any(lower_name, NAME_PARTS, COUNT_OF(NAME_PARTS)) ||
                  contains_any(lower_value, VALUE_PARTS, COUNT_OF(VALUE_PARTS)) || has_url_credentials(value);
    for (size_t i = 0; i < COUNT_OF(VALUE_STARTS); i++)
        secret |= text_after(value, VALUE_STARTS[i]) && strlen(value) >= SHORTEST_KNOWN_KEY &&
                  !strpbrk(value, " /");
    /* "Tokens" are mostly a model's. */
    secret |= strstr(lower_name, "tokens") && strlen(value) >= SHORTEST_KNOWN_KEY && !strpbrk(value, " /");
    secret |= looks_random(value);
    free(lower_value);
    free(lower_name);
    return secret;
}

/* A path, such as that of a key file, is no secret itself, and other variables may share it. */
static bool is_traced(const char *value) {
    return strlen(value) >= SHORTEST_TRACED && *value != '/';
}

void withhold_secrets(const Strings *granted, Strings *withheld) {
    Strings names = {0}, values = {0};
    /* A forge's token has been withdrawn already. */
    for (size_t i = 0; i < granted->count; i++)
        if (!text_env(granted->items[i]) && secrets_own_value(granted->items[i]))
            setenv(granted->items[i], secrets_own_value(granted->items[i]), 1);
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (text_env(name) && !strings_contain(granted, name))
            strings_add(&names, name);
        else if (text_env(name))
            secrets_from_environment(name);
        free(name);
    }
    for (size_t i = 0; i < names.count; i++)
        if (text_env(names.items[i]) && looks_secret(names.items[i], text_env(names.items[i])) &&
            is_traced(text_env(names.items[i])))
            strings_add(&values, text_env(names.items[i]));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *value = text_env(name);
        if (!value ||
            !(looks_secret(name, value) ||
              (*value != '/' && contains_any(value, (const char *const *)values.items, values.count))))
            continue;
        strings_add(withheld, name);
        if (text_after(name, "GIT_CONFIG_KEY_") || text_after(name, "GIT_CONFIG_VALUE_"))
            secrets_withhold("GIT_CONFIG_COUNT", false);
        secrets_withhold(name, strlen(value) >= SHORTEST_HIDDEN && *value != '/');
    }
    strings_release(&values);
    strings_release(&names);
}
