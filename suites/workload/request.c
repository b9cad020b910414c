#include "suites/workload/request.h"

#include <string.h>

#include "common/util/alloc.h"

void request_add_message(Request *request, const char *role, char *content) {
    Message *message = PUSH(request->messages, request->message_count);
    message->role = role;
    message->content = content;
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
    for (size_t i = 0; i < request->message_count; i++)
        free(request->messages[i].content);
    free(request->messages);
    free(request->context);
    *request = (Request){0};
}
