#include "results/record/case_dimensions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

static void add_part(Buf *name, const char *tag, double number) {
    if (number != 0)
        buf_printf(name, isnan(number) ? "%s" : "%s%.9g", tag, number);
}

char *case_dimensions_name(CaseDimensions shape) {
    Buf name = {0};
    add_part(&name, "pp", shape.prompt_tokens);
    add_part(&name, name.length ? "+tg" : "tg", shape.tokens);
    add_part(&name, "@d", shape.depth);
    add_part(&name, "@b", shape.batch);
    add_part(&name, "@c", shape.concurrency);
    add_part(&name, "@r", round(shape.rate * 1000) / 1000);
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
    CaseDimensions shape = {.prompt_tokens = take_part(&name, "pp")};
    shape.tokens = take_part(&name, *name == '+' ? "+tg" : "tg");
    shape.depth = take_part(&name, "@d");
    shape.batch = take_part(&name, "@b");
    shape.concurrency = take_part(&name, "@c");
    shape.rate = take_part(&name, "@r");
    return shape;
}

cJSON *case_dimensions_params(CaseDimensions shape) {
    cJSON *params = cJSON_CreateObject();
    cJSON_AddNumberToObject(params, "prompt_tokens", shape.prompt_tokens == 0 ? 1 : shape.prompt_tokens);
    cJSON_AddNumberToObject(params, "max_tokens", shape.tokens == 0 ? 1 : shape.tokens);
    cJSON_AddNumberToObject(params, "context_tokens", shape.depth);
    const char *load = shape.batch > 0 ? "batch" : shape.concurrency > 0 ? "concurrency" : "rate";
    double amount = shape.batch + shape.concurrency + shape.rate;
    if (amount > 0)
        cJSON_AddNumberToObject(params, load, amount);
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
