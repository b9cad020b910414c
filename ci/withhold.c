/* Recognises secrets among the environment's variables. docs/gate.md describes the rules for users. */
#include "ci/withhold.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

extern char **environ;

/* A short value is often an ordinary word. So a secret's value is masked in reports only from SHORTEST_HIDDEN
 * bytes on, and searched for in other variables only from SHORTEST_TRACED on. */
enum { SHORTEST_HIDDEN = 8, SHORTEST_TRACED = 16 };

/* A variable is a secret if a word of its name ends in one of WORD_ENDINGS, or is one of WORDS. */
static const char *const WORD_ENDINGS[] = {"key",      "keys",    "token",      "secret",     "secrets",
                                           "password", "passwd",  "passphrase", "credential", "credentials",
                                           "creds",    "webhook", "netrc",      "kubeconfig"};
static const char *const WORDS[] = {"auth",  "authorization", "bearer", "cookie", "dsn", "jwt",
                                    "oauth", "pass",          "pat",    "pw",     "sas"};
/* Parts of the names of cloud providers' variables, which hold credentials or say where to fetch them. */
static const char *const NAME_PARTS[] = {"aws_container_",   "aws_web_identity", "connection_string",
                                         "connectionstring", "identity_header",  "_pwd"};
/* How well-known kinds of key begin. */
static const char *const VALUE_STARTS[] = {"AKIA", "ASIA",  "AIza",        "eyJ",    "ghp_",
                                           "gho_", "ghs_",  "github_pat_", "glpat-", "hf_",
                                           "npm_", "pypi-", "sk-",         "xoxb-",  "xoxp-"};
/* Parts of a key file, of an HTTP header or of a connection string. */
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

/* A URL with a user and no password counts too, since that user is often a token. In an ssh URL it is only an
 * account's name. */
static bool has_url_credentials(const char *value) {
    for (const char *at = strstr(value, "://"); at; at = strstr(at + 1, "://")) {
        const char *host = at + strlen("://");
        const char *sign = memchr(host, '@', strcspn(host, "/ "));
        bool is_ssh = at - value >= 3 && text_after(at - 3, "ssh");
        if (sign && (!is_ssh || memchr(host, ':', (size_t)(sign - host))))
            return true;
    }
    return false;
}

/* A path, such as that of a key file, is not secret itself, and other variables may have it too. */
static bool is_path(const char *value) {
    return *value == '/';
}

/* Whether the value has a long run of digits and letters of both cases, with at least a fifth of them
 * capitals. A key has such a run; a commit's id or a name does not. */
static bool looks_random(const char *value) {
    for (const char *at = value; *at;) {
        size_t length = 0, digits = 0, capitals = 0;
        for (; isalnum((unsigned char)at[length]); length++)
            if (isdigit((unsigned char)at[length]))
                digits++;
            else if (isupper((unsigned char)at[length]))
                capitals++;
        if (length >= SHORTEST_KNOWN_KEY && digits && 5 * capitals >= length && digits + capitals < length)
            return true;
        at += MAX(length, 1);
    }
    return false;
}

/* Whether the value is one long word, as a key is. */
static bool could_be_key(const char *value) {
    return strlen(value) >= SHORTEST_KNOWN_KEY && !strpbrk(value, " /");
}

static bool has_secret_name(const char *name, const char *value) {
    char *lower = xstrdup(name);
    text_lower(lower);
    /* GIT_CONFIG_KEY_0 and so on hold the names of git's settings, and git refuses to run if one
     * is missing. */
    bool by_word = !text_after(name, "GIT_CONFIG_KEY_") && has_secret_word(lower);
    /* In a name such as MAX_TOKENS, the tokens are a model's, so the value decides. */
    bool by_tokens = strstr(lower, "tokens") && could_be_key(value);
    bool secret = by_word || by_tokens || contains_any(lower, NAME_PARTS, COUNT_OF(NAME_PARTS));
    free(lower);
    return secret;
}

static bool has_secret_value(const char *value) {
    for (size_t i = 0; i < COUNT_OF(VALUE_STARTS); i++)
        if (text_after(value, VALUE_STARTS[i]) && could_be_key(value))
            return true;
    char *lower = xstrdup(value);
    text_lower(lower);
    bool has_part = contains_any(lower, VALUE_PARTS, COUNT_OF(VALUE_PARTS));
    free(lower);
    return has_part || has_url_credentials(value) || (!is_path(value) && looks_random(value));
}

static bool looks_secret(const char *name, const char *value) {
    return has_secret_name(name, value) || has_secret_value(value);
}

/* A forge's token has been withdrawn by now, so one that is granted must be put back. */
static void restore_granted(const Strings *granted) {
    for (size_t i = 0; i < granted->count; i++)
        if (!text_env(granted->items[i]) && secrets_own_value(granted->items[i]))
            setenv(granted->items[i], secrets_own_value(granted->items[i]), 1);
}

/* Lists the variables that are not granted. The values of the granted ones are masked in reports from
 * now on. */
static void list_ungranted(const Strings *granted, Strings *names) {
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (text_env(name) && !strings_contain(granted, name))
            strings_add(names, name);
        else if (text_env(name))
            secrets_from_environment(name);
        free(name);
    }
}

void withhold_secrets(const Strings *granted, Strings *withheld) {
    restore_granted(granted);
    Strings names = {0}, secrets = {0};
    list_ungranted(granted, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *value = text_env(names.items[i]);
        if (value && looks_secret(names.items[i], value) && strlen(value) >= SHORTEST_TRACED &&
            !is_path(value))
            strings_add(&secrets, value);
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *value = text_env(name);
        if (!value)
            continue;
        bool holds_secret =
            !is_path(value) && contains_any(value, (const char *const *)secrets.items, secrets.count);
        if (!holds_secret && !looks_secret(name, value))
            continue;
        strings_add(withheld, name);
        /* Git refuses to run if it counts a setting that is gone. */
        if (text_after(name, "GIT_CONFIG_KEY_") || text_after(name, "GIT_CONFIG_VALUE_"))
            secrets_withhold("GIT_CONFIG_COUNT", false);
        secrets_withhold(name, strlen(value) >= SHORTEST_HIDDEN && !is_path(value));
    }
    strings_release(&secrets);
    strings_release(&names);
}
