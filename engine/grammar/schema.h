/* Compiles a JSON Schema into a rule. Every text that the rule matches follows the schema, and a schema for
 * which that cannot be promised makes the grammar fail. docs/engine-api.md lists the keywords, and the valid
 * texts that are left out, such as those with members in another order. */
#pragma once

#include "common/formats/json.h"
#include "engine/grammar/grammar.h"

/* A NULL `schema` accepts any value. With `only_objects`, the outermost value must also be an object. */
RuleId schema_rule(Grammar *grammar, const cJSON *schema, bool only_objects);
