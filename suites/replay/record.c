#include "suites/replay/record.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/case.h"

/* This holds for English text. */
enum { BYTES_PER_TOKEN = 4 };

size_t record_requests(const Record *record) {
    if (record->kind != RECORD_CONVERSATION)
        return record->kind != RECORD_NONE;
    size_t turns = 0;
    const cJSON *message = NULL, *messages = json_get(record->body, "messages");
    cJSON_ArrayForEach(message, messages) {
        turns += message_ends_turn(message);
    }
    return turns;
}

bool message_ends_turn(const cJSON *message) {
    return text_equal(message_role(message), "user") && !text_equal(message_role(message->next), "user");
}

char *message_text(const cJSON *message) {
    const cJSON *content = json_get(message, "content"), *part = NULL;
    if (cJSON_IsString(content))
        return xstrdup(content->valuestring);
    Buf text = {0};
    buf_puts(&text, "");
    cJSON_ArrayForEach(part, content) {
        if (json_text(part, "text"))
            buf_printf(&text, "%s%s", text.length ? "\n" : "", json_text(part, "text"));
    }
    return buf_take(&text);
}

size_t message_tokens(const cJSON *message) {
    char *text = cJSON_IsString(message) ? xstrdup(message->valuestring) : message_text(message),
         *calls = json_print(json_get(message, "tool_calls"));
    size_t bytes = strlen(text) + (calls ? strlen(calls) : 0);
    free(calls);
    free(text);
    return MIN(MAX(divide_up(bytes, BYTES_PER_TOKEN), 1), CASE_MOST_TOKENS);
}

/* The other names are those of newer OpenAI models, and those found in ShareGPT and its descendants. A tool's
 * call or result in ShareGPT is only text, without the id that a server would ask for. */
const char *message_role(const cJSON *message) {
    static const char *const ROLES[][2] = {
        {"user", "user"},         {"assistant", "assistant"},    {"system", "system"},
        {"tool", "tool"},         {"developer", "system"},       {"function", "tool"},
        {"human", "user"},        {"observation", "user"},       {"gpt", "assistant"},
        {"chatgpt", "assistant"}, {"bing", "assistant"},         {"bard", "assistant"},
        {"model", "assistant"},   {"function_call", "assistant"}};
    const char *name = json_text(message, "role");
    for (size_t i = 0; name && i < COUNT_OF(ROLES); i++)
        if (text_same_name(name, ROLES[i][0]))
            return ROLES[i][1];
    return NULL;
}

void record_release(Record *record) {
    cJSON_Delete(record->body);
    free(record->blocks);
    *record = (Record){0};
}
