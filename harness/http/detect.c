#include "harness/http/detect.h"

#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static bool is_marked(const Dialect *dialect, const cJSON *answer) {
    const char *text = json_text(answer, "text");
    return dialect->signature ? json_find(answer, dialect->signature) != NULL
                              : text && text_after(text, "ready");
}

/* `*answer` is its description of itself, or NULL. Others imitate Ollama's routes, so it is tried last. */
static const Dialect *find_dialect(const Endpoint *endpoint, const cJSON *models, cJSON **answer) {
    const char *owner = json_find_text(models, "data.owned_by");
    const Dialect *dialect = DIALECTS;
    for (; dialect->name; dialect++)
        if (owner && text_equal(owner, dialect->owner)) {
            *answer = dialect->route ? endpoint_ask(endpoint, dialect->route, NULL) : NULL;
            return dialect;
        }
    for (const Dialect *each = dialect; each > DIALECTS && !interrupt_pending();) {
        each--;
        *answer = each->route ? endpoint_ask(endpoint, each->route, NULL) : NULL;
        if (is_marked(each, *answer))
            return each;
        cJSON_Delete(*answer);
    }
    *answer = NULL;
    return dialect;
}

/* Each under the last part of its name. An object's members are taken one by one. */
static void copy_places(cJSON *settings, const cJSON *from, const char *places) {
    Strings paths = {0};
    strings_split(&paths, places ? places : "", " ");
    for (size_t i = 0; i < paths.count; i++) {
        const cJSON *value = json_find(from, paths.items[i]);
        const char *dot = strrchr(paths.items[i], '.');
        if (cJSON_IsObject(value))
            json_merge(settings, value);
        else if (value)
            json_add_copy(settings, dot ? dot + 1 : paths.items[i], value);
    }
    strings_release(&paths);
}

/* Ollama adds ":latest" to a name without a tag. */
static bool is_same_model(const char *listed, const char *name) {
    const char *rest = listed && name ? text_after(listed, name) : NULL;
    return rest && (!*rest || text_equal(rest, ":latest"));
}

/* The entry for the endpoint's model, or NULL. */
static const cJSON *find_model(const Endpoint *endpoint, const cJSON *list, const char *key) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, list) {
        if (is_same_model(json_text(entry, key), endpoint->model))
            break;
    }
    return entry;
}

/* The caller frees the text. */
static char *list_names(const cJSON *list, const char *key, size_t *count) {
    Strings served = {0};
    const cJSON *entry = NULL;
    /* mistral.rs lists its model a second time, under this name. */
    cJSON_ArrayForEach(entry, list) {
        if (json_text(entry, key) && !text_equal(json_text(entry, key), "default"))
            strings_add(&served, json_text(entry, key));
    }
    *count = served.count;
    char *names = strings_join(&served, ", ");
    strings_release(&served);
    return names;
}

static cJSON *describe(const Endpoint *endpoint, const cJSON *answer, const cJSON *model) {
    const Dialect *dialect = endpoint->dialect;
    cJSON *description = cJSON_CreateObject(), *settings = cJSON_AddObjectToObject(description, "settings");
    cJSON *versions = dialect->version_route ? endpoint_ask(endpoint, dialect->version_route, NULL) : NULL;
    json_add_text(description, "engine", dialect->name);
    json_add_text(description, "version",
                  dialect->version ? json_find_text(versions ? versions : answer, dialect->version) : NULL);
    json_add_text(description, "model", endpoint->model);
    json_add_copy(description, "source", json_get(answer, "source"));
    copy_places(settings, answer, dialect->settings);
    copy_places(settings, model, "max_model_len meta.n_params meta.size");
    cJSON_Delete(versions);
    return description;
}

cJSON *detect_server(Endpoint *endpoint, WantedModel wanted, bool native, Error *err) {
    cJSON *models = endpoint_ask(endpoint, "/v1/models", NULL), *answer = NULL;
    endpoint->dialect = find_dialect(endpoint, models, &answer);
    if (!endpoint->api_is_given)
        endpoint->api = native && endpoint->dialect == OLLAMA_DIALECT && !endpoint->names_base ? API_OLLAMA
                        : endpoint->dialect->completions ? API_COMPLETIONS
                                                         : API_CHAT;
    bool tags = endpoint->api == API_OLLAMA && !json_get(models, "data");
    if (tags) {
        cJSON_Delete(models);
        models = endpoint_ask(endpoint, "/api/tags", NULL);
    }
    const cJSON *list = json_get(models, tags ? "models" : "data");
    const char *key = tags ? "name" : "id";
    size_t count = 0;
    char *names = list_names(list, key, &count);
    free(endpoint->model);
    endpoint->model = xstrdup(wanted.name);
    bool unlisted = count && !find_model(endpoint, list, key), open = unlisted && !wanted.is_name;
    if (open) {
        free(endpoint->model);
        endpoint->model = xstrdup(names);
    }
    cJSON *description = NULL;
    if (open && count > 1)
        error_set(err, "it serves %zu models, so name one with --model or served_model: %.1000s", count,
                  names);
    else
        description = describe(endpoint, answer, find_model(endpoint, list, key));
    if (unlisted && !open)
        json_add_text(description, "lists_only", names);
    free(names);
    cJSON_Delete(answer);
    cJSON_Delete(models);
    return description;
}

static bool try_token(const Endpoint *endpoint, double timeout_s, long *status, Error *err) {
    Reply reply;
    bool ok = endpoint_probe(endpoint, "Hello", timeout_s, &reply, status, err);
    reply_release(&reply);
    return ok;
}

/* If nothing helps, the first refusal is the one that is reported. */
bool detect_first_token(Endpoint *endpoint, double timeout_s, long *status, Error *err) {
    if (try_token(endpoint, timeout_s, status, err))
        return true;
    bool refused = *status == 400 || *status == 422, missing = *status == 404 || *status == 405;
    Endpoint changes[] = {*endpoint, *endpoint};
    changes[0].plain = true;
    changes[1].api = endpoint->api == API_CHAT ? API_COMPLETIONS : API_CHAT;
    const bool worth_trying[] = {refused && !endpoint->plain,
                                 (refused || missing) && !endpoint->api_is_given};
    for (size_t i = 0; endpoint->api != API_OLLAMA && i < COUNT_OF(changes); i++) {
        long other_status = 0;
        Error ignored;
        if (worth_trying[i] && try_token(&changes[i], timeout_s, &other_status, &ignored)) {
            *endpoint = changes[i];
            return true;
        }
    }
    if (missing && endpoint->model)
        error_append(err, " (check the URL, and that it serves a model named '%.200s')", endpoint->model);
    else if (missing)
        error_append(err, " (check the URL, and name a model with --model)");
    return false;
}

void detect_loaded_settings(const Endpoint *endpoint, cJSON *description) {
    cJSON *settings = cJSON_GetObjectItemCaseSensitive(description, "settings");
    json_add_text(settings, "route", endpoint_generation_path(endpoint));
    if (endpoint->plain)
        cJSON_AddFalseToObject(settings, "extensions");
    if (endpoint->dialect == OLLAMA_DIALECT)
        detect_refresh_settings(endpoint, description);
}

void detect_refresh_settings(const Endpoint *endpoint, cJSON *description) {
    const Dialect *dialect = endpoint->dialect;
    cJSON *fresh = cJSON_CreateObject(), *answer = NULL;
    if (dialect == OLLAMA_DIALECT) {
        answer = endpoint_ask(endpoint, "/api/ps", NULL);
        copy_places(fresh, find_model(endpoint, json_get(answer, "models"), "name"),
                    "context_length size size_vram details.quantization_level digest");
    } else if (dialect->settings) {
        answer = endpoint_ask(endpoint, dialect->route, NULL);
        copy_places(fresh, answer, dialect->settings);
    }
    json_merge(cJSON_GetObjectItemCaseSensitive(description, "settings"), fresh);
    cJSON_Delete(answer);
    cJSON_Delete(fresh);
}
