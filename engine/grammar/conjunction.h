/* A set of schemas that one value must all follow. "$ref", "allOf" and a chosen branch of an "anyOf" only add
 * to such a set, so no schema has to be rewritten. The schemas must have passed keywords_check. */
#pragma once

#include "common/util/string_table.h"
#include "engine/grammar/keywords.h"
#include "engine/grammar/pattern.h"

enum { MOST_CONJOINED = 32 };

typedef struct {
    Grammar *grammar; /* is told of failures */
    const cJSON *root;
    const cJSON *schemas[MOST_CONJOINED];
    size_t count;
    bool is_false; /* one of them is the schema `false` */
} Conjunction;

/* Also adds what `schema` includes by "$ref" and "allOf". NULL adds nothing. */
void conjunction_add(Conjunction *all, const cJSON *schema);
/* What an object's member must follow. A NULL `name` stands for the names that no schema lists. */
Conjunction conjunction_of_member(const Conjunction *all, const char *name);
Conjunction conjunction_of_item(const Conjunction *all, size_t index);

/* The value of a keyword in the first schema that has it, or NULL. */
const cJSON *conjunction_find(const Conjunction *all, const char *keyword);
unsigned conjunction_types(const Conjunction *all);
/* The tightest bounds that two keywords, such as "minItems" and "maxItems", give. */
CountRange conjunction_counts(const Conjunction *all, const char *min_keyword, const char *max_keyword);
/* The inclusive bound on numbers, from below if `inwards` is 1 and from above if it is -1. */
double conjunction_bound(const Conjunction *all, double inwards);
/* The number of leading items that have schemas of their own. */
size_t conjunction_tuple_length(const Conjunction *all);
/* Adds the names under "required". */
void conjunction_required(const Conjunction *all, StringTable *names);
/* If a "const" or an "enum" lists the values, this returns those that all the schemas accept, in an array for
 * the caller to delete. Otherwise it returns NULL. */
cJSON *conjunction_values(const Conjunction *all);
/* Whether types, listed values or a required member show that no value follows all the schemas. */
bool conjunction_is_impossible(const Conjunction *all);
