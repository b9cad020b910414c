/* The option table of the sampling settings, which also drives their conversion to and from JSON. */
#include "common/sampling/sampling.h"

#include <stdlib.h>

static const Sampling DEFAULTS = SAMPLING_DEFAULTS;

const Option SAMPLING_OPTIONS[] = {
    {"temperature", "T", OPTION_REAL, offsetof(Sampling, temperature), "0 is greedy (default)", 0, 100},
    {"top_k", "K", OPTION_INTEGER, offsetof(Sampling, top_k), "keep the K likeliest tokens; 0 keeps all", 0,
     1e9},
    {"top_p", "P", OPTION_REAL, offsetof(Sampling, top_p), "keep the likeliest tokens that sum to P", 0, 1},
    {"min_p", "P", OPTION_REAL, offsetof(Sampling, min_p), "drop tokens under P times the likeliest", 0, 1},
    {"repeat_penalty", "X", OPTION_REAL, offsetof(Sampling, repeat_penalty),
     "discourage recent tokens; 1 is off", 0.01, 100},
    {"repeat_last_n", "N", OPTION_INTEGER, offsetof(Sampling, repeat_last_n),
     "how many tokens count as recent (64)", 0, 1e9},
    {0},
};

static double value_of(const Sampling *sampling, const Option *option) {
    const void *field = (const char *)sampling + option->offset;
    return option->kind == OPTION_INTEGER ? (double)*(const int64_t *)field : *(const double *)field;
}

cJSON *sampling_to_json(const Sampling *sampling) {
    cJSON *object = cJSON_CreateObject();
    for (const Option *option = SAMPLING_OPTIONS; option->name; option++)
        if (option->offset == offsetof(Sampling, temperature) ||
            value_of(sampling, option) != value_of(&DEFAULTS, option))
            cJSON_AddNumberToObject(object, option->name, value_of(sampling, option));
    return object;
}

bool sampling_from_json(Sampling *sampling, const cJSON *object, Error *err) {
    *sampling = DEFAULTS;
    bool ok = !object || cJSON_IsObject(object) || FAIL(err, "\"sampler\" must be an object");
    for (const Option *option = SAMPLING_OPTIONS; ok && option->name; option++) {
        char *text = json_print(json_get(object, option->name));
        if (text && !option_set(option, (char *)sampling + option->offset, text, err))
            ok = FAIL_IN(err, "the sampler's %s", option->name);
        free(text);
    }
    return ok;
}
