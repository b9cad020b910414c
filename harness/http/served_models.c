#include "harness/http/served_models.h"

#include "common/util/alloc.h"
#include "common/util/text.h"

/* Ollama adds ":latest" to a name without a tag. */
bool served_model_is(const char *listed, const char *name) {
    const char *rest = listed && name ? text_after(listed, name) : NULL;
    return rest && (!*rest || text_equal(rest, ":latest"));
}

const cJSON *served_model_entry(const cJSON *list, const char *key, const char *name) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, list) {
        if (served_model_is(json_text(entry, key), name))
            break;
    }
    return entry;
}

/* A server with one model answers to any name, so a name that it does not list would measure no second model.
 * Among several, none is guessed, since it may be far too large for the machine. */
const char *served_model_other(const Endpoint *endpoint, const char *wanted, Error *err) {
    const Strings *listed = &endpoint->listed_models;
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listed->count; i++)
        if (!served_model_is(listed->items[i], endpoint->model) &&
            (!wanted || served_model_is(listed->items[i], wanted))) {
            found = listed->items[i];
            count++;
        }
    if (count == 1 && listed->count > 1)
        return found;
    char *names = strings_join(listed, ", ");
    if (listed->count < 2)
        error_set(err, "it lists no second model");
    else if (wanted)
        error_set(err, "other_model '%.100s' is not a second model among those that it lists: %.300s", wanted,
                  names);
    else
        error_set(err, "it lists %zu models, so name the second with the suite's key other_model: %.300s",
                  listed->count, names);
    free(names);
    err->kind = ERROR_REFUSED;
    return NULL;
}

static unsigned state_of(bool is_loaded) {
    return is_loaded ? SAMPLE_MODEL_LOADED : SAMPLE_MODEL_UNLOADED;
}

static unsigned ask_ollama(const Endpoint *endpoint, const char *name) {
    cJSON *answer = endpoint_ask(endpoint, "/api/ps", NULL);
    const cJSON *running = json_get(answer, "models");
    unsigned state = cJSON_IsArray(running) ? state_of(served_model_entry(running, "name", name)) : 0;
    cJSON_Delete(answer);
    return state;
}

/* llama-server as a router gives each model's status. */
static unsigned ask_router(const Endpoint *endpoint, const char *name) {
    cJSON *answer = endpoint_ask(endpoint, "/v1/models", NULL);
    const char *status =
        json_find_text(served_model_entry(json_get(answer, "data"), "id", name), "status.value");
    unsigned state = status ? state_of(text_equal(status, "loaded")) : 0;
    cJSON_Delete(answer);
    return state;
}

/* With one model, it says whether it has gone to sleep. */
static unsigned ask_if_sleeping(const Endpoint *endpoint) {
    const char *route = endpoint->dialect->info_route;
    cJSON *answer = route ? endpoint_ask(endpoint, route, NULL) : NULL;
    const cJSON *sleeps = json_get(answer, "is_sleeping");
    unsigned state = cJSON_IsBool(sleeps) ? state_of(cJSON_IsFalse(sleeps)) : 0;
    cJSON_Delete(answer);
    return state;
}

unsigned served_model_state(const Endpoint *endpoint, const char *name) {
    if (endpoint->dialect->ollama_api)
        return ask_ollama(endpoint, name);
    unsigned state = ask_router(endpoint, name);
    return state ? state : ask_if_sleeping(endpoint);
}
