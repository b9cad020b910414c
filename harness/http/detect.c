#include "harness/http/detect.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/dialect.h"
#include "harness/http/served_models.h"

static cJSON *get_route(const void *endpoint, const char *route) {
    return endpoint_ask(endpoint, route, NULL);
}

/* Copies the values at the JSON paths, which are separated by spaces. Each is named after the last part of
 * its path. An object's members are copied one by one. */
static void copy_settings(cJSON *settings, const cJSON *from, const char *wanted_paths) {
    Strings paths = {0};
    strings_split(&paths, wanted_paths ? wanted_paths : "", " ");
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

/* The entry for the endpoint's model, or NULL. */
static const cJSON *find_model(const Endpoint *endpoint, const cJSON *list, const char *key) {
    return served_model_entry(list, key, endpoint->model);
}

/* Replaces `served` with the names of the served models. */
static void list_names(const cJSON *list, const char *key, Strings *served) {
    strings_release(served);
    const cJSON *entry = NULL;
    /* mistral.rs lists its model a second time, under this name. */
    cJSON_ArrayForEach(entry, list) {
        if (json_text(entry, key) && !text_equal(json_text(entry, key), "default"))
            strings_add(served, json_text(entry, key));
    }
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
    copy_settings(settings, answer, dialect->settings);
    copy_settings(settings, model, "max_model_len meta.n_params meta.size");
    cJSON_Delete(versions);
    return description;
}

static Api choose_api(const Endpoint *endpoint, bool native) {
    if (native && endpoint->dialect->ollama_api && !endpoint->names_base)
        return API_OLLAMA;
    return endpoint->dialect->completions ? API_COMPLETIONS : API_CHAT;
}

cJSON *detect_server(Endpoint *endpoint, WantedModel wanted, bool native, Error *err) {
    cJSON *models = endpoint_ask(endpoint, "/v1/models", NULL), *answer = NULL;
    endpoint->dialect =
        dialect_identify(json_find_text(models, "data.owned_by"), get_route, endpoint, &answer);
    if (!endpoint->api_is_given)
        endpoint->api = choose_api(endpoint, native);
    bool from_tags = endpoint->api == API_OLLAMA && !json_get(models, "data");
    if (from_tags) {
        cJSON_Delete(models);
        models = endpoint_ask(endpoint, "/api/tags", NULL);
    }
    const cJSON *list = json_get(models, from_tags ? "models" : "data");
    const char *key = from_tags ? "name" : "id";
    list_names(list, key, &endpoint->listed_models);
    size_t count = endpoint->listed_models.count;
    char *names = strings_join(&endpoint->listed_models, ", ");
    free(endpoint->model);
    endpoint->model = xstrdup(wanted.name);
    bool unlisted = count && !find_model(endpoint, list, key);
    /* If the user gave a file or no model at all, the server's one model is the one that is meant. */
    bool use_listed = unlisted && !wanted.is_name;
    if (use_listed) {
        free(endpoint->model);
        endpoint->model = xstrdup(names);
    }
    cJSON *description = NULL;
    if (use_listed && count > 1)
        error_set(err, "it serves %zu models, so name one with --model or served_model: %.1000s", count,
                  names);
    else
        description = describe(endpoint, answer, find_model(endpoint, list, key));
    if (unlisted && !use_listed)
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

/* After a refusal, this tries a request without non-standard members, then one that also has OpenAI's newer
 * name for the limit of tokens, and then the other route. If none works, the first refusal is reported. */
bool detect_first_token(Endpoint *endpoint, double timeout_s, long *status, Error *err) {
    if (try_token(endpoint, timeout_s, status, err))
        return true;
    bool refused = *status == 400 || *status == 422, missing = *status == 404 || *status == 405;
    Endpoint changes[] = {*endpoint, *endpoint, *endpoint};
    changes[0].plain = changes[1].plain = changes[1].refuses_max_tokens = true;
    changes[2].api = endpoint->api == API_CHAT ? API_COMPLETIONS : API_CHAT;
    const bool worth_trying[] = {refused && !endpoint->plain, refused && endpoint->api == API_CHAT,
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
    if (endpoint->dialect->ollama_api)
        detect_refresh_settings(endpoint, description);
}

void detect_refresh_settings(const Endpoint *endpoint, cJSON *description) {
    const Dialect *dialect = endpoint->dialect;
    cJSON *fresh = cJSON_CreateObject(), *answer = NULL;
    if (dialect->ollama_api) {
        answer = endpoint_ask(endpoint, "/api/ps", NULL);
        copy_settings(fresh, find_model(endpoint, json_get(answer, "models"), "name"),
                      "context_length size size_vram details.quantization_level digest");
    } else if (dialect->settings) {
        answer = endpoint_ask(endpoint, dialect->info_route, NULL);
        copy_settings(fresh, answer, dialect->settings);
    }
    json_merge(cJSON_GetObjectItemCaseSensitive(description, "settings"), fresh);
    cJSON_Delete(answer);
    cJSON_Delete(fresh);
}
