/* A request's "tools", "tool_choice" and "parallel_tool_calls", and the grammar that they give its reply. A
 * call can only name one of the tools, with arguments that follow its schema. */
#pragma once

#include "engine/grammar/grammar.h"
#include "engine/serve/tool_style.h"

/* It borrows from the request's JSON. */
typedef struct {
    const cJSON *tools; /* NULL if the reply may call none */
    bool must_call;
    const char *only_name; /* of the one tool that it must call, or NULL */
    bool one_call;
} ToolChoice;

bool tools_read_choice(ToolChoice *choice, const cJSON *json, Error *err);
/* The rule for a whole reply. If it must call a tool, the rule starts after `calls.open` and CALL_OPEN, which
 * the caller puts in the prompt. Otherwise the reply may also match `answer`, or with RULE_NOTHING be any
 * text. */
RuleId tools_reply_rule(Grammar *grammar, const ToolChoice *choice, const ToolStyle *style, RuleId answer);
