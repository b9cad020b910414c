#include "harness/http/dialect.h"

#include "common/os/interrupt.h"
#include "common/util/text.h"

static const Dialect *find_by_owner(const char *owned_by) {
    Presets presets = presets_all();
    for (size_t i = 0; owned_by && i < presets.count; i++) {
        const Dialect *dialect = &presets.items[i].dialect;
        if (dialect->name && text_equal(owned_by, dialect->owned_by))
            return dialect;
    }
    return NULL;
}

static bool has_signature(const Dialect *dialect, const cJSON *info) {
    if (dialect->signature)
        return json_find(info, dialect->signature) != NULL;
    /* An answer that is not JSON arrives as the member "text". */
    const char *text = json_text(info, "text");
    return text && text_after(text, "ready");
}

/* Probes either the dialects that have Ollama's API, or all the others. */
static const Dialect *find_by_probing(bool ollama_api, RouteGetter *get, const void *server, cJSON **info) {
    Presets presets = presets_all();
    for (size_t i = 0; i < presets.count && !interrupt_pending(); i++) {
        const Dialect *dialect = &presets.items[i].dialect;
        if (!dialect->name || !dialect->info_route || dialect->ollama_api != ollama_api)
            continue;
        cJSON *answer = get(server, dialect->info_route);
        if (has_signature(dialect, answer)) {
            *info = answer;
            return dialect;
        }
        cJSON_Delete(answer);
    }
    return NULL;
}

const Dialect *dialect_identify(const char *owned_by, RouteGetter *get, const void *server, cJSON **info) {
    *info = NULL;
    const Dialect *dialect = find_by_owner(owned_by);
    if (dialect && dialect->info_route)
        *info = get(server, dialect->info_route);
    if (!dialect)
        dialect = find_by_probing(false, get, server, info);
    /* Other servers imitate Ollama's routes, so Ollama is probed last. */
    if (!dialect)
        dialect = find_by_probing(true, get, server, info);
    return dialect ? dialect : &preset_unknown()->dialect;
}
