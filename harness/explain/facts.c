#include "harness/explain/facts.h"

#include <math.h>
#include <string.h>

static const char *const NAMES[FAMILY_COUNT] = {"unknown engine", "tokpace-engine", "llama.cpp",
                                                "ollama",         "localai",        "llama-cpp-python",
                                                "mistral.rs",     "vllm",           "sglang"};

void facts_init(Facts *facts) {
    *facts = (Facts){.settings = cJSON_CreateObject()};
    for (FactName name = 0; name < FACT_COUNT; name++)
        facts->facts[name].value = NAN;
}

void facts_set(Facts *facts, FactName name, double value, const char *quote) {
    strings_release(&facts->facts[name].quotes);
    facts->facts[name].value = NAN;
    facts_add(facts, name, value, quote);
}

void facts_add(Facts *facts, FactName name, double value, const char *quote) {
    Fact *own = &facts->facts[name];
    own->value = (isnan(own->value) ? 0 : own->value) + value;
    if (quote)
        strings_add(&own->quotes, quote);
}

void facts_release(Facts *facts) {
    for (FactName name = 0; name < FACT_COUNT; name++)
        strings_release(&facts->facts[name].quotes);
    cJSON_Delete(facts->settings);
    facts->settings = NULL;
}

const char *family_name(Family family) {
    return NAMES[family];
}

Family family_of(const char *engine) {
    for (Family family = FAMILY_TOKPACE; engine && family < FAMILY_COUNT; family++)
        if (strcasestr(engine, NAMES[family]))
            return family;
    return engine && (strstr(engine, "llama-server") || strstr(engine, "llama-bench")) ? FAMILY_LLAMA_CPP
                                                                                       : FAMILY_UNKNOWN;
}
