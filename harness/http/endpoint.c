#include "harness/http/endpoint.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/http/vectors.h"
#include "results/record/sample.h"

#define ASKING_TIMEOUT_S 10.0

static bool cut_suffix(char *text, const char *suffix) {
    bool found = text_ends_with(text, suffix);
    if (found)
        text[strlen(text) - strlen(suffix)] = '\0';
    return found;
}

static bool has_version(const char *path) {
    for (const char *at = strstr(path, "/v"); at; at = strstr(at + 1, "/v"))
        if (isdigit((unsigned char)at[2]))
            return true;
    return false;
}

static void forget_address(Endpoint *endpoint) {
    free(endpoint->root);
    free(endpoint->base);
    free(endpoint->query);
}

bool endpoint_locate(Endpoint *endpoint, const char *url, Error *err) {
    static const struct {
        const char *suffix;
        Api api;
    } ROUTES[] = {{"/chat/completions", API_CHAT},
                  {"/completions", API_COMPLETIONS},
                  {"/api/generate", API_OLLAMA},
                  {"/api/chat", API_OLLAMA}};
    char *address = http_address(url);
    if (!address)
        return FAIL(err, "'%.200s' is not a valid URL", url);
    free(address);
    forget_address(endpoint);
    size_t length = strcspn(url, "?#");
    char *root = endpoint->root = xstrndup(url, length);
    endpoint->query = xstrndup(url + length, strcspn(url + length, "#"));
    while (cut_suffix(root, "/"))
        continue;
    /* Only the path is searched for a route or a version, since a host's name can look like one. */
    char *path = strstr(root, "://") + strlen("://");
    path += strcspn(path, "/");
    Api api = API_UNKNOWN;
    for (size_t i = 0; !api && i < COUNT_OF(ROUTES); i++)
        api = cut_suffix(path, ROUTES[i].suffix) ? ROUTES[i].api : API_UNKNOWN;
    endpoint->api = api ? api : endpoint->api;
    endpoint->api_is_given |= api != API_UNKNOWN;
    endpoint->names_base = api ? api != API_OLLAMA : has_version(path);
    endpoint->base = xprintf("%s%s", root, endpoint->names_base ? "" : "/v1");
    cut_suffix(path, "/v1");
    return true;
}

bool endpoint_find_key(Endpoint *endpoint, const char *variable, Error *err) {
    endpoint->key_variable = variable ? variable : API_KEY_VARIABLE;
    endpoint->key = secrets_from_environment(endpoint->key_variable);
    if (variable)
        return endpoint->key || FAIL(err, "the variable that its key_env names is not set");
    /* OPENAI_API_KEY is often set for other programs, so it is sent only to OpenAI or to this machine. */
    if (!endpoint->key && text_env("OPENAI_API_KEY") &&
        (http_same_origin(endpoint->root, "https://api.openai.com") || http_is_loopback(endpoint->root))) {
        endpoint->key_variable = "OPENAI_API_KEY";
        endpoint->key = secrets_from_environment(endpoint->key_variable);
    }
    return true;
}

char *endpoint_url(const Endpoint *endpoint, const char *path) {
    if (http_is_url(path))
        return xstrdup(path);
    bool versioned = text_after(path, "/v1/");
    return xprintf("%s%s%s", versioned ? endpoint->base : endpoint->root,
                   path + (versioned ? strlen("/v1") : 0), endpoint->query);
}

Api endpoint_api_for(const Endpoint *endpoint, const Request *request) {
    if (request->embeds)
        return endpoint->api == API_OLLAMA ? API_OLLAMA_EMBED : API_EMBEDDINGS;
    if (request->exact_lengths || request->is_completion)
        return endpoint->api;
    if (endpoint->api == API_OLLAMA)
        return API_OLLAMA_CHAT;
    bool could_chat = !endpoint->api_is_given && endpoint->dialect->completions;
    return could_chat || request->schema || request->tools || request->images.count ? API_CHAT
                                                                                    : endpoint->api;
}

const char *endpoint_generation_path(const Endpoint *endpoint) {
    if (endpoint->api == API_OLLAMA)
        return "/api/generate";
    if (endpoint->api == API_OLLAMA_CHAT)
        return "/api/chat";
    if (endpoint->api == API_OLLAMA_EMBED)
        return "/api/embed";
    if (endpoint->api == API_EMBEDDINGS)
        return "/v1/embeddings";
    return endpoint->api == API_CHAT ? "/v1/chat/completions" : "/v1/completions";
}

bool endpoint_call(const Endpoint *endpoint, const char *path, const char *json, double timeout_s,
                   HttpReply *reply, Error *err) {
    char *url = endpoint_url(endpoint, path);
    bool ok =
        http_send(&(HttpRequest){.url = url,
                                 .bearer_token = http_same_origin(url, endpoint->root) ? endpoint->key : NULL,
                                 .json = json,
                                 .stays = true,
                                 .timeout_s = timeout_s,
                                 .keep_waiting = endpoint->keep_waiting,
                                 .context = endpoint->owner},
                  reply, err);
    free(url);
    return ok;
}

cJSON *endpoint_ask(const Endpoint *endpoint, const char *path, const char *json) {
    HttpReply reply;
    Error ignored;
    bool ok = endpoint_call(endpoint, path, json, ASKING_TIMEOUT_S, &reply, &ignored) && reply.status == 200;
    cJSON *answer = NULL;
    ok = ok &&
         json_parse_within(buf_text(&reply.body), reply.body.length, JSON_MESSAGE_VALUES, &answer, &ignored);
    if (ok && !cJSON_IsObject(answer)) {
        cJSON_Delete(answer);
        answer = cJSON_CreateObject();
        json_add_text(answer, "text", buf_text(&reply.body));
    }
    http_reply_release(&reply);
    return answer;
}

/* 500 is among these because llama-server answers with it when a model or a build lacks a feature. */
static bool is_refusal(long status) {
    static const long REFUSALS[] = {400, 404, 405, 413, 415, 422, 500, 501};
    for (size_t i = 0; i < COUNT_OF(REFUSALS); i++)
        if (status == REFUSALS[i])
            return true;
    return false;
}

bool endpoint_check_status(const Endpoint *endpoint, const char *path, const HttpReply *reply, Error *err) {
    if (reply->status / 100 == 2)
        return true;
    error_set(err, "%s answered HTTP %ld", path, reply->status);
    reply_explain_error(buf_text(&reply->body), err);
    if (is_refusal(reply->status))
        err->kind = ERROR_REFUSED;
    if (reply->status == 401 || reply->status == 403)
        error_append(err, endpoint->key ? " (the key in %s was refused)" : " (it needs a key: set %s)",
                     endpoint->key_variable);
    else if (http_header(reply, "Retry-After"))
        error_append(err, " (%s, with Retry-After: %.40s)",
                     reply->status == 429 ? "too many requests" : "not available",
                     http_header(reply, "Retry-After"));
    else if (http_header(reply, "Location"))
        error_append(err, " (it has moved to %.200s)", http_header(reply, "Location"));
    return false;
}

static bool read_probe(Reply *reply, const Buf *body, Error *err) {
    if (!reply_feed(reply, buf_text(body), body->length, err))
        return false;
    return reply_end(reply, err) || (reply->flags & SAMPLE_NO_TOKENS);
}

/* Posts a request for one token or one vector, and checks the status. Release `answer` either way. */
static bool post_probe(const Endpoint *endpoint, const Message *messages, size_t count, double timeout_s,
                       HttpReply *answer, long *status, Error *err) {
    const char *path = endpoint_generation_path(endpoint);
    CompletionParams params = {messages, count, .max_tokens = 1, .sampling = SAMPLING_DEFAULTS};
    char *body = endpoint_body(endpoint, &params);
    bool came = endpoint_call(endpoint, path, body, timeout_s, answer, err);
    if (!came)
        error_wrap(err, "%s", answer->status ? "the stream was cut" : "no reply came");
    *status = came ? answer->status : 0;
    free(body);
    return came && endpoint_check_status(endpoint, path, answer, err);
}

static bool probe_messages(const Endpoint *endpoint, const Message *messages, size_t count, double timeout_s,
                           Reply *reply, long *status, Error *err) {
    HttpReply answer;
    /* A server may overrun so small a limit. */
    reply_init(reply, 64, NULL, NULL);
    bool ok = post_probe(endpoint, messages, count, timeout_s, &answer, status, err) &&
              read_probe(reply, &answer.body, err);
    http_reply_release(&answer);
    return ok;
}

bool endpoint_probe(const Endpoint *endpoint, const char *prompt, double timeout_s, Reply *reply,
                    long *status, Error *err) {
    Message message = {.role = "user", .content = (char *)prompt};
    return probe_messages(endpoint, &message, 1, timeout_s, reply, status, err);
}

size_t endpoint_count_chat(const Endpoint *endpoint, const Message *messages, size_t count,
                           double timeout_s) {
    Reply reply;
    long status = 0;
    bool ok = probe_messages(endpoint, messages, count, timeout_s, &reply, &status, &(Error){0});
    size_t tokens = ok ? reply.prompt_tokens : 0;
    reply_release(&reply);
    return tokens;
}

bool endpoint_probe_embedding(const Endpoint *endpoint, double timeout_s, long *status, Error *err) {
    Endpoint embedding = *endpoint;
    embedding.api = endpoint_api_for(endpoint, &(Request){.embeds = true});
    HttpReply answer;
    Message word = {.role = "user", .content = (char *)"Hello"};
    bool ok = post_probe(&embedding, &word, 1, timeout_s, &answer, status, err) &&
              vectors_read(&answer.body, 1, &(Vectors){0}, err);
    http_reply_release(&answer);
    return ok;
}

size_t endpoint_count_tokens(const Endpoint *endpoint, const char *text) {
    if (!endpoint->dialect->tokenizer)
        return 0;
    cJSON *request = cJSON_CreateObject();
    if (endpoint->model)
        json_add_text(request, "model", endpoint->model);
    json_add_text(request, endpoint->dialect->tokenizer_key, text);
    char *body = json_print(request);
    cJSON *answer = endpoint_ask(endpoint, endpoint->dialect->tokenizer, body);
    size_t count = (size_t)cJSON_GetArraySize(json_get(answer, "tokens"));
    cJSON_Delete(answer);
    cJSON_Delete(request);
    free(body);
    return count;
}

void endpoint_release(Endpoint *endpoint) {
    forget_address(endpoint);
    free(endpoint->model);
    strings_release(&endpoint->listed_models);
    cJSON_Delete(endpoint->extra);
}
