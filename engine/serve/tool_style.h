/* How a family of models is told of tools, writes its calls and reads their results. A call is always
 * CALL_OPEN, the tool's name, the style's `arguments_open`, a JSON object and a closing brace. */
#pragma once

#include "common/formats/json.h"

#define CALL_OPEN "{\"name\": \""

typedef enum { IN_SYSTEM_TURN, AFTER_SYSTEM_TURN, IN_FIRST_USER_TURN, BEFORE_LAST_USER_TURN } ToolsPlace;

/* The texts before, between and after the items of a list. */
typedef struct {
    const char *open, *separator, *close;
} ListDelimiters;

typedef struct {
    const char *signature; /* a text in the model's template that identifies the style */
    ToolsPlace place;
    bool calls_alone; /* a reply is either one call or text */
    bool results_in_user_turn;
    bool has_ids; /* calls and results in the prompt carry their ids */

    ListDelimiters tools;
    size_t indent, depth;       /* of each tool's JSON: the spaces for a level or 0, and its first level */
    const char *default_system; /* for a chat with tools and no system message; may be NULL */

    /* The start of `calls.open` and CALL_OPEN that tells calls from text. Its first byte is not in it again.
     */
    const char *trigger;
    const char *trigger_token; /* a control token that also counts as the trigger; NULL for its own text */
    ListDelimiters calls;
    const char *arguments_open;
    ListDelimiters results; /* of consecutive messages */
} ToolStyle;

/* A model whose template shows no known style gets that of Hermes and Qwen, which explains itself. */
const ToolStyle *tool_style_of(const char *chat_template);
/* `tools` is a list in OpenAI's form. */
void tool_style_add_tools(const ToolStyle *style, const cJSON *tools, Buf *prompt);
/* `calls` is the "tool_calls" of a message. */
bool tool_style_add_calls(const ToolStyle *style, const cJSON *calls, Buf *prompt, Error *err);
/* Appends the id of a call or a result as one more member, if the style has ids. */
void tool_style_add_id(const ToolStyle *style, const char *key, const char *id, Buf *prompt);
