/* The JSON of a request. Servers switch on samplers of their own by default, so each is set or switched off.
 */
#include <string.h>

#include "harness/http/endpoint.h"

static void merge_text(cJSON *body, const char *text) {
    cJSON *more = text ? json_parse(text, strlen(text)) : NULL;
    json_merge(body, more);
    cJSON_Delete(more);
}

static void set_number(cJSON *body, const char *key, double value) {
    cJSON_DeleteItemFromObjectCaseSensitive(body, key);
    cJSON_AddNumberToObject(body, key, value);
}

static void write_ollama(cJSON *body, const CompletionParams *order) {
    const Sampling *sampling = &order->sampling;
    json_add_text(body, "prompt", order->prompt);
    merge_text(body, "{\"raw\":true,\"truncate\":false,\"shift\":false}");
    cJSON *options = cJSON_AddObjectToObject(body, "options");
    json_add_size(options, "num_predict", order->max_tokens);
    json_add_size(options, "seed", order->seed);
    set_number(options, "temperature", sampling->temperature);
    set_number(options, "repeat_penalty", sampling->repeat_penalty);
    set_number(options, "repeat_last_n", (double)sampling->repeat_last_n);
    if (sampling->temperature == 0)
        return;
    set_number(options, "top_k", (double)sampling->top_k);
    set_number(options, "top_p", sampling->top_p);
    set_number(options, "min_p", sampling->min_p);
}

/* Filters make no difference to greedy output, and switching off top-k can slow it. */
static void write_extensions(cJSON *body, const Dialect *dialect, const CompletionParams *order) {
    const Sampling *sampling = &order->sampling;
    merge_text(body, dialect->always);
    merge_text(body, sampling->temperature > 0 ? dialect->sampled : NULL);
    merge_text(body, order->keeps_cache ? NULL : dialect->uncached);
    merge_text(body, order->streams ? dialect->streamed : NULL);
    if (dialect->min_tokens)
        json_add_size(body, "min_tokens", order->max_tokens);
    if (sampling->top_k)
        set_number(body, "top_k", (double)sampling->top_k);
    if (sampling->min_p > 0)
        set_number(body, "min_p", sampling->min_p);
    if (dialect->penalty_key || sampling->repeat_penalty != 1)
        set_number(body, dialect->penalty_key ? dialect->penalty_key : "repetition_penalty",
                   sampling->repeat_penalty);
    if (sampling->repeat_penalty != 1)
        set_number(body, "repeat_last_n", (double)sampling->repeat_last_n);
}

static void write_openai(cJSON *body, const Endpoint *endpoint, const CompletionParams *order) {
    if (endpoint->api == API_CHAT) {
        cJSON *message = json_push_object(cJSON_AddArrayToObject(body, "messages"));
        json_add_text(message, "role", "user");
        json_add_text(message, "content", order->prompt);
    } else {
        json_add_text(body, "prompt", order->prompt);
    }
    json_add_size(body, "max_tokens", order->max_tokens);
    json_add_size(body, "seed", order->seed);
    set_number(body, "temperature", order->sampling.temperature);
    if (order->sampling.temperature > 0)
        set_number(body, "top_p", order->sampling.top_p);
    if (order->streams)
        cJSON_AddTrueToObject(cJSON_AddObjectToObject(body, "stream_options"), "include_usage");
    if (!endpoint->plain)
        write_extensions(body, endpoint->dialect, order);
}

static void ask_for_logprobs(cJSON *body, Api api, size_t count) {
    if (api == API_COMPLETIONS) {
        json_add_size(body, "logprobs", count);
        return;
    }
    cJSON_AddTrueToObject(body, "logprobs");
    json_add_size(body, "top_logprobs", count);
}

char *endpoint_body(const Endpoint *endpoint, const CompletionParams *order) {
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "model", endpoint->model ? endpoint->model : "default");
    cJSON_AddBoolToObject(body, "stream", order->streams);
    if (endpoint->api == API_OLLAMA)
        write_ollama(body, order);
    else
        write_openai(body, endpoint, order);
    if (order->logprobs)
        ask_for_logprobs(body, endpoint->api, order->logprobs);
    json_merge(body, endpoint->extra);
    /* Some servers refuse these without a stream, and the user may have turned it off. */
    if (!json_flag(body, "stream", false))
        cJSON_DeleteItemFromObjectCaseSensitive(body, "stream_options");
    char *text = json_print(body);
    cJSON_Delete(body);
    return text;
}
