/* Writes the JSON body of a request. Servers switch on samplers of their own by default, so every
 * sampler is either set or switched off. */
#include <stdlib.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/recorded.h"

static void merge_text(cJSON *body, const char *text) {
    cJSON *more = text ? json_parse(text, strlen(text)) : NULL;
    json_merge(body, more);
    cJSON_Delete(more);
}

static void set_number(cJSON *body, const char *key, double value) {
    cJSON_DeleteItemFromObjectCaseSensitive(body, key);
    cJSON_AddNumberToObject(body, key, value);
}

static void add_prompt(cJSON *body, const CompletionParams *params) {
    char *prompt = messages_as_prompt(params->messages, params->message_count);
    json_add_text(body, "prompt", prompt);
    free(prompt);
}

/* OpenAI's API has a call's arguments as a string of JSON, and Ollama's has them as an object. */
static void add_call(cJSON *message, const cJSON *call, Api api) {
    cJSON *entry = json_push_object(cJSON_AddArrayToObject(message, "tool_calls"));
    json_add_text(entry, "id", json_text(call, "id"));
    json_add_text(entry, "type", "function");
    cJSON *function = cJSON_AddObjectToObject(entry, "function");
    json_add_text(function, "name", json_text(call, "name"));
    char *arguments = json_print(json_get(call, "arguments"));
    if (api == API_OLLAMA_CHAT)
        json_add_copy(function, "arguments", json_get(call, "arguments"));
    else
        json_add_text(function, "arguments", arguments);
    free(arguments);
}

void message_add_call(cJSON *json, const Message *message, Api api) {
    if (message->call && text_equal(message->role, "assistant"))
        add_call(json, message->call, api);
    else if (message->call && api == API_OLLAMA_CHAT)
        json_add_text(json, "tool_name", json_text(message->call, "name"));
    else if (message->call)
        json_add_text(json, "tool_call_id", json_text(message->call, "id"));
}

/* OpenAI's API has images as parts of the content, and Ollama's has them beside it. */
static void add_content_with_images(cJSON *message, const char *text, const Strings *images, Api api) {
    if (api == API_OLLAMA_CHAT) {
        json_add_text(message, "content", text);
        json_add_texts(message, "images", images);
        return;
    }
    cJSON *parts = cJSON_AddArrayToObject(message, "content");
    for (size_t i = 0; i < images->count; i++) {
        cJSON *part = json_push_object(parts);
        char *url = xprintf("data:image/png;base64,%s", images->items[i]);
        json_add_text(part, "type", "image_url");
        json_add_text(cJSON_AddObjectToObject(part, "image_url"), "url", url);
        free(url);
    }
    cJSON *part = json_push_object(parts);
    json_add_text(part, "type", "text");
    json_add_text(part, "text", text);
}

static void add_messages(cJSON *body, const CompletionParams *params, Api api) {
    cJSON *messages = cJSON_AddArrayToObject(body, "messages");
    for (const Message *each = params->messages; each < params->messages + params->message_count; each++) {
        cJSON *message = json_push_object(messages);
        json_add_text(message, "role", each->role);
        if (params->images.count && each + 1 == params->messages + params->message_count)
            add_content_with_images(message, each->content, &params->images, api);
        else
            json_add_text(message, "content", each->content);
        message_add_call(message, each, api);
        recorded_add_to_message(message, each->recorded, api);
    }
    if (params->tools)
        json_add_copy(body, "tools", params->tools);
}

static void write_ollama(cJSON *body, const CompletionParams *params, Api api) {
    const Sampling *sampling = &params->sampling;
    if (api == API_OLLAMA_CHAT) {
        add_messages(body, params, api);
    } else {
        add_prompt(body, params);
        cJSON_AddTrueToObject(body, "raw");
    }
    merge_text(body, "{\"truncate\":false,\"shift\":false}");
    if (params->schema)
        json_add_copy(body, "format", params->schema);
    if (params->schema || params->tools)
        cJSON_AddFalseToObject(body, "think");
    cJSON *options = cJSON_AddObjectToObject(body, "options");
    json_add_size(options, "num_predict", params->max_tokens);
    json_add_size(options, "seed", params->seed);
    set_number(options, "temperature", sampling->temperature);
    set_number(options, "repeat_penalty", sampling->repeat_penalty);
    set_number(options, "repeat_last_n", (double)sampling->repeat_last_n);
    recorded_add_to_body(body, params->recorded, api);
    if (sampling->temperature == 0)
        return;
    set_number(options, "top_k", (double)sampling->top_k);
    set_number(options, "top_p", sampling->top_p);
    set_number(options, "min_p", sampling->min_p);
}

/* Adds the members that go beyond OpenAI's API. A greedy request leaves the server's sampling filters alone,
 * since they make no difference to its output, and switching off top-k can slow it. */
static void write_extensions(cJSON *body, const Dialect *dialect, const CompletionParams *params) {
    const Sampling *sampling = &params->sampling;
    merge_text(body, dialect->always);
    merge_text(body, sampling->temperature > 0 ? dialect->sampled : NULL);
    merge_text(body, params->keeps_cache ? NULL : dialect->uncached);
    merge_text(body, params->streams ? dialect->streamed : NULL);
    merge_text(body, params->schema || params->tools ? dialect->constrained : NULL);
    merge_text(body, params->asks_drafts ? dialect->drafts : NULL);
    if (dialect->min_tokens)
        json_add_size(body, "min_tokens", params->max_tokens);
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

static void add_response_format(cJSON *body, const cJSON *schema) {
    cJSON *format = cJSON_AddObjectToObject(body, "response_format");
    json_add_text(format, "type", "json_schema");
    cJSON *named = cJSON_AddObjectToObject(format, "json_schema");
    json_add_text(named, "name", "reply");
    json_add_copy(named, "schema", schema);
}

/* Whether these members of a request make a grammar decide where the reply ends. */
static bool has_grammar(const cJSON *members) {
    static const char *const KEYS[] = {"tools",         "json_schema",   "grammar",     "structured_outputs",
                                       "regex",         "ebnf",          "guided_json", "guided_regex",
                                       "guided_choice", "guided_grammar"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (json_get(members, KEYS[i]))
            return true;
    return json_get(members, "response_format") &&
           !text_equal(json_find_text(members, "response_format.type"), "text");
}

static void write_openai(cJSON *body, const Endpoint *endpoint, const CompletionParams *params) {
    if (endpoint->api == API_CHAT)
        add_messages(body, params, API_CHAT);
    else
        add_prompt(body, params);
    if (params->schema)
        add_response_format(body, params->schema);
    if (params->tools)
        json_add_text(body, "tool_choice", "required");
    bool renames_limit = endpoint->api == API_CHAT &&
                         (endpoint->refuses_max_tokens || endpoint->dialect->max_completion_tokens);
    json_add_size(body, renames_limit ? "max_completion_tokens" : "max_tokens", params->max_tokens);
    json_add_size(body, "seed", params->seed);
    set_number(body, "temperature", params->sampling.temperature);
    if (params->sampling.temperature > 0)
        set_number(body, "top_p", params->sampling.top_p);
    if (params->streams)
        cJSON_AddTrueToObject(cJSON_AddObjectToObject(body, "stream_options"), "include_usage");
    if (!endpoint->plain)
        write_extensions(body, endpoint->dialect, params);
    recorded_add_to_body(body, params->recorded, endpoint->api);
    /* Once a grammar is complete, only the end of the sequence may follow. Forbidding that crashes servers.
     */
    if (params->may_end_early || has_grammar(body) || has_grammar(endpoint->extra)) {
        cJSON_DeleteItemFromObjectCaseSensitive(body, "ignore_eos");
        cJSON_DeleteItemFromObjectCaseSensitive(body, "min_tokens");
    }
}

static void ask_for_logprobs(cJSON *body, Api api, size_t count) {
    if (api == API_COMPLETIONS) {
        json_add_size(body, "logprobs", count);
        return;
    }
    cJSON_AddTrueToObject(body, "logprobs");
    json_add_size(body, "top_logprobs", count);
}

static void write_generation(cJSON *body, const Endpoint *endpoint, const CompletionParams *params) {
    cJSON_AddBoolToObject(body, "stream", params->streams);
    if (endpoint->api == API_OLLAMA || endpoint->api == API_OLLAMA_CHAT)
        write_ollama(body, params, endpoint->api);
    else
        write_openai(body, endpoint, params);
    if (params->logprobs)
        ask_for_logprobs(body, endpoint->api, params->logprobs);
}

static void write_embedding(cJSON *body, const CompletionParams *params, Api api) {
    cJSON *inputs = cJSON_AddArrayToObject(body, "input");
    for (size_t i = 0; i < params->message_count; i++)
        cJSON_AddItemToArray(inputs, cJSON_CreateString(params->messages[i].content));
    /* Ollama would cut an input that is too long, and so do less work than was asked for. */
    if (api == API_OLLAMA_EMBED)
        cJSON_AddFalseToObject(body, "truncate");
    else
        json_add_text(body, "encoding_format", "float");
}

char *endpoint_body(const Endpoint *endpoint, const CompletionParams *params) {
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "model", endpoint->model ? endpoint->model : "default");
    if (endpoint->api == API_EMBEDDINGS || endpoint->api == API_OLLAMA_EMBED)
        write_embedding(body, params, endpoint->api);
    else
        write_generation(body, endpoint, params);
    json_merge(body, endpoint->extra);
    if (params->other_model) {
        cJSON_DeleteItemFromObjectCaseSensitive(body, "model");
        json_add_text(body, "model", params->other_model);
    }
    /* Some servers refuse stream options without a stream, and the user's `body` may have turned it off. */
    if (!json_flag(body, "stream", false))
        cJSON_DeleteItemFromObjectCaseSensitive(body, "stream_options");
    char *text = json_print(body);
    cJSON_Delete(body);
    return text;
}
