/* The table of routes, their handlers, and the check of the API key. */
#include "engine/serve/routes.h"

#include <microhttpd.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/hash.h"
#include "common/util/text.h"
#include "engine/serve/completion.h"
#include "engine/serve/embeddings.h"

void answer_refuse(RouteResult *answer, unsigned status, const char *message) {
    answer->status = status;
    completion_write_error(&answer->json, status, message);
}

void answer_cancel(RouteResult *answer, RouteContext *service) {
    scheduler_remove(&service->scheduler, answer->served);
    served_free(answer->served);
    answer->served = NULL;
}

static void answer_ok(RouteResult *answer, cJSON *json) {
    answer->status = MHD_HTTP_OK;
    json_emit(&answer->json, json);
}

static void health(RouteContext *service, const cJSON *request, RouteResult *answer) {
    (void)request;
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "status", "ok");
    json_add_size(json, "running", service->scheduler.running);
    json_add_size(json, "waiting", service->scheduler.count - service->scheduler.running);
    answer_ok(answer, json);
}

static void info(RouteContext *service, const cJSON *request, RouteResult *answer) {
    (void)request;
    answer_ok(answer, engine_description(service->scheduler.engine));
}

static cJSON *describe_model(const RouteContext *service) {
    cJSON *model = cJSON_CreateObject();
    json_add_text(model, "id", service->config->model_name);
    json_add_text(model, "object", "model");
    json_add_size(model, "created", 0);
    json_add_text(model, "owned_by", "tokpace");
    return model;
}

/* Any model name is accepted, here and in completion requests. */
static void model(RouteContext *service, const cJSON *request, RouteResult *answer) {
    (void)request;
    answer_ok(answer, describe_model(service));
}

static void models(RouteContext *service, const cJSON *request, RouteResult *answer) {
    (void)request;
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "object", "list");
    cJSON_AddItemToArray(cJSON_AddArrayToObject(json, "data"), describe_model(service));
    answer_ok(answer, json);
}

static void tokenize(RouteContext *service, const cJSON *request, RouteResult *answer) {
    const char *text = json_text(request, "content");
    if (!text) {
        answer_refuse(answer, MHD_HTTP_BAD_REQUEST, "\"content\" must be a text");
        return;
    }
    Tokens tokens = {0};
    tokenizer_encode(&service->scheduler.engine->tokenizer, text, strlen(text), ENCODE_CONTROL, &tokens);
    answer->status = MHD_HTTP_OK;
    buf_puts(&answer->json, "{\"tokens\":[");
    for (size_t i = 0; i < tokens.count; i++)
        buf_printf(&answer->json, "%s%d", i ? "," : "", tokens.ids[i]);
    buf_puts(&answer->json, "]}\n");
    free(tokens.ids);
}

static bool has_room(const RouteContext *service, RouteResult *answer) {
    if (service->stopping)
        answer_refuse(answer, MHD_HTTP_SERVICE_UNAVAILABLE, STOPPING);
    else if (scheduler_is_full(&service->scheduler))
        answer_refuse(answer, MHD_HTTP_TOO_MANY_REQUESTS, "every slot is busy, and the queue is full");
    return !answer->status;
}

/* `served` is NULL for an invalid request, and `err` then says why. */
static void schedule(RouteContext *service, ServedRequest *served, const Error *err, RouteResult *answer) {
    answer->served = served;
    if (served)
        scheduler_add(&service->scheduler, served);
    else
        answer_refuse(answer, MHD_HTTP_BAD_REQUEST, err->message);
}

static void generate(RouteContext *service, const cJSON *request, bool chat, RouteResult *answer) {
    Error err;
    if (has_room(service, answer))
        schedule(service,
                 completion_open(service->scheduler.engine, request, chat, service->config->model_name, &err),
                 &err, answer);
}

static void complete(RouteContext *service, const cJSON *request, RouteResult *answer) {
    generate(service, request, false, answer);
}

static void chat(RouteContext *service, const cJSON *request, RouteResult *answer) {
    generate(service, request, true, answer);
}

static void embed(RouteContext *service, const cJSON *request, RouteResult *answer) {
    Error err;
    if (has_room(service, answer))
        schedule(service,
                 embeddings_open(service->scheduler.engine, request, service->config->model_name, &err), &err,
                 answer);
}

typedef struct {
    const char *method, *path;
    void (*run)(RouteContext *service, const cJSON *request, RouteResult *answer);
} ServerRoute;

static const ServerRoute ROUTES[] = {
    {"GET", "/health", health},
    {"GET", "/info", info},
    {"GET", "/v1/models", models},
    {"GET", "/v1/models/", model},
    {"POST", "/tokenize", tokenize},
    {"POST", "/v1/completions", complete},
    {"POST", "/v1/chat/completions", chat},
    {"POST", "/v1/embeddings", embed},
};

static const ServerRoute *find_route(const char *path) {
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++)
        if (text_equal(path, ROUTES[i].path) ||
            (text_ends_with(ROUTES[i].path, "/") && text_after(path, ROUTES[i].path)))
            return &ROUTES[i];
    return NULL;
}

static bool is_authorised(const char *key, const char *authorization) {
    static const char SCHEME[] = "Bearer ";
    return !key || (authorization && strncasecmp(authorization, SCHEME, strlen(SCHEME)) == 0 &&
                    hash_equal(hash_keyed("", authorization + strlen(SCHEME)), hash_keyed("", key)));
}

void routes_check_headers(const RouteContext *service, const char *method, const char *path,
                          const char *authorization, RouteResult *answer) {
    const ServerRoute *route = find_route(path);
    if (!(route && route->run == health) && !is_authorised(service->config->key, authorization))
        answer_refuse(answer, MHD_HTTP_UNAUTHORIZED, "the API key is wrong or missing");
    else if (!route)
        answer_refuse(
            answer, MHD_HTTP_NOT_FOUND,
            "no such route; there are /v1/completions, /v1/chat/completions, /v1/embeddings and /v1/models");
    else if (!text_equal(method, route->method))
        answer_refuse(answer, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes another method");
}

void routes_answer(RouteContext *service, const char *path, const Buf *body, RouteResult *answer) {
    const ServerRoute *route = find_route(path);
    cJSON *request = NULL;
    Error err;
    /* Each input to embed has a context of its own. */
    if (route->run != embed && body->length > generation_longest_text(service->scheduler.engine))
        answer_refuse(
            answer, MHD_HTTP_BAD_REQUEST,
            "the request is far past the context, or has an image, which this server does not support");
    else if (!json_parse_within(buf_text(body), body->length, JSON_MESSAGE_VALUES, &request, &err))
        answer_refuse(answer, MHD_HTTP_BAD_REQUEST, err.message);
    else if (text_equal(route->method, "POST") && !cJSON_IsObject(request))
        answer_refuse(answer, MHD_HTTP_BAD_REQUEST, "the body must be a JSON object");
    else
        route->run(service, request, answer);
    cJSON_Delete(request);
}
