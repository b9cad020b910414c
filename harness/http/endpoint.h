/* A server's address and API, with the calls that are not measured. Those block, until an interrupt at most.
 */
#pragma once

#include "common/net/http.h"
#include "harness/http/dialect.h"
#include "harness/http/reply.h"
#include "suites/workload/prompts.h"

typedef enum { API_UNKNOWN, API_COMPLETIONS, API_CHAT, API_OLLAMA } Api;

/* Zeroed, it has no address yet. */
typedef struct {
    char *root, *base; /* without and with the "/v1" */
    char *query;
    const char *key, *key_variable;
    const Dialect *dialect;
    char *model;
    cJSON *extra; /* the user's, merged into each request */
    Api api;
    bool api_is_given;
    bool names_base; /* the URL went beyond the root, which asks for OpenAI's form */
    bool plain;      /* it refuses members that OpenAI does not know */
} Endpoint;

/* What to generate. */
typedef struct {
    const char *prompt;
    size_t max_tokens;
    uint32_t seed;
    Sampling sampling;
    bool streams, keeps_cache;
    size_t logprobs; /* as in a Request */
} CompletionParams;

/* The URL may end in /v1 or in a route, which then settles the API. What is known of the server stays. */
bool endpoint_locate(Endpoint *endpoint, const char *url, Error *err);
/* Takes the key from `variable`, which must then be set, or from the usual ones if that is NULL. */
bool endpoint_find_key(Endpoint *endpoint, const char *variable, Error *err);
/* For the caller to free. A `path` that starts with "/v1/" lies under the base, and a whole URL stays as it
 * is. */
char *endpoint_url(const Endpoint *endpoint, const char *path);
const char *endpoint_generation_path(const Endpoint *endpoint);
/* The JSON for that path, for the caller to free. */
char *endpoint_body(const Endpoint *endpoint, const CompletionParams *order);

/* A GET, or a POST if there is `json`. As http_send. */
bool endpoint_call(const Endpoint *endpoint, const char *path, const char *json, double timeout_s,
                   HttpReply *reply, Error *err);
/* The object that a call answers with, to be deleted; NULL after any failure. */
cJSON *endpoint_ask(const Endpoint *endpoint, const char *path, const char *json);
/* Whether the status is a success. If not, the error has the status, the server's words and a remedy. */
bool endpoint_check_status(const Endpoint *endpoint, const char *path, const HttpReply *reply, Error *err);
/* Has it generate one token, without a stream; an empty answer will do. Release `reply` either way. `*status`
 * is 0 if none came. */
bool endpoint_probe(const Endpoint *endpoint, const char *prompt, double timeout_s, Reply *reply,
                    long *status, Error *err);
/* By the server's tokenizer, or 0 if it has none. */
size_t endpoint_count_tokens(const Endpoint *endpoint, const char *text);
void endpoint_release(Endpoint *endpoint);
