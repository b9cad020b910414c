#include "engine/serve/chat_format.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

#define NAMED(open, then, close)                                                                             \
    {{open "system" then, close}, {open "user" then, close}, {open "assistant" then, close}},                \
        .names_roles = true

/* The first format whose signature is in the template is used. The rows after Llama 2's (<<SYS>>) are
 * versions of Mistral's format, which differ in their spaces. */
static const ChatFormat CHAT_FORMATS[] = {
    {"<|im_sep|>", NAMED("<|im_start|>", "<|im_sep|>", "<|im_end|>")},
    {"<|im_start|>", NAMED("<|im_start|>", "\n", "<|im_end|>\n")},
    {"<|start_header_id|>", NAMED("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>"),
     .trims = true},
    {"<|start_of_role|>", NAMED("<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>\n")},
    {"<start_of_turn>",
     {{"<start_of_turn>user\n", "\n\n"},
      {"<start_of_turn>user\n", "<end_of_turn>\n"},
      {"<start_of_turn>model\n", "<end_of_turn>\n"}},
     .names_roles = true,
     .system_opens_user_turn = true,
     .trims = true},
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

const ChatFormat *chat_format_of(const Vocab *vocab) {
    for (size_t i = 0; vocab->chat_template && i < COUNT_OF(CHAT_FORMATS); i++)
        if (strstr(vocab->chat_template, CHAT_FORMATS[i].signature))
            return &CHAT_FORMATS[i];
    return NULL;
}

const char *chat_end_of_turn(const Vocab *vocab) {
    const ChatFormat *format = chat_format_of(vocab);
    return format && format->names_roles ? format->turns[ROLE_ASSISTANT].close : "";
}

void chat_format_add_default_system(const ChatFormat *format, const char *template, Buf *prompt) {
    const TurnDelimiters *turn = &format->turns[ROLE_SYSTEM];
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
            const char *text = start + strlen(turn->open);
            buf_add(prompt, text, (size_t)(MAX(end, text) - text));
            break;
        }
        start += literal;
    }
    buf_release(&plain);
}
