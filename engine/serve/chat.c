/* Renders messages, tools, calls and results in a chat format. */
#include "engine/serve/chat.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/serve/chat_format.h"
#include "engine/serve/tool_style.h"

static bool add_content(const cJSON *content, Buf *prompt, Error *err) {
    if (cJSON_GetStringValue(content))
        buf_puts(prompt, cJSON_GetStringValue(content));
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
    static const char *const KEYS[] = {"function_call", "images", "audio"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (cJSON_GetArraySize(json_get(message, KEYS[i])))
            return FAIL(err, "this engine does not support \"%s\" in a message", KEYS[i]);
    return true;
}

static ChatRole role_of(const cJSON *message) {
    const char *name = json_text(message, "role");
    if (text_equal(name, "system") || text_equal(name, "developer"))
        return ROLE_SYSTEM;
    if (text_equal(name, "user"))
        return ROLE_USER;
    if (text_equal(name, "tool"))
        return ROLE_TOOL;
    return text_equal(name, "assistant") ? ROLE_ASSISTANT : ROLE_UNKNOWN;
}

typedef struct {
    const ChatFormat *format;
    const ToolStyle *style;
    const cJSON *tools;      /* NULL once they are in the prompt */
    const cJSON *tools_turn; /* the user's message that they go with, if the style puts them there */
    Buf *prompt;
    Buf text;     /* of the current message */
    bool in_turn; /* the system message has opened the user's turn */
    bool in_results;
} ChatWriter;

static void add_tools_at(ChatWriter *writer, ToolsPlace place) {
    if (!writer->tools || writer->style->place != place)
        return;
    buf_puts(writer->prompt, place == IN_SYSTEM_TURN && writer->text.length ? "\n\n" : "");
    tool_style_add_tools(writer->style, writer->tools, writer->prompt);
    writer->tools = NULL;
}

static void open_turn(ChatWriter *writer, ChatRole role) {
    buf_puts(writer->prompt, writer->in_turn ? "" : writer->format->turns[role].open);
    writer->in_turn = false;
}

static void add_text(ChatWriter *writer) {
    const char *text = buf_text(&writer->text), *end = text + writer->text.length;
    while (writer->format->trims && text < end && isspace((unsigned char)*text))
        text++;
    while (writer->format->trims && text < end && isspace((unsigned char)end[-1]))
        end--;
    buf_add(writer->prompt, text, (size_t)(end - text));
}

/* `next` is the message after it. */
static void add_system_turn(ChatWriter *writer, const cJSON *next) {
    if (writer->format->system_opens_user_turn && next == writer->tools_turn)
        add_tools_at(writer, BEFORE_LAST_USER_TURN);
    open_turn(writer, ROLE_SYSTEM);
    add_text(writer);
    add_tools_at(writer, IN_SYSTEM_TURN);
    buf_puts(writer->prompt, writer->format->turns[ROLE_SYSTEM].close);
    add_tools_at(writer, AFTER_SYSTEM_TURN);
    writer->in_turn = writer->format->system_opens_user_turn;
}

static void add_user_turn(ChatWriter *writer, const cJSON *message) {
    if (message == writer->tools_turn)
        add_tools_at(writer, BEFORE_LAST_USER_TURN);
    open_turn(writer, ROLE_USER);
    add_tools_at(writer, IN_FIRST_USER_TURN);
    add_text(writer);
    buf_puts(writer->prompt, writer->format->turns[ROLE_USER].close);
}

static bool add_assistant_turn(ChatWriter *writer, const cJSON *calls, Error *err) {
    /* Mistral's space belongs to the text, so calls alone do not get it. */
    if (!calls || writer->text.length || writer->format->names_roles)
        open_turn(writer, ROLE_ASSISTANT);
    add_text(writer);
    if (calls && writer->text.length && !text_ends_with(buf_text(writer->prompt), "\n"))
        buf_putc(writer->prompt, '\n');
    bool ok = !calls || tool_style_add_calls(writer->style, calls, writer->prompt, err);
    buf_puts(writer->prompt, writer->format->turns[ROLE_ASSISTANT].close);
    return ok;
}

static void add_result(ChatWriter *writer, const cJSON *message) {
    const ToolStyle *style = writer->style;
    if (!writer->in_results && style->results_in_user_turn)
        open_turn(writer, ROLE_USER);
    buf_puts(writer->prompt, writer->in_results ? style->results.separator : style->results.open);
    add_text(writer);
    tool_style_add_id(style, "call_id", json_text(message, "tool_call_id"), writer->prompt);
    writer->in_results = role_of(message->next) == ROLE_TOOL;
    if (!writer->in_results)
        buf_printf(writer->prompt, "%s%s", style->results.close,
                   style->results_in_user_turn ? writer->format->turns[ROLE_USER].close : "");
}

static bool add_message(ChatWriter *writer, const cJSON *message, Error *err) {
    ChatRole role = role_of(message);
    const cJSON *content = json_get(message, "content"), *calls = json_get(message, "tool_calls");
    if (role == ROLE_UNKNOWN)
        return FAIL(err, "a message's \"role\" must be system, user, assistant or tool");
    if (calls && (!cJSON_IsArray(calls) || (calls->child && role != ROLE_ASSISTANT)))
        return FAIL(err, "\"tool_calls\" must be a list, in a message of the assistant");
    calls = calls && calls->child ? calls : NULL;
    buf_clear(&writer->text);
    if (!refuse_unsupported(message, err) ||
        ((content || !calls) && !add_content(content, &writer->text, err)))
        return false;
    if (role == ROLE_SYSTEM)
        add_system_turn(writer, message->next);
    else if (role == ROLE_USER)
        add_user_turn(writer, message);
    else if (role == ROLE_TOOL)
        add_result(writer, message);
    return role != ROLE_ASSISTANT || add_assistant_turn(writer, calls, err);
}

/* A chat without a system message gets the template's own, or one that its tools need. */
static void add_missing_system(ChatWriter *writer, const char *template, const cJSON *first) {
    const ChatFormat *format = writer->format;
    if (format->names_roles && !format->system_opens_user_turn)
        chat_format_add_default_system(format, template, &writer->text);
    if (writer->tools && writer->style->default_system && !writer->text.length)
        buf_puts(&writer->text, writer->style->default_system);
    if (writer->text.length || (writer->tools && writer->style->place == IN_SYSTEM_TURN))
        add_system_turn(writer, first);
}

bool chat_render(const Vocab *vocab, const cJSON *messages, const cJSON *tools, Buf *prompt, Error *err) {
    ChatWriter writer = {chat_format_of(vocab), tool_style_of(vocab->chat_template), tools, .prompt = prompt};
    if (!writer.format)
        return FAIL(
            err,
            "the model has no chat template that this engine knows; send a prompt, as to /v1/completions");
    if (!cJSON_IsArray(messages) || !messages->child)
        return FAIL(err, "\"messages\" must be a list of one message or more");
    for (const cJSON *message = messages->child; message; message = message->next)
        writer.tools_turn = role_of(message) == ROLE_USER ? message : writer.tools_turn;
    if (role_of(messages->child) != ROLE_SYSTEM)
        add_missing_system(&writer, vocab->chat_template, messages->child);
    bool ok = true;
    for (const cJSON *message = messages->child; ok && message; message = message->next)
        ok = add_message(&writer, message, err);
    buf_puts(prompt, writer.format->names_roles ? writer.format->turns[ROLE_ASSISTANT].open : "");
    buf_release(&writer.text);
    return ok && (!writer.tools ||
                  FAIL(err, "this model's format needs a message of the user to go with \"tools\""));
}
