#include "harness/http/recorded.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* Replaces the member `key` of `object` with a copy of `item`, unless that is NULL. */
static void set_copy(cJSON *object, const char *key, const cJSON *item) {
    if (!item)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    json_add_copy(object, key, item);
}

static void copy_members(cJSON *object, const cJSON *from, const char *const *keys) {
    for (; *keys; keys++)
        set_copy(object, *keys, json_get(from, *keys));
}

/* The text of all the parts is in the message already, and goes first. */
static void add_parts(cJSON *message, const cJSON *parts) {
    cJSON *content = cJSON_CreateArray(), *text = json_push_object(content);
    json_add_text(text, "type", "text");
    json_add_text(text, "text", json_text(message, "content"));
    for (const cJSON *part = parts->child; part; part = part->next)
        if (!json_text(part, "text"))
            cJSON_AddItemToArray(content, cJSON_Duplicate(part, true));
    if (text->next)
        set_copy(message, "content", content);
    cJSON_Delete(content);
}

/* Ollama takes only base64. Any other part is passed on for it to refuse, so that it is not lost unnoticed.
 */
static void add_ollama_images(cJSON *message, const cJSON *parts) {
    cJSON *images = NULL;
    for (const cJSON *part = parts->child; part; part = part->next) {
        if (json_text(part, "text"))
            continue;
        const char *url = json_find_text(part, "image_url.url"), *data = url ? strstr(url, ";base64,") : NULL;
        images = images ? images : cJSON_AddArrayToObject(message, "images");
        cJSON_AddItemToArray(images, data ? cJSON_CreateString(data + strlen(";base64,"))
                                          : cJSON_Duplicate(part, true));
    }
}

/* OpenAI's API has a call's arguments as a string of JSON, and Ollama's has them as an object. */
static void parse_arguments(cJSON *calls) {
    cJSON *call = NULL;
    cJSON_ArrayForEach(call, calls) {
        cJSON *function = cJSON_GetObjectItemCaseSensitive(call, "function");
        const char *text = json_text(function, "arguments");
        cJSON *arguments = text ? json_parse(text, strlen(text)) : NULL;
        set_copy(function, "arguments", arguments);
        cJSON_Delete(arguments);
    }
}

void recorded_add_to_message(cJSON *message, const cJSON *recorded, Api api) {
    const cJSON *content = json_get(recorded, "content");
    copy_members(message, recorded, (const char *const[]){"tool_calls", "tool_call_id", "name", NULL});
    if (api == API_OLLAMA_CHAT)
        parse_arguments(cJSON_GetObjectItemCaseSensitive(message, "tool_calls"));
    if (cJSON_IsArray(content) && api == API_OLLAMA_CHAT)
        add_ollama_images(message, content);
    else if (cJSON_IsArray(content))
        add_parts(message, content);
}

static void add_to_ollama(cJSON *body, const cJSON *recorded) {
    cJSON *options = cJSON_GetObjectItemCaseSensitive(body, "options");
    copy_members(options, recorded,
                 (const char *const[]){"seed", "presence_penalty", "frequency_penalty", NULL});
    const char *stop = json_text(recorded, "stop");
    if (stop)
        cJSON_AddItemToObject(options, "stop", cJSON_CreateStringArray(&stop, 1));
    else
        set_copy(options, "stop", json_get(recorded, "stop"));
    set_copy(body, "tools", json_get(recorded, "tools"));
    if (text_equal(json_find_text(recorded, "response_format.type"), "json_object"))
        json_add_text(body, "format", "json");
    set_copy(body, "format", json_get(recorded, "json_schema"));
    set_copy(body, "format", json_find(recorded, "response_format.json_schema.schema"));
}

void recorded_add_to_body(cJSON *body, const cJSON *recorded, Api api) {
    if (api == API_OLLAMA || api == API_OLLAMA_CHAT)
        add_to_ollama(body, recorded);
    else
        copy_members(body, recorded,
                     (const char *const[]){"presence_penalty", "frequency_penalty", "logit_bias", "seed",
                                           "stop", "tools", "tool_choice", "parallel_tool_calls",
                                           "response_format", "json_schema", "grammar", "structured_outputs",
                                           "reasoning_effort", "chat_template_kwargs", NULL});
}
