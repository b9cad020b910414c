/* The texts here are those that the models were trained on, so they must not be reworded. */
#include "engine/serve/tool_style.h"

#include <string.h>

#include "common/util/alloc.h"

#define ARGUMENTS "\", \"arguments\": "

#define GRANITE(role, tag, list_open)                                                                        \
    {                                                                                                        \
        "<|start_of_role|>" role "<|end_of_role|>", AFTER_SYSTEM_TURN,                                       \
            .tools = {"<|start_of_role|>" role "<|end_of_role|>[\n    ", ",\n    ", "\n]<|end_of_text|>\n"}, \
            .indent = 4, .depth = 1,                                                                         \
            .default_system =                                                                                \
                "You are a helpful assistant with access to the following tools. When a tool is "            \
                "required to answer the user's query, respond only with <|tool_call|> followed "             \
                "by a JSON list of tools used.",                                                             \
            .trigger = (tag), .trigger_token = "<|tool_call|>", .calls = {(list_open), ", ", "]"},           \
            .arguments_open = ARGUMENTS, .results = {                                                        \
                "<|start_of_role|>tool<|end_of_role|>",                                                      \
                "<|end_of_text|>\n<|start_of_role|>tool<|end_of_role|>",                                     \
                "<|end_of_text|>\n"                                                                          \
            }                                                                                                \
    }

#define MISTRAL(space)                                                                                       \
    {                                                                                                        \
        "[AVAILABLE_TOOLS]" space "[", BEFORE_LAST_USER_TURN,                                                \
            .tools = {"[AVAILABLE_TOOLS]" space "[", ", ", "][/AVAILABLE_TOOLS]"},                           \
            .trigger = "[TOOL_CALLS]", .calls = {"[TOOL_CALLS]" space "[", ", ", "]"},                       \
            .arguments_open = ARGUMENTS,                                                                     \
            .results = {"[TOOL_RESULTS]" space "{\"content\": ",                                             \
                        "}[/TOOL_RESULTS][TOOL_RESULTS]" space "{\"content\": ", "}[/TOOL_RESULTS]"},        \
            .has_ids = true                                                                                  \
    }

/* The first style whose signature is in the template is used, or else the first of all. */
static const ToolStyle TOOL_STYLES[] = {
    {"<tool_call>", IN_SYSTEM_TURN,
     .tools = {"# Tools\n\nYou may call one or more functions to assist with the user query.\n\nYou are "
               "provided with "
               "function signatures within <tools></tools> XML tags:\n<tools>\n",
               "\n",
               "\n</tools>\n\nFor each function call, return a json object with function name and arguments "
               "within "
               "<tool_call></tool_call> XML tags:\n<tool_call>\n{\"name\": <function-name>, \"arguments\": "
               "<args-json-object>}\n</tool_call>"},
     .trigger = "<tool_call>", .calls = {"<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"},
     .arguments_open = ARGUMENTS,
     .results = {"<tool_response>\n", "\n</tool_response>\n<tool_response>\n", "\n</tool_response>"},
     .results_in_user_turn = true},
    {"<|start_header_id|>", IN_FIRST_USER_TURN,
     .tools =
         {"Given the following functions, please respond with a JSON for a function call with its proper "
          "arguments "
          "that best answers the given prompt.\n\nRespond in the format {\"name\": function name, "
          "\"parameters\": "
          "dictionary of argument name and its value}.Do not use variables.\n\n",
          "\n\n", "\n\n"},
     .indent = 4, .trigger = CALL_OPEN, .calls = {"", "\n", ""},
     .arguments_open = "\", \"parameters\": ", .calls_alone = true,
     .results = {"<|start_header_id|>ipython<|end_header_id|>\n\n",
                 "<|eot_id|><|start_header_id|>ipython<|end_header_id|>\n\n", "<|eot_id|>"}},
    GRANITE("available_tools", "<|tool_call|>", "<|tool_call|>["),
    /* Granite 3.1 is asked for its control token, and mostly spells out another tag. */
    GRANITE("tools", "<tool_call>", "<tool_call>["),
    MISTRAL(" "),
    MISTRAL(""),
};

const ToolStyle *tool_style_of(const char *chat_template) {
    for (size_t i = 0; chat_template && i < COUNT_OF(TOOL_STYLES); i++)
        if (strstr(chat_template, TOOL_STYLES[i].signature))
            return &TOOL_STYLES[i];
    return TOOL_STYLES;
}

/* Indentation can make a deeply nested tool a thousand times longer. So it ends once the prompt is longer
 * than any that can be read. */
static void break_line(Buf *out, size_t indent, size_t depth) {
    enum { LONGEST_INDENTED = 16 << 20 };
    if (indent && out->length < LONGEST_INDENTED)
        buf_printf(out, "\n%*s", (int)(indent * depth), "");
}

/* Appends JSON with the spaces that Python gives it, since that is what chat templates write. */
static void add_spaced_json(const cJSON *value, size_t indent, size_t depth, Buf *out) {
    char *text = json_print(value);
    bool in_string = false;
    for (const char *at = text; at && *at; at++) {
        if (!in_string && strchr("]}", *at) && !strchr("[{", at[-1]))
            break_line(out, indent, --depth);
        buf_putc(out, *at);
        if (*at == '\\')
            buf_putc(out, *++at);
        else if (*at == '"')
            in_string = !in_string;
        else if (!in_string && strchr("[{", *at) && !strchr("]}", at[1]))
            break_line(out, indent, ++depth);
        else if (!in_string && *at == ',' && indent)
            break_line(out, indent, depth);
        else if (!in_string && strchr(",:", *at))
            buf_putc(out, ' ');
    }
    free(text);
}

void tool_style_add_tools(const ToolStyle *style, const cJSON *tools, Buf *prompt) {
    buf_puts(prompt, style->tools.open);
    for (const cJSON *tool = tools->child; tool; tool = tool->next) {
        add_spaced_json(tool, style->indent, style->depth, prompt);
        buf_puts(prompt, tool->next ? style->tools.separator : style->tools.close);
    }
}

void tool_style_add_id(const ToolStyle *style, const char *key, const char *id, Buf *prompt) {
    if (!style->has_ids || !id)
        return;
    buf_printf(prompt, ", \"%s\": ", key);
    json_quote(prompt, id, strlen(id));
}

/* OpenAI's API has the arguments as a text, which need not be JSON if the call was cut off. */
static void add_arguments(const cJSON *arguments, Buf *prompt) {
    const char *text = cJSON_GetStringValue(arguments);
    cJSON *parsed = text ? json_parse(text, strlen(text)) : NULL;
    if (text && !parsed)
        buf_puts(prompt, text);
    else
        add_spaced_json(text ? parsed : arguments, 0, 0, prompt);
    cJSON_Delete(parsed);
}

bool tool_style_add_calls(const ToolStyle *style, const cJSON *calls, Buf *prompt, Error *err) {
    buf_puts(prompt, style->calls.open);
    for (const cJSON *call = calls->child; call; call = call->next) {
        const char *name = json_find_text(call, "function.name");
        const cJSON *arguments = json_find(call, "function.arguments");
        if (!name || !arguments)
            return FAIL(err, "each of \"tool_calls\" needs a \"function\" with a \"name\" and \"arguments\"");
        buf_printf(prompt, CALL_OPEN "%s%s", name, style->arguments_open);
        add_arguments(arguments, prompt);
        tool_style_add_id(style, "id", json_text(call, "id"), prompt);
        buf_printf(prompt, "}%s", call->next ? style->calls.separator : style->calls.close);
    }
    return true;
}
