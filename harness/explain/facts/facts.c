#include "harness/explain/facts/facts.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

void facts_init(Facts *facts) {
    *facts = (Facts){.engine = preset_unknown(), .settings = cJSON_CreateObject()};
    for (FactName name = 0; name < FACT_COUNT; name++)
        facts->facts[name].value = NAN;
}

void facts_set(Facts *facts, FactName name, double value, const char *log_line) {
    strings_release(&facts->facts[name].log_lines);
    facts->facts[name] = (Fact){.value = NAN};
    facts_add(facts, name, value, log_line);
}

void facts_add(Facts *facts, FactName name, double value, const char *log_line) {
    Fact *sum = &facts->facts[name];
    sum->value = known_or_zero(sum->value) + value;
    if (log_line)
        strings_add(&sum->log_lines, log_line);
}

void facts_copy(Facts *facts, FactName name, const Fact *source) {
    Fact *copy = &facts->facts[name];
    strings_release(&copy->log_lines);
    *copy = (Fact){.value = source->value, .meaning = source->meaning, .advice = source->advice};
    strings_add_all(&copy->log_lines, &source->log_lines);
}

void facts_release(Facts *facts) {
    for (FactName name = 0; name < FACT_COUNT; name++)
        strings_release(&facts->facts[name].log_lines);
    free(facts->timings.items);
    cJSON_Delete(facts->settings);
    facts->settings = NULL;
}

static void diff_setting(const Facts *base, const Facts *head, const char *name, Explanation *into) {
    const cJSON *base_value = json_get(base->settings, name), *head_value = json_get(head->settings, name);
    if ((!base_value || !head_value) && base->engine != head->engine)
        return;
    char *base_text = json_to_text(base_value), *head_text = json_to_text(head_value);
    if (!text_equal(base_text, head_text))
        explanation_add_difference(into, "setting", name, base_text, head_text);
    free(base_text);
    free(head_text);
}

void facts_diff_settings(const Facts *base, const Facts *head, Explanation *into) {
    for (const cJSON *setting = base->settings->child; setting; setting = setting->next)
        diff_setting(base, head, setting->string, into);
    for (const cJSON *setting = head->settings->child; setting; setting = setting->next)
        if (!json_get(base->settings, setting->string))
            diff_setting(base, head, setting->string, into);
}

bool setting_is_identity(const char *setting) {
    static char *const FIXED[] = {"build", "version",   "route",        "digest",
                                  "size",  "size_vram", "git_revision", "sha"};
    return strings_contain(&(Strings){(char **)FIXED, COUNT_OF(FIXED)}, setting);
}
