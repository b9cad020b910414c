#include "engine/serve/chat.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

/* A turn is `open`, the role, `then`, the content and `close`. A family with no `then` names no roles. */
typedef struct {
    const char *mark; /* in the model's template */
    const char *open, *then, *close;
    const char *before_system, *after_system, *after_answer; /* where there are no roles */
} Family;

static const Family FAMILIES[] = {
    {"<|im_start|>", "<|im_start|>", "\n", .close = "<|im_end|>\n"},
    {"<|start_header_id|>", "<|start_header_id|>", "<|end_header_id|>\n\n", .close = "<|eot_id|>"},
    {"<|end|>", "<|", "|>\n", .close = "<|end|>\n"},
    {"<|user|>", "<|", "|>\n", .close = "</s>\n"},
    {"<<SYS>>", "[INST] ", NULL, " [/INST]", "<<SYS>>\n", "\n<</SYS>>\n\n", " </s><s>"},
    {"[INST]", "[INST] ", NULL, " [/INST]", "", "\n\n", "</s>"},
};

static bool add_content(const cJSON *content, Buf *prompt, Error *err) {
    if (cJSON_IsString(content))
        buf_puts(prompt, content->valuestring);
    const cJSON *part = NULL, *parts = cJSON_IsArray(content) ? content : NULL;
    cJSON_ArrayForEach(part, parts) {
        if (!json_text(part, "text"))
            return FAIL(err, "this model reads only text");
        buf_puts(prompt, json_text(part, "text"));
    }
    return parts || cJSON_IsString(content) || FAIL(err, "a message needs a \"content\"");
}

/* A template may spell out a whole system turn, for chats that have none. */
static void add_default_system(const Family *family, const char *template, Buf *prompt) {
    char *opening = xprintf("%ssystem%s", family->open, family->then);
    Buf plain = {0};
    for (const char *at = template; *at; at++)
        buf_add(&plain, text_after(at, "\\n") ? (at++, "\n") : at, 1);
    for (const char *start = buf_text(&plain), *end;
         (start = strstr(start, opening)) && (end = strstr(start, family->close)); start++)
        if (strcspn(start, "{'") > (size_t)(end - start)) {
            buf_add(prompt, start, (size_t)(end - start) + strlen(family->close));
            break;
        }
    buf_release(&plain);
    free(opening);
}

static bool add_turn(const Family *family, const char *role, const cJSON *content, Buf *prompt, Error *err) {
    if (family->then)
        buf_printf(prompt, "%s%s%s", family->open, role, family->then);
    else if (text_equal(role, "assistant"))
        buf_putc(prompt, ' ');
    else if (!text_ends_with(buf_text(prompt), "\n\n"))
        buf_puts(prompt, family->open);
    if (!family->then && text_equal(role, "system"))
        buf_puts(prompt, family->before_system);
    bool ok = add_content(content, prompt, err);
    /* Without roles, the system's text leads the user's. */
    buf_puts(prompt, family->then || text_equal(role, "user") ? family->close
                     : text_equal(role, "assistant")          ? family->after_answer
                                                              : family->after_system);
    return ok;
}

static const Family *family_of(const Vocab *vocab) {
    for (size_t i = 0; vocab->chat_template && i < COUNT_OF(FAMILIES); i++)
        if (strstr(vocab->chat_template, FAMILIES[i].mark))
            return &FAMILIES[i];
    return NULL;
}

const char *chat_closer(const Vocab *vocab) {
    const Family *family = family_of(vocab);
    return family && family->then ? family->close : "";
}

bool chat_render(const Vocab *vocab, const cJSON *messages, Buf *prompt, Error *err) {
    const Family *family = family_of(vocab);
    if (!family)
        return FAIL(err, "the model has no chat template that this server knows; use /v1/completions");
    if (!cJSON_IsArray(messages) || !messages->child)
        return FAIL(err, "\"messages\" must be a list of one message or more");
    const cJSON *message = NULL;
    cJSON_ArrayForEach(message, messages) {
        const char *role = json_text(message, "role");
        role = text_equal(role, "developer") ? "system" : role;
        if (!text_equal(role, "system") && !text_equal(role, "user") && !text_equal(role, "assistant"))
            return FAIL(err, "a message's \"role\" must be system, user or assistant");
        if (message == messages->child && family->then && !text_equal(role, "system"))
            add_default_system(family, vocab->chat_template, prompt);
        if (!add_turn(family, role, json_get(message, "content"), prompt, err))
            return false;
    }
    if (family->then)
        buf_printf(prompt, "%sassistant%s", family->open, family->then);
    return true;
}
