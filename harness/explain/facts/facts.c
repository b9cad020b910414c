#include "harness/explain/facts/facts.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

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
    free(facts->timings.items);
    cJSON_Delete(facts->settings);
    facts->settings = NULL;
}

const char *family_name(EngineFamily family) {
    return NAMES[family];
}

EngineFamily family_of(const char *engine) {
    for (EngineFamily family = FAMILY_TOKPACE; engine && family < FAMILY_COUNT; family++)
        if (strcasestr(engine, NAMES[family]))
            return family;
    return engine && (strstr(engine, "llama-server") || strstr(engine, "llama-bench")) ? FAMILY_LLAMA_CPP
                                                                                       : FAMILY_UNKNOWN;
}

void facts_diff_settings(const Facts *base, const Facts *head, Explanation *into) {
    for (size_t side = BASE; side <= HEAD; side++)
        for (const cJSON *own = (side == BASE ? base : head)->settings->child; own; own = own->next) {
            const cJSON *values[] = {json_get(base->settings, own->string),
                                     json_get(head->settings, own->string)};
            char *texts[] = {json_to_text(values[BASE]), json_to_text(values[HEAD])};
            bool both = values[BASE] && values[HEAD];
            if (!text_equal(texts[BASE], texts[HEAD]) && (both ? side == BASE : base->family == head->family))
                explanation_add_difference(into, "setting", own->string, texts[BASE], texts[HEAD]);
            free(texts[BASE]);
            free(texts[HEAD]);
        }
}

bool facts_is_identity(const char *setting) {
    static char *const FIXED[] = {"build", "version",   "route",        "digest",
                                  "size",  "size_vram", "git_revision", "sha"};
    return strings_contain(&(Strings){(char **)FIXED, COUNT_OF(FIXED)}, setting);
}
