#include "suites/workload/request.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"

Message *request_add_message(Request *request, const char *role, char *content) {
    Message *message = PUSH(request->messages, request->message_count);
    message->role = role;
    message->content = content;
    return message;
}

void request_drop_messages(Request *request, size_t first) {
    for (; request->message_count > first; request->message_count--) {
        Message *last = &request->messages[request->message_count - 1];
        free(last->content);
        cJSON_Delete(last->call);
    }
}

void request_name_step(Request *request, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(request->step, sizeof request->step, format, args);
    va_end(args);
}

Request request_copy(const Request *request) {
    Request copy = *request;
    copy.messages = NULL;
    copy.earlier = NULL;
    copy.message_count = copy.earlier_count = 0;
    copy.context = xstrdup(request->context);
    copy.schema = cJSON_Duplicate(request->schema, true);
    copy.tools = cJSON_Duplicate(request->tools, true);
    for (size_t i = 0; i < request->message_count; i++) {
        const Message *message = &request->messages[i];
        Message *added = request_add_message(&copy, message->role, xstrdup(message->content));
        added->call = cJSON_Duplicate(message->call, true);
        added->recorded = message->recorded;
    }
    return copy;
}

/* Releases all but the earlier requests. */
static void release_own(Request *request) {
    request_drop_messages(request, 0);
    free(request->messages);
    free(request->context);
    cJSON_Delete(request->schema);
    cJSON_Delete(request->tools);
}

void request_add_earlier(Request *request, const Request *step) {
    Request copy = request_copy(step);
    *PUSH(request->earlier, request->earlier_count) = copy;
}

void request_end_with(Request *request, const Request *step) {
    Request copy = request_copy(step);
    copy.earlier = request->earlier;
    copy.earlier_count = request->earlier_count;
    release_own(request);
    *request = copy;
}

size_t request_opener(const Request *request) {
    return (size_t)request->run_seed + request->number;
}

/* Each request's own generator is the stream with its number, and none has this number. */
Rng request_shared_rng(const Request *request) {
    return rng_stream((uint64_t)request->run_seed, UINT64_MAX);
}

char *messages_as_prompt(const Message *messages, size_t count) {
    if (count == 1)
        return xstrdup(messages->content);
    Buf prompt = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&prompt, "%s: %s\n", messages[i].role, messages[i].content);
    buf_puts(&prompt, "assistant:");
    return buf_take(&prompt);
}

/* A token has at least one byte, and a tokenizer may add a BOS token and a leading space. */
size_t request_token_limit(const Request *request, const char *prompt) {
    return request->exact_lengths ? request->prompt_tokens : strlen(prompt) + 2;
}

void request_release(Request *request) {
    for (size_t i = 0; i < request->earlier_count; i++)
        release_own(&request->earlier[i]);
    free(request->earlier);
    release_own(request);
    *request = (Request){0};
}
