#include "harness/target/params.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* The options of `tokpace-engine worker` and `serve`, so that a typing mistake is caught before a model is
 * fetched. A test compares them with the engine's help. */
static const char ENGINE_KEYS[] =
    "via|model|threads|backend|gpu_layers|isa|kv_type|context|batch|rpc|workers|"
    "rpc_timeout|cache|slots|queue|timeout|name|host|port|api_key";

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

/* Reads the value of `via`, which sweeps words, as in direct/http. */
static bool add_ways(char *value, Strings *choices, Error *err) {
    text_lower(value);
    for (const char *way; (way = strsep(&value, "/"));) {
        if (!text_check_choice("via", way, "direct|http|rpc", err))
            return false;
        strings_adopt(choices, xprintf("via=%s", way));
    }
    return true;
}

/* A value with slashes is a sweep only if all of its parts are numbers, since paths have slashes too. */
static void add_values(const char *key, const char *value, Strings *choices) {
    Strings numbers = {0};
    strings_split(&numbers, value, "/");
    bool sweep = numbers.count > 1;
    double number = 0;
    for (size_t i = 0; i < numbers.count; i++)
        sweep = sweep && text_to_real(numbers.items[i], &number);
    for (size_t i = 0; i < (sweep ? numbers.count : 1); i++)
        strings_adopt(choices, xprintf("%s=%s", key, sweep ? numbers.items[i] : value));
    strings_release(&numbers);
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
    if (keys->takes == TAKES_PLACEHOLDERS || !text_equal(key, "via"))
        add_values(key, value, choices);
    else if (!add_ways(value, choices, err))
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

void params_release(Params *params) {
    for (size_t i = 0; i < params->count; i++)
        strings_release(&params->choices[i]);
    *params = (Params){0};
}
