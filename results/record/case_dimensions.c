#include "results/record/case_dimensions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

static void add_part(Buf *name, const char *tag, double number) {
    if (number != 0)
        buf_printf(name, isnan(number) ? "%s" : "%s%.9g", tag, number);
}

char *case_dimensions_name(CaseDimensions dimensions) {
    Buf name = {0};
    add_part(&name, "pp", dimensions.prompt_tokens);
    add_part(&name, name.length ? "+tg" : "tg", dimensions.tokens);
    add_part(&name, "@d", dimensions.depth);
    add_part(&name, "@b", dimensions.batch);
    add_part(&name, "@c", dimensions.concurrency);
    add_part(&name, "@r", round(dimensions.rate * 1000) / 1000);
    return buf_take(&name);
}

static double take_part(const char **at, const char *tag) {
    const char *digits = text_after(*at, tag);
    if (!digits)
        return 0;
    *at = digits + strspn(digits, "0123456789.");
    return *at > digits ? strtod(digits, NULL) : NAN;
}

CaseDimensions case_dimensions_of_name(const char *name) {
    CaseDimensions dimensions = {.prompt_tokens = take_part(&name, "pp")};
    dimensions.tokens = take_part(&name, *name == '+' ? "+tg" : "tg");
    dimensions.depth = take_part(&name, "@d");
    dimensions.batch = take_part(&name, "@b");
    dimensions.concurrency = take_part(&name, "@c");
    dimensions.rate = take_part(&name, "@r");
    return dimensions;
}

cJSON *case_dimensions_params(CaseDimensions dimensions) {
    cJSON *params = cJSON_CreateObject();
    cJSON_AddNumberToObject(params, "prompt_tokens",
                            dimensions.prompt_tokens == 0 ? 1 : dimensions.prompt_tokens);
    cJSON_AddNumberToObject(params, "max_tokens", dimensions.tokens == 0 ? 1 : dimensions.tokens);
    cJSON_AddNumberToObject(params, "context_tokens", dimensions.depth);
    if (dimensions.batch > 0)
        cJSON_AddNumberToObject(params, "batch", dimensions.batch);
    else if (dimensions.concurrency > 0)
        cJSON_AddNumberToObject(params, "concurrency", dimensions.concurrency);
    else if (dimensions.rate > 0)
        cJSON_AddNumberToObject(params, "rate", dimensions.rate);
    return params;
}

bool case_names_read(Strings *names, const Strings *typed, Error *err) {
    for (size_t i = 0; i < typed->count; i++) {
        Strings words = {0};
        strings_split(&words, typed->items[i], " ");
        char *joined = strings_join(&words, "");
        text_lower(joined);
        strings_split(names, joined, ",");
        free(joined);
        strings_release(&words);
    }
    return names->count || !typed->count || FAIL(err, "--case needs a name");
}
