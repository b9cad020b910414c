/* The table of chat formats, and the rendering of messages in each. */
#include "engine/serve/chat.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

typedef enum { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_COUNT } ChatRole;

typedef struct {
    const char *open, *close;
} TurnDelimiters;

typedef struct {
    const char *signature; /* a text in the model's template that identifies the format */
    TurnDelimiters turns[ROLE_COUNT];
    bool names_roles; /* turns start with their role, so the prompt ends by opening the assistant's */
    bool system_opens_user_turn; /* the system message is the start of the first user turn */
} ChatFormat;

#define NAMED(open, then, close)                                                                             \
    {{open "system" then, close}, {open "user" then, close}, {open "assistant" then, close}},                \
        .names_roles = true

/* The first format whose signature is in the template is used. The rows after Llama 2's (<<SYS>>) are
 * versions of Mistral's format, which differ in their spaces. */
static const ChatFormat CHAT_FORMATS[] = {
    {"<|im_sep|>", NAMED("<|im_start|>", "<|im_sep|>", "<|im_end|>")},
    {"<|im_start|>", NAMED("<|im_start|>", "\n", "<|im_end|>\n")},
    {"<|start_header_id|>", NAMED("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>")},
    {"<|end|>", NAMED("<|", "|>\n", "<|end|>\n")},
    {"<|user|>", NAMED("<|", "|>\n", "</s>\n")},
    {"<<SYS>>",
     {{"[INST] <<SYS>>\n", "\n<</SYS>>\n\n"}, {"[INST] ", " [/INST]"}, {" ", " </s><s>"}},
     .system_opens_user_turn = true},
    {"[SYSTEM_PROMPT] ",
     .turns = {{"[SYSTEM_PROMPT] ", "[/SYSTEM_PROMPT]"}, {"[INST] ", "[/INST]"}, {" ", "</s>"}}},
    {"[SYSTEM_PROMPT]",
     .turns = {{"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"}, {"[INST]", "[/INST]"}, {"", "</s>"}}},
    {" [/INST]",
     {{"[INST] ", "\n\n"}, {"[INST] ", " [/INST]"}, {" ", "</s>"}},
     .system_opens_user_turn = true},
    {"[INST] ", {{"[INST] ", "\n\n"}, {"[INST] ", "[/INST]"}, {" ", "</s>"}}, .system_opens_user_turn = true},
    {"[INST]", {{"[INST]", "\n\n"}, {"[INST]", "[/INST]"}, {"", "</s>"}}, .system_opens_user_turn = true},
};

static bool add_content(const cJSON *content, Buf *prompt, Error *err) {
    if (cJSON_IsString(content))
        buf_puts(prompt, content->valuestring);
    const cJSON *part = NULL, *parts = cJSON_IsArray(content) ? content : NULL;
    cJSON_ArrayForEach(part, parts) {
        const char *type = json_text(part, "type");
        if (type && !text_equal(type, "text"))
            return FAIL(err, "this engine reads only text, and does not support a part of the type '%.40s'",
                        type);
        if (!json_text(part, "text"))
            return FAIL(err, "this engine reads only text, so each part of a message needs a \"text\"");
        buf_puts(prompt, json_text(part, "text"));
    }
    return parts || cJSON_IsString(content) || FAIL(err, "a message needs a \"content\"");
}

/* Refuses a message of which a part would otherwise be left out of the prompt. */
static bool refuse_unsupported(const cJSON *message, Error *err) {
    static const char *const KEYS[] = {"tool_calls", "function_call", "images", "audio"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (cJSON_GetArraySize(json_get(message, KEYS[i])))
            return FAIL(err, "this engine does not support \"%s\" in a message", KEYS[i]);
    return true;
}

/* Some templates contain a literal system turn, as a default for chats without a system message. This appends
 * that turn, if there is one. */
static void add_default_system(const TurnDelimiters *turn, const char *template, Buf *prompt) {
    Buf plain = {0};
    for (const char *at = template; *at; at++) {
        if (text_after(at, "\\n")) {
            buf_putc(&plain, '\n');
            at++;
        } else {
            buf_putc(&plain, *at);
        }
    }
    for (const char *start = strstr(buf_text(&plain), turn->open); start; start = strstr(start, turn->open)) {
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

/* Returns ROLE_COUNT for an unknown role. */
static ChatRole role_of(const cJSON *message) {
    const char *name = json_text(message, "role");
    if (text_equal(name, "system") || text_equal(name, "developer"))
        return ROLE_SYSTEM;
    if (text_equal(name, "user"))
        return ROLE_USER;
    return text_equal(name, "assistant") ? ROLE_ASSISTANT : ROLE_COUNT;
}

static const ChatFormat *detect_format(const Vocab *vocab) {
    for (size_t i = 0; vocab->chat_template && i < COUNT_OF(CHAT_FORMATS); i++)
        if (strstr(vocab->chat_template, CHAT_FORMATS[i].signature))
            return &CHAT_FORMATS[i];
    return NULL;
}

bool chat_is_known(const Vocab *vocab) {
    return detect_format(vocab) != NULL;
}

const char *chat_end_of_turn(const Vocab *vocab) {
    const ChatFormat *format = detect_format(vocab);
    return format && format->names_roles ? format->turns[ROLE_ASSISTANT].close : "";
}

bool chat_render(const Vocab *vocab, const cJSON *messages, Buf *prompt, Error *err) {
    const ChatFormat *format = detect_format(vocab);
    if (!format)
        return FAIL(
            err,
            "the model has no chat template that this engine knows; send a prompt, as to /v1/completions");
    if (!cJSON_IsArray(messages) || !messages->child)
        return FAIL(err, "\"messages\" must be a list of one message or more");
    if (format->names_roles && role_of(messages->child) != ROLE_SYSTEM)
        add_default_system(&format->turns[ROLE_SYSTEM], vocab->chat_template, prompt);
    bool opened = false;
    for (const cJSON *message = messages->child; message; message = message->next) {
        ChatRole role = role_of(message);
        if (role == ROLE_COUNT)
            return FAIL(err, "a message's \"role\" must be system, user or assistant");
        buf_puts(prompt, opened ? "" : format->turns[role].open);
        if (!refuse_unsupported(message, err) || !add_content(json_get(message, "content"), prompt, err))
            return false;
        buf_puts(prompt, format->turns[role].close);
        opened = format->system_opens_user_turn && role == ROLE_SYSTEM;
    }
    buf_puts(prompt, format->names_roles ? format->turns[ROLE_ASSISTANT].open : "");
    return true;
}
