#include "harness/target/params.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* The options of `tokpace-engine worker` and `serve`, so that a typing mistake is caught before a model is
 * fetched. A test compares them with the engine's help. */
static const char ENGINE_KEYS[] =
    "via|model|threads|backend|gpu_layers|isa|kv_type|context|batch|rpc|workers|"
    "rpc_timeout|cache|speculation|slots|queue|timeout|name|host|port|api_key";

/* Checks that the target takes `key`, and changes its letter case to the target's own. */
static bool settle_key(char *key, const ParamKeys *keys, Error *err) {
    const Strings *names = &keys->placeholders;
    if (keys->takes != TAKES_PLACEHOLDERS) {
        text_lower(key);
        return keys->takes == TAKES_ANY_OPTION || text_check_choice("key", key, ENGINE_KEYS, err);
    }
    if (strings_contain(names, key))
        return true;
    for (size_t i = 0; i <= names->count; i++) {
        const char *name = i < names->count ? names->items[i] : "model";
        if (text_same_name(key, name)) {
            memcpy(key, name, strlen(key));
            return true;
        }
    }
    const char *nearest = text_nearest(key, names);
    error_set(err, "its commands have no {%.60s} to fill in", key);
    if (nearest)
        error_append(err, "; did you mean '%.60s'?", nearest);
    return false;
}

/* Whether the key's values are known to have slashes of their own, as in org/name or out/bin. */
static bool takes_slashes(const char *key, const ParamKeys *keys) {
    static Regex names_model = {.pattern = "(?i)model"};
    const char *usual = keys->defaults ? placeholder_value(keys->defaults, key) : NULL;
    char *assignment = xprintf("%s=some/value", key), *redacted = secrets_redact(assignment);
    bool is_secret = !text_equal(assignment, redacted);
    free(redacted);
    free(assignment);
    return regex_search(&names_model, key, NULL) || is_secret || (usual && strchr(usual, '/')) ||
           (keys->takes != TAKES_PLACEHOLDERS && text_equal(key, "name"));
}

static bool is_sweep(const char *key, const char *value, const ParamKeys *keys) {
    static Regex word = {.pattern = "^[A-Za-z0-9_+-]+\\z"}, empty_part = {.pattern = "^/|//|/\\z"};
    Strings parts = {0};
    strings_split(&parts, value, "/");
    bool numbers = parts.count > 1, words = numbers && !regex_search(&empty_part, value, NULL);
    for (size_t i = 0; i < parts.count; i++) {
        double number = 0;
        bool is_number = text_to_real(parts.items[i], &number);
        numbers &= is_number;
        words &= is_number || regex_search(&word, parts.items[i], NULL);
    }
    strings_release(&parts);
    return numbers || (words && !takes_slashes(key, keys));
}

/* Brackets around a value that needs none, such as the JSON [1], are part of the value. */
static bool is_list(const char *value) {
    return *value == '[' && text_ends_with(value, "]") && strpbrk(value, "/|");
}

static bool split_value(const char *key, const char *value, const ParamKeys *keys, Strings *values,
                        Error *err) {
    if (!is_list(value)) {
        strings_split(values, value, is_sweep(key, value, keys) ? "/" : "");
        return true;
    }
    char *inside = xstrndup(value + 1, strlen(value) - 2);
    for (char *rest = inside; rest;)
        strings_add(values, strsep(&rest, "|"));
    free(inside);
    return !strings_contain(values, "") ||
           FAIL(err, "the list in '%.60s=%.100s' has an empty value", key, value);
}

static bool add_choices(const char *key, char *value, const ParamKeys *keys, Strings *choices, Error *err) {
    bool is_via = keys->takes != TAKES_PLACEHOLDERS && text_equal(key, "via");
    if (is_via)
        text_lower(value);
    Strings values = {0};
    bool ok = split_value(key, value, keys, &values, err);
    for (size_t i = 0; ok && i < values.count; i++) {
        ok = !is_via || text_check_choice("via", values.items[i], "direct|http|rpc", err);
        strings_adopt(choices, xprintf("%s=%s", key, values.items[i]));
    }
    strings_release(&values);
    return ok;
}

static bool has_key(const Params *params, const char *key, const ParamKeys *keys) {
    bool found = false;
    for (size_t i = 0; !found && i < params->count; i++) {
        const char *earlier = params->choices[i].items[0];
        char *name = xstrndup(earlier, strcspn(earlier, "="));
        found = keys->takes == TAKES_PLACEHOLDERS ? text_equal(name, key) : text_same_name(name, key);
        free(name);
    }
    return found;
}

static bool read_param(Params *params, char *text, const ParamKeys *keys, Error *err) {
    char *key = text + strspn(text, " "), *value = key;
    while (isalnum((unsigned char)*value) || *value == '_' || *value == '-')
        value++;
    if (value == key || *value != '=' || !value[1])
        return FAIL(err, "'%.100s' is not key=value%s", text,
                    isdigit((unsigned char)*text) ? " (write 0.5 with a point, and a sweep as 2/4)" : "");
    *value++ = '\0';
    if (!settle_key(key, keys, err))
        return false;
    if (has_key(params, key, keys))
        return FAIL(err, "'%.60s=%.60s' sets its key a second time", key, value);
    if (params->count == MOST_PARAMS)
        return FAIL(err, "it has more than %d parameters", MOST_PARAMS);
    Strings *choices = &params->choices[params->count++];
    if (!add_choices(key, value, keys, choices, err))
        return false;
    params->combinations *= choices->count;
    return params->combinations <= LARGEST_SWEEP ||
           FAIL(err, "it sweeps more than %d targets", LARGEST_SWEEP);
}

bool params_read(Params *params, const char *list, const ParamKeys *keys, Error *err) {
    *params = (Params){.combinations = 1};
    Strings texts = {0};
    strings_split(&texts, list, ",");
    bool ok = true;
    for (size_t i = 0; ok && i < texts.count; i++)
        ok = read_param(params, texts.items[i], keys, err);
    strings_release(&texts);
    return ok;
}

void params_combination(const Params *params, size_t number, Strings *chosen) {
    size_t period = params->combinations;
    for (const Strings *choices = params->choices; choices < params->choices + params->count; choices++) {
        period /= choices->count;
        strings_add(chosen, choices->items[number / period % choices->count]);
    }
}

void params_write(const Strings *chosen, const ParamKeys *keys, Buf *text) {
    for (size_t i = 0; i < chosen->count; i++) {
        char *key = xstrndup(chosen->items[i], strcspn(chosen->items[i], "="));
        const char *value = chosen->items[i] + strlen(key) + 1;
        buf_printf(text, is_list(value) || is_sweep(key, value, keys) ? ",%s=[%s]" : ",%s=%s", key, value);
        free(key);
    }
}

void params_release(Params *params) {
    for (size_t i = 0; i < params->count; i++)
        strings_release(&params->choices[i]);
    *params = (Params){0};
}
