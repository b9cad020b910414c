#include "engine/serve/chat.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

typedef enum { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_COUNT } Role;

typedef struct {
    const char *open, *close;
} Turn;

typedef struct {
    const char *mark; /* in the model's template */
    Turn turns[ROLE_COUNT];
    bool named; /* it names roles, and so the answer's turn is opened for it */
    bool joins; /* the system's text opens the user's turn */
} Family;

#define NAMED(open, then, close)                                                                             \
    {{open "system" then, close}, {open "user" then, close}, {open "assistant" then, close}}, .named = true

/* The first whose mark is found counts. After Llama 2's, they are Mistral's, which differ in their spaces. */
static const Family FAMILIES[] = {
    {"<|im_sep|>", NAMED("<|im_start|>", "<|im_sep|>", "<|im_end|>")},
    {"<|im_start|>", NAMED("<|im_start|>", "\n", "<|im_end|>\n")},
    {"<|start_header_id|>", NAMED("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>")},
    {"<|end|>", NAMED("<|", "|>\n", "<|end|>\n")},
    {"<|user|>", NAMED("<|", "|>\n", "</s>\n")},
    {"<<SYS>>",
     {{"[INST] <<SYS>>\n", "\n<</SYS>>\n\n"}, {"[INST] ", " [/INST]"}, {" ", " </s><s>"}},
     .joins = true},
    {"[SYSTEM_PROMPT] ",
     .turns = {{"[SYSTEM_PROMPT] ", "[/SYSTEM_PROMPT]"}, {"[INST] ", "[/INST]"}, {" ", "</s>"}}},
    {"[SYSTEM_PROMPT]",
     .turns = {{"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"}, {"[INST]", "[/INST]"}, {"", "</s>"}}},
    {" [/INST]", {{"[INST] ", "\n\n"}, {"[INST] ", " [/INST]"}, {" ", "</s>"}}, .joins = true},
    {"[INST] ", {{"[INST] ", "\n\n"}, {"[INST] ", "[/INST]"}, {" ", "</s>"}}, .joins = true},
    {"[INST]", {{"[INST]", "\n\n"}, {"[INST]", "[/INST]"}, {"", "</s>"}}, .joins = true},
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
static void add_default_system(const Turn *turn, const char *template, Buf *prompt) {
    Buf plain = {0};
    for (const char *at = template; *at; at++)
        buf_add(&plain, text_after(at, "\\n") ? (at++, "\n") : at, 1);
    for (const char *start = buf_text(&plain); (start = strstr(start, turn->open));) {
        size_t literal = strcspn(start, "{'\"");
        const char *end = memmem(start, literal, turn->close, strlen(turn->close));
        if (end) {
            buf_add(prompt, start, (size_t)(end - start) + strlen(turn->close));
            break;
        }
        start += literal;
    }
    buf_release(&plain);
}

/* ROLE_COUNT if it is none. */
static Role role_of(const cJSON *message) {
    const char *name = json_text(message, "role");
    return text_equal(name, "system") || text_equal(name, "developer") ? ROLE_SYSTEM
           : text_equal(name, "user")                                  ? ROLE_USER
           : text_equal(name, "assistant")                             ? ROLE_ASSISTANT
                                                                       : ROLE_COUNT;
}

static const Family *family_of(const Vocab *vocab) {
    for (size_t i = 0; vocab->chat_template && i < COUNT_OF(FAMILIES); i++)
        if (strstr(vocab->chat_template, FAMILIES[i].mark))
            return &FAMILIES[i];
    return NULL;
}

const char *chat_closer(const Vocab *vocab) {
    const Family *family = family_of(vocab);
    return family && family->named ? family->turns[ROLE_ASSISTANT].close : "";
}

bool chat_render(const Vocab *vocab, const cJSON *messages, Buf *prompt, Error *err) {
    const Family *family = family_of(vocab);
    if (!family)
        return FAIL(err, "the model has no chat template that this server knows; use /v1/completions");
    if (!cJSON_IsArray(messages) || !messages->child)
        return FAIL(err, "\"messages\" must be a list of one message or more");
    if (family->named && role_of(messages->child) != ROLE_SYSTEM)
        add_default_system(&family->turns[ROLE_SYSTEM], vocab->chat_template, prompt);
    bool opened = false;
    for (const cJSON *message = messages->child; message; message = message->next) {
        Role role = role_of(message);
        if (role == ROLE_COUNT)
            return FAIL(err, "a message's \"role\" must be system, user or assistant");
        buf_puts(prompt, opened ? "" : family->turns[role].open);
        if (!add_content(json_get(message, "content"), prompt, err))
            return false;
        buf_puts(prompt, family->turns[role].close);
        opened = family->joins && role == ROLE_SYSTEM;
    }
    buf_puts(prompt, family->named ? family->turns[ROLE_ASSISTANT].open : "");
    return true;
}
