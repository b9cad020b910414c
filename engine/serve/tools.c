#include "engine/serve/tools.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "engine/grammar/schema.h"

enum { MOST_TOOLS = 256, LONGEST_TRIGGER = 32 };

static const char *name_of(const cJSON *tool) {
    return json_find_text(tool, "function.name");
}

static const cJSON *find_tool(const cJSON *tools, const char *name) {
    const cJSON *tool = tools ? tools->child : NULL;
    while (tool && !text_equal(name_of(tool), name))
        tool = tool->next;
    return tool;
}

static bool check_tools(const cJSON *tools, Error *err) {
    static Regex valid_name = {.pattern = "^[-\\w.:]{1,128}\\z"};
    if (!cJSON_IsArray(tools) || cJSON_GetArraySize(tools) > MOST_TOOLS)
        return FAIL(err, "\"tools\" must be a list of up to %d tools", MOST_TOOLS);
    for (const cJSON *tool = tools->child; tool; tool = tool->next) {
        const char *name = name_of(tool);
        if (!text_equal(json_text(tool, "type"), "function") || !name ||
            !regex_search(&valid_name, name, NULL))
            return FAIL(err,
                        "each of \"tools\" needs the type \"function\", and a \"function\" whose \"name\" "
                        "is up to 128 letters, digits and the signs _ - . :");
        if (find_tool(tools, name) != tool)
            return FAIL(err, "two of \"tools\" have the name '%s'", name);
    }
    return true;
}

bool tools_read_choice(ToolChoice *choice, const cJSON *json, Error *err) {
    const cJSON *tools = json_get(json, "tools"), *asked = json_get(json, "tool_choice");
    const char *mode = asked ? cJSON_GetStringValue(asked) : "auto", *name = name_of(asked);
    *choice = (ToolChoice){.must_call = name || text_equal(mode, "required"),
                           .only_name = name,
                           .one_call = name || !json_flag(json, "parallel_tool_calls", true)};
    if (tools && !check_tools(tools, err))
        return false;
    if (!choice->must_call && !text_equal(mode, "auto") && !text_equal(mode, "none"))
        return FAIL(err, "\"tool_choice\" must be none, auto, required or one named function");
    if (name && !find_tool(tools, name))
        return FAIL(err, "\"tool_choice\" names '%.128s', which is not among the \"tools\"", name);
    choice->tools = tools && tools->child && !text_equal(mode, "none") ? tools : NULL;
    return choice->tools || !choice->must_call ||
           FAIL(err, "\"tool_choice\" asks for a call, without \"tools\"");
}

/* A tool without "parameters" takes no arguments. */
static RuleId arguments_rule(Grammar *grammar, const cJSON *tool) {
    const cJSON *parameters = json_find(tool, "function.parameters");
    return parameters ? schema_rule(grammar, parameters, true) : grammar_literal(grammar, "{}");
}

/* The calls, from the first one's name on. */
static RuleId calls_rule(Grammar *grammar, const ToolChoice *choice, const ToolStyle *style) {
    RuleId call = RULE_NOTHING;
    for (const cJSON *tool = choice->tools->child; tool; tool = tool->next) {
        if (choice->only_name && !text_equal(name_of(tool), choice->only_name))
            continue;
        RuleId arguments = arguments_rule(grammar, tool);
        if (!grammar_check(grammar, arguments, "the parameters of the tool '%s'", name_of(tool)))
            return RULE_NOTHING;
        RuleId after_name = grammar_between(grammar, style->arguments_open, arguments, "}");
        call = grammar_either(grammar, call, grammar_between(grammar, name_of(tool), after_name, ""));
    }
    RuleId another = grammar_between(grammar, style->calls.separator,
                                     grammar_between(grammar, CALL_OPEN, call, ""), ""),
           more = grammar_repeat(grammar, another, 0, choice->one_call || style->calls_alone ? 0 : NO_LIMIT);
    return grammar_between(grammar, "", grammar_then(grammar, call, more), style->calls.close);
}

static RuleId byte_other_than(Grammar *grammar, uint32_t one, uint32_t another) {
    uint32_t low = MIN(one, another), high = MAX(one, another);
    RuleId outside =
        grammar_either(grammar, grammar_byte(grammar, 0, low - 1), grammar_byte(grammar, high + 1, 255));
    return grammar_either(grammar, outside, grammar_byte(grammar, low + 1, high - 1));
}

/* Any text, in which the first trigger is followed by `calls`. `after[n]` is what may follow when the text so
 * far ends with n bytes of the trigger. */
static RuleId text_then_calls(Grammar *grammar, const ToolStyle *style, RuleId calls) {
    const uint8_t *trigger = (const uint8_t *)style->trigger;
    size_t length = strlen(style->trigger);
    RuleId after[LONGEST_TRIGGER + 1] = {0};
    for (size_t n = 0; n < length; n++)
        after[n] = grammar_declare(grammar);
    after[length] = calls;
    RuleId any_text = grammar_repeat(grammar, grammar_byte(grammar, 0, 255), 0, NO_LIMIT),
           first_byte = grammar_byte(grammar, *trigger, *trigger),
           again = grammar_then(grammar, first_byte, style->calls_alone ? any_text : after[1]);
    for (size_t n = 0; n < length; n++) {
        RuleId further = grammar_then(grammar, grammar_byte(grammar, trigger[n], trigger[n]), after[n + 1]),
               other = grammar_then(grammar, byte_other_than(grammar, *trigger, trigger[n]),
                                    style->calls_alone ? any_text : after[0]),
               broken = grammar_either(grammar, other, n ? again : RULE_NOTHING);
        grammar_define(grammar, after[n],
                       grammar_optional(grammar, grammar_either(grammar, further, broken)));
    }
    return after[0];
}

RuleId tools_reply_rule(Grammar *grammar, const ToolChoice *choice, const ToolStyle *style, RuleId answer) {
    if (answer && !choice->must_call && style->calls_alone)
        return grammar_fail(
            grammar, "this model's calls are plain JSON, so with a schema \"tool_choice\" cannot be auto");
    RuleId calls = calls_rule(grammar, choice, style);
    if (!calls || choice->must_call)
        return calls;
    char *opening = xprintf("%s" CALL_OPEN, style->calls.open);
    calls = grammar_between(grammar, opening + (answer ? 0 : strlen(style->trigger)), calls, "");
    free(opening);
    return answer ? grammar_either(grammar, answer, calls) : text_then_calls(grammar, style, calls);
}
