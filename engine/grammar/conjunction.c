#include "engine/grammar/conjunction.h"

#include <math.h>

#include "common/formats/json_schema.h"
#include "common/util/alloc.h"

/* The member that tells alternatives apart is looked for this many objects deep. */
enum { DEEPEST_DISCRIMINATOR = 2 };

/* NOLINTNEXTLINE(misc-no-recursion): each call takes one of MOST_CONJOINED places. */
void conjunction_add(Conjunction *all, const cJSON *schema) {
    all->is_false |= cJSON_IsFalse(schema) != 0;
    if (!cJSON_IsObject(schema) || !grammar_spend(all->grammar, 20 + 4 * (size_t)cJSON_GetArraySize(schema)))
        return;
    for (size_t i = 0; i < all->count; i++)
        if (all->schemas[i] == schema)
            return;
    if (all->count == MOST_CONJOINED) {
        grammar_fail(all->grammar, "it applies more than %d schemas to one value", MOST_CONJOINED);
        return;
    }
    all->schemas[all->count++] = schema;
    conjunction_add(all, keywords_follow_reference(all->grammar, all->root, schema));
    for (const cJSON *each = json_first_item(schema, "allOf"); each; each = each->next)
        conjunction_add(all, each);
}

Conjunction conjunction_of_member(const Conjunction *all, const char *name) {
    Conjunction member = {.grammar = all->grammar, .root = all->root};
    for (size_t i = 0; i < all->count; i++) {
        const cJSON *properties = json_get(all->schemas[i], "properties"), *own = json_get(properties, name);
        grammar_spend(all->grammar, (size_t)cJSON_GetArraySize(properties));
        conjunction_add(&member, own ? own : json_get(all->schemas[i], "additionalProperties"));
    }
    return member;
}

/* Before the draft of 2020, a tuple was a list under "items", and "additionalItems" was for the rest. */
static bool has_old_tuple(const cJSON *schema) {
    return cJSON_IsArray(json_get(schema, "items"));
}

static const cJSON *tuple_of(const cJSON *schema) {
    return json_get(schema, has_old_tuple(schema) ? "items" : "prefixItems");
}

Conjunction conjunction_of_item(const Conjunction *all, size_t index) {
    Conjunction item = {.grammar = all->grammar, .root = all->root};
    for (size_t i = 0; i < all->count && grammar_spend(all->grammar, index); i++) {
        const cJSON *schema = all->schemas[i], *own = cJSON_GetArrayItem(tuple_of(schema), (int)index);
        conjunction_add(&item,
                        own ? own : json_get(schema, has_old_tuple(schema) ? "additionalItems" : "items"));
    }
    return item;
}

size_t conjunction_tuple_length(const Conjunction *all) {
    int length = 0;
    for (size_t i = 0; i < all->count; i++)
        length = MAX(length, cJSON_GetArraySize(tuple_of(all->schemas[i])));
    return (size_t)length;
}

const cJSON *conjunction_find(const Conjunction *all, const char *keyword) {
    const cJSON *found = NULL;
    for (size_t i = 0; !found && i < all->count; i++)
        found = cJSON_GetObjectItemCaseSensitive(all->schemas[i], keyword);
    return found;
}

unsigned conjunction_types(const Conjunction *all) {
    unsigned types = all->is_false ? 0 : TYPE_ANY;
    for (size_t i = 0; i < all->count; i++)
        if (json_get(all->schemas[i], "type"))
            types &= keywords_named_types(json_get(all->schemas[i], "type"));
    return types;
}

CountRange conjunction_counts(const Conjunction *all, const char *min_keyword, const char *max_keyword) {
    double min = 0, max = NO_LIMIT;
    for (size_t i = 0; i < all->count; i++) {
        min = fmax(min, json_number(all->schemas[i], min_keyword, min));
        max = fmin(max, json_number(all->schemas[i], max_keyword, max));
    }
    return (CountRange){(uint32_t)fmin(min, NO_LIMIT - 1), (uint32_t)max};
}

double conjunction_bound(const Conjunction *all, double inwards) {
    const char *inclusive = inwards > 0 ? "minimum" : "maximum",
               *exclusive = inwards > 0 ? "exclusiveMinimum" : "exclusiveMaximum";
    double tightest = -INFINITY;
    for (size_t i = 0; i < all->count; i++) {
        /* A missing bound is NaN, which fmax passes over. In draft 4, a flag makes the bound exclusive. */
        const cJSON *schema = all->schemas[i];
        double bound = json_number(schema, inclusive, NAN),
               excluded = json_flag(schema, exclusive, false) ? bound : json_number(schema, exclusive, NAN);
        tightest = fmax(tightest, fmax(inwards * bound, nextafter(inwards * excluded, INFINITY)));
    }
    return inwards * tightest;
}

void conjunction_required(const Conjunction *all, StringTable *names) {
    for (size_t i = 0; i < all->count; i++)
        for (const cJSON *name = json_first_item(all->schemas[i], "required");
             name && grammar_spend(all->grammar, 10); name = name->next)
            string_table_add(names, name->valuestring);
}

static bool spend(void *grammar, size_t work) {
    return grammar_spend(grammar, work);
}

static bool matches(void *grammar, const char *pattern, const char *text) {
    return pattern_matches(grammar, pattern, text);
}

cJSON *conjunction_values(const Conjunction *all) {
    const cJSON *only = conjunction_find(all, "const"), *list = conjunction_find(all, "enum");
    if (!only && !list)
        return NULL;
    cJSON *values = cJSON_CreateArray();
    SchemaHooks hooks = {all->grammar, matches, spend};
    for (const cJSON *value = only ? only : list->child; value && grammar_spend(all->grammar, 100);
         value = only ? NULL : value->next) {
        /* A number that is too large for a double would be printed as null. */
        bool accepted = !all->is_false && isfinite(value->valuedouble);
        for (size_t i = 0; accepted && i < all->count; i++)
            accepted = json_schema_part_accepts(all->root, all->schemas[i], value, hooks);
        if (accepted)
            cJSON_AddItemToArray(values, cJSON_Duplicate(value, true));
    }
    return values;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_DISCRIMINATOR limits it. */
static bool is_impossible(const Conjunction *all, size_t depth) {
    unsigned types = conjunction_types(all);
    cJSON *values = conjunction_values(all);
    bool impossible = !types || (values && !values->child);
    cJSON_Delete(values);
    StringTable required = {0};
    if (types == TYPE_OBJECT && depth < DEEPEST_DISCRIMINATOR)
        conjunction_required(all, &required);
    for (size_t i = 0; !impossible && i < required.texts.count && grammar_spend(all->grammar, 10); i++) {
        Conjunction member = conjunction_of_member(all, required.texts.items[i]);
        impossible = is_impossible(&member, depth + 1);
    }
    string_table_release(&required);
    return impossible;
}

bool conjunction_is_impossible(const Conjunction *all) {
    return is_impossible(all, 0);
}
