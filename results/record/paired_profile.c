#include "results/record/paired_profile.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

const char *time_kind_name(TimeKind kind) {
    static const char *const NAMES[TIME_KIND_COUNT] = {"function", "spinning", "kernel", "off-cpu",
                                                       "gpu-idle"};
    return NAMES[kind];
}

static bool is_of(const Growth *growth, const char *case_name, ProfilePhase phase, TimeKind kind) {
    return growth->kind == kind && growth->phase == phase && text_equal(growth->case_name, case_name);
}

const Growth *paired_profile_find(const PairedProfile *profile, const char *case_name, ProfilePhase phase,
                                  TimeKind kind) {
    for (size_t i = 0; i < profile->growths.count; i++)
        if (is_of(&profile->growths.items[i], case_name, phase, kind))
            return &profile->growths.items[i];
    return NULL;
}

double paired_profile_sum_ms(const PairedProfile *profile, const char *case_name, ProfilePhase phase,
                             TimeKind kind, bool only_sure) {
    double sum = 0;
    for (size_t i = 0; i < profile->growths.count; i++) {
        const Growth *growth = &profile->growths.items[i];
        if (is_of(growth, case_name, phase, kind) && (growth->sure || !only_sure))
            sum += growth->growth_ms;
    }
    return sum;
}

static void write_growth(const Growth *growth, cJSON *object) {
    json_add_text(object, "name", growth->name);
    json_add_text(object, "case", growth->case_name);
    json_add_text(object, "phase", profile_phase_name(growth->phase));
    cJSON_AddNumberToObject(object, "base_ms", growth->base_ms);
    cJSON_AddNumberToObject(object, "head_ms", growth->head_ms);
    cJSON_AddNumberToObject(object, "growth_ms", growth->growth_ms);
    cJSON_AddNumberToObject(object, "low", growth->low);
    cJSON_AddNumberToObject(object, "high", growth->high);
    cJSON_AddNumberToObject(object, "tokens", growth->tokens);
    if (growth->kind != TIME_FUNCTION) {
        json_add_text(object, "kind", time_kind_name(growth->kind));
        return;
    }
    json_add_text(object, "replaces", growth->replaces);
    json_add_text(object, "mostly_in", growth->mostly_in);
    json_add_texts(object, "callers", &growth->callers);
    json_add_text(object, "file", growth->file);
    cJSON_AddNumberToObject(object, "line", growth->file ? (double)growth->line : NAN);
    json_add_text(object, "changed_function", growth->changed_function);
}

void paired_profile_to_json(const PairedProfile *profile, cJSON *object) {
    cJSON *functions = cJSON_AddArrayToObject(object, "functions");
    cJSON *waits = cJSON_AddArrayToObject(object, "waits");
    for (size_t i = 0; i < profile->growths.count; i++) {
        const Growth *growth = &profile->growths.items[i];
        if (growth->sure)
            write_growth(growth, json_push_object(growth->kind == TIME_FUNCTION ? functions : waits));
    }
    json_add_texts(object, "profile_notes", &profile->notes);
}

static void read_growth(const cJSON *object, Growths *growths) {
    ProfilePhase phase = 0;
    while (phase < PROFILED_PHASES && !text_equal(json_text(object, "phase"), profile_phase_name(phase)))
        phase++;
    TimeKind kind = 0;
    const char *kind_name = json_text(object, "kind");
    while (kind_name && kind < TIME_KIND_COUNT && !text_equal(kind_name, time_kind_name(kind)))
        kind++;
    double growth_ms = json_number(object, "growth_ms", NAN);
    if (phase == PROFILED_PHASES || kind == TIME_KIND_COUNT || !json_text(object, "name") ||
        !json_text(object, "case") || isnan(growth_ms))
        return;
    Growth *growth = PUSH(growths->items, growths->count);
    *growth = (Growth){.kind = kind,
                       .name = xstrdup(json_text(object, "name")),
                       .case_name = xstrdup(json_text(object, "case")),
                       .phase = phase,
                       .base_ms = json_number(object, "base_ms", NAN),
                       .head_ms = json_number(object, "head_ms", NAN),
                       .growth_ms = growth_ms,
                       .low = json_number(object, "low", NAN),
                       .high = json_number(object, "high", NAN),
                       .sure = true,
                       .tokens = json_number(object, "tokens", NAN),
                       .replaces = xstrdup(json_text(object, "replaces")),
                       .mostly_in = xstrdup(json_text(object, "mostly_in")),
                       .changed_function = xstrdup(json_text(object, "changed_function"))};
    json_read_texts(object, "callers", &growth->callers);
    if (json_to_size(json_get(object, "line"), &growth->line))
        growth->file = xstrdup(json_text(object, "file"));
}

void paired_profile_read_json(PairedProfile *profile, const cJSON *object) {
    static const char *const LISTS[] = {"functions", "waits"};
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        for (const cJSON *item = json_first_item(object, LISTS[i]); item; item = item->next)
            read_growth(item, &profile->growths);
    growths_sort(&profile->growths);
    json_read_texts(object, "profile_notes", &profile->notes);
}

void paired_profile_release(PairedProfile *profile) {
    for (size_t i = 0; i < profile->profile_count; i++)
        profile_release(&profile->profiles[i]);
    free(profile->profiles);
    growths_release(&profile->growths);
    strings_release(&profile->notes);
    *profile = (PairedProfile){0};
}

static int by_growth(const void *first, const void *second) {
    const Growth *a = first, *b = second;
    int order = (a->growth_ms < b->growth_ms) - (a->growth_ms > b->growth_ms);
    return order ? order : strcmp(a->name, b->name);
}

void growths_sort(Growths *growths) {
    if (growths->count)
        qsort(growths->items, growths->count, sizeof *growths->items, by_growth);
}

void growths_release(Growths *growths) {
    for (size_t i = 0; i < growths->count; i++) {
        Growth *growth = &growths->items[i];
        char *texts[] = {growth->name,      growth->case_name, growth->replaces,
                         growth->mostly_in, growth->file,      growth->changed_function};
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            free(texts[j]);
        strings_release(&growth->callers);
    }
    free(growths->items);
    *growths = (Growths){0};
}
