/* Checks the keywords of a JSON Schema before it is compiled. */
#pragma once

#include "common/formats/json.h"
#include "engine/grammar/grammar.h"

/* The types of JSON Schema, as bits. A "number" is whole or fractional. */
enum {
    TYPE_NULL = 1,
    TYPE_BOOLEAN = 2,
    TYPE_WHOLE = 4,
    TYPE_FRACTIONAL = 8,
    TYPE_STRING = 16,
    TYPE_ARRAY = 32,
    TYPE_OBJECT = 64,
    TYPE_NUMBER = TYPE_WHOLE | TYPE_FRACTIONAL,
    TYPE_ANY = 127,
};

/* Makes the grammar fail, and returns false, if a keyword that `schema` can reach is not enforced or has a
 * value of the wrong form. Words that are no keywords are annotations, as the standard says. */
bool keywords_check(Grammar *grammar, const cJSON *schema);
/* What the schema's "$ref" names within `root`, or NULL. The grammar pays for the search. */
const cJSON *keywords_follow_reference(Grammar *grammar, const cJSON *root, const cJSON *schema);
/* The types that the value of a "type" names, or 0 if it is not valid. */
unsigned keywords_named_types(const cJSON *type);
/* The types that the schema's own keywords are about, such as objects for "properties". */
unsigned keywords_implied_types(const cJSON *schema);
