/* A server's address and API, and the calls to it that are not measured. Those calls block until they end or
 * tokpace is interrupted. Measured requests go through harness/target/server_requests.h. */
#pragma once

#include "common/net/http.h"
#include "harness/http/dialect.h"
#include "harness/http/reply.h"
#include "suites/workload/request.h"

typedef enum {
    API_UNKNOWN,
    API_COMPLETIONS,
    API_CHAT,
    API_OLLAMA,
    API_OLLAMA_CHAT,
    API_EMBEDDINGS,
    API_OLLAMA_EMBED
} Api;

/* A zeroed Endpoint has no address yet. */
typedef struct {
    char *root, *base; /* the URL without and with its "/v1" */
    char *query;
    const char *key, *key_variable; /* the API key, and the environment variable that it is read from */
    const Dialect *dialect;
    char *model;
    Strings listed_models;
    cJSON *extra; /* the user's `body`, which is merged into each request */
    Api api;
    bool api_is_given;
    bool names_base;         /* the URL has a path such as /v1, which asks for OpenAI's API */
    bool plain;              /* the server refuses JSON members that OpenAI's API does not have */
    bool refuses_max_tokens; /* its chat route takes only "max_completion_tokens" */
    /* May end the wait for a call's reply, as in an HttpRequest. It gets `owner`. */
    bool (*keep_waiting)(void *owner, Error *err);
    void *owner;
} Endpoint;

/* What to generate. An API for embeddings takes only the messages, as its inputs. */
typedef struct {
    const Message *messages; /* an API without messages gets them as one prompt */
    size_t message_count;
    size_t max_tokens;
    uint32_t seed;
    Sampling sampling;
    bool streams, keeps_cache;
    /* These are as in a Request. */
    size_t logprobs;
    const cJSON *schema, *tools, *recorded;
    bool asks_drafts, may_end_early;
    Strings images;          /* PNG files in base64, for the last message */
    const char *other_model; /* if not NULL, it replaces the endpoint's, and any in the user's `body` */
} CompletionParams;

/* Sets the address. The URL may end in /v1, or in a route, which then decides the API. Whatever else has been
 * learnt about the server is kept. */
bool endpoint_locate(Endpoint *endpoint, const char *url, Error *err);
/* Takes the key from `variable`, which must then be set, or from the usual variables if that is NULL. */
bool endpoint_find_key(Endpoint *endpoint, const char *variable, Error *err);
/* The URL of `path`, for the caller to free. A path that starts with "/v1/" lies under `base`, any other
 * under `root`, and a whole URL stays as it is. */
char *endpoint_url(const Endpoint *endpoint, const char *path);
/* The API for this request. Where the completions route was chosen only because it has no chat template to
 * lengthen an exact prompt, messages that are sent as they are written go to the chat route. So does any
 * request with a schema, tools or images. */
Api endpoint_api_for(const Endpoint *endpoint, const Request *request);
const char *endpoint_generation_path(const Endpoint *endpoint);
/* The JSON to post to the generation path, for the caller to free. */
char *endpoint_body(const Endpoint *endpoint, const CompletionParams *params);

/* Sends a GET, or a POST if `json` is not NULL. Otherwise it works as http_send does. */
bool endpoint_call(const Endpoint *endpoint, const char *path, const char *json, double timeout_s,
                   HttpReply *reply, Error *err);
/* The JSON object that a call answers with, for the caller to delete; NULL after any failure. */
cJSON *endpoint_ask(const Endpoint *endpoint, const char *path, const char *json);
/* Whether the status is a success. If not, the error has the status, the server's words and a remedy. Its
 * kind is ERROR_REFUSED if the status says that the request itself cannot be served. */
bool endpoint_check_status(const Endpoint *endpoint, const char *path, const HttpReply *reply, Error *err);
/* Has the server generate one token, without a stream. An empty answer counts as a success. Release `reply`
 * either way. `*status` is the HTTP status, or 0 if no answer came. */
bool endpoint_probe(const Endpoint *endpoint, const char *prompt, double timeout_s, Reply *reply,
                    long *status, Error *err);
/* The tokens that the server counts in a chat of these messages, or 0 if it refuses them or gives no count.
 */
size_t endpoint_count_chat(const Endpoint *endpoint, const Message *messages, size_t count, double timeout_s);
/* Has the server embed one word. `*status` is as above. */
bool endpoint_probe_embedding(const Endpoint *endpoint, double timeout_s, long *status, Error *err);
/* The number of tokens in `text` by the server's tokenizer, or 0 if the server offers none. */
size_t endpoint_count_tokens(const Endpoint *endpoint, const char *text);
void endpoint_release(Endpoint *endpoint);
/* Adds the call that the message makes or answers, if it has one, to its JSON. */
void message_add_call(cJSON *json, const Message *message, Api api);
