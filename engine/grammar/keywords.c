#include "engine/grammar/keywords.h"

#include <stdio.h>
#include <string.h>

#include "common/formats/json_schema.h"
#include "common/util/alloc.h"
#include "common/util/string_table.h"
#include "common/util/text.h"

enum { DEEPEST_SCHEMA = 500, DEEPEST_COMBINATION = 32, SCHEMA_WORK = 100 };

typedef enum {
    NOT_ENFORCED,
    TAKES_SCHEMA,
    TAKES_SCHEMAS,
    TAKES_SCHEMA_OR_SCHEMAS,
    TAKES_NAMED_SCHEMAS,
    TAKES_TYPES,
    TAKES_TEXT,
    TAKES_TEXTS,
    TAKES_LIST,
    TAKES_COUNT,
    TAKES_NUMBER,
    TAKES_NUMBER_OR_FLAG,
} KeywordForm;

typedef struct {
    const char *name;
    KeywordForm form;
    unsigned about;
} Keyword;

static const Keyword KEYWORDS[] = {
    {"type", TAKES_TYPES, 0},
    {"enum", TAKES_LIST, 0},
    {"$ref", TAKES_TEXT, 0},
    {"allOf", TAKES_SCHEMAS, 0},
    {"anyOf", TAKES_SCHEMAS, 0},
    {"oneOf", TAKES_SCHEMAS, 0},
    {"properties", TAKES_NAMED_SCHEMAS, TYPE_OBJECT},
    {"required", TAKES_TEXTS, TYPE_OBJECT},
    {"additionalProperties", TAKES_SCHEMA, TYPE_OBJECT},
    {"items", TAKES_SCHEMA_OR_SCHEMAS, TYPE_ARRAY},
    {"prefixItems", TAKES_SCHEMAS, TYPE_ARRAY},
    {"additionalItems", TAKES_SCHEMA, TYPE_ARRAY},
    {"minItems", TAKES_COUNT, TYPE_ARRAY},
    {"maxItems", TAKES_COUNT, TYPE_ARRAY},
    {"minLength", TAKES_COUNT, TYPE_STRING},
    {"maxLength", TAKES_COUNT, TYPE_STRING},
    {"pattern", TAKES_TEXT, TYPE_STRING},
    {"format", TAKES_TEXT, TYPE_STRING},
    {"minimum", TAKES_NUMBER, TYPE_NUMBER},
    {"maximum", TAKES_NUMBER, TYPE_NUMBER},
    {"exclusiveMinimum", TAKES_NUMBER_OR_FLAG, TYPE_NUMBER},
    {"exclusiveMaximum", TAKES_NUMBER_OR_FLAG, TYPE_NUMBER},
    {.name = "not"},
    {.name = "if"},
    {.name = "multipleOf"},
    {.name = "uniqueItems"},
    {.name = "contains"},
    {.name = "unevaluatedItems"},
    {.name = "minProperties"},
    {.name = "maxProperties"},
    {.name = "patternProperties"},
    {.name = "propertyNames"},
    {.name = "unevaluatedProperties"},
    {.name = "dependencies"},
    {.name = "dependentRequired"},
    {.name = "dependentSchemas"},
    {.name = "$dynamicRef"},
    {.name = "$recursiveRef"},
};

static const Keyword *find_keyword(const char *name) {
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (text_equal(name, KEYWORDS[i].name))
            return &KEYWORDS[i];
    return NULL;
}

static unsigned named_type(const char *name) {
    static const struct {
        const char *name;
        unsigned bits;
    } TYPES[] = {{"null", TYPE_NULL},     {"boolean", TYPE_BOOLEAN}, {"integer", TYPE_WHOLE},
                 {"number", TYPE_NUMBER}, {"string", TYPE_STRING},   {"array", TYPE_ARRAY},
                 {"object", TYPE_OBJECT}};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (text_equal(name, TYPES[i].name))
            return TYPES[i].bits;
    return 0;
}

unsigned keywords_named_types(const cJSON *type) {
    if (!cJSON_IsArray(type))
        return named_type(cJSON_GetStringValue(type));
    unsigned types = 0;
    for (const cJSON *each = type->child; each; each = each->next) {
        if (!named_type(cJSON_GetStringValue(each)))
            return 0;
        types |= named_type(each->valuestring);
    }
    return types;
}

unsigned keywords_implied_types(const cJSON *schema) {
    unsigned types = 0;
    for (const cJSON *member = schema->child; member; member = member->next) {
        const Keyword *keyword = find_keyword(member->string);
        types |= keyword ? keyword->about : 0;
    }
    return types;
}

const cJSON *keywords_follow_reference(Grammar *grammar, const cJSON *root, const cJSON *schema) {
    const char *reference = json_text(schema, "$ref");
    size_t work = 1;
    const cJSON *target = reference ? json_schema_resolve(root, reference, &work) : NULL;
    return grammar_spend(grammar, work) ? target : NULL;
}

static bool is_list_of_texts(const cJSON *value) {
    bool all = cJSON_IsArray(value);
    for (const cJSON *each = value->child; each; each = each->next)
        all = all && cJSON_IsString(each);
    return all;
}

/* What the value should have been, or NULL if it has the form. Schemas in it are checked by themselves. */
static const char *expected_form(KeywordForm form, const cJSON *value) {
    size_t count = 0;
    switch (form) {
    case TAKES_SCHEMAS:
        return cJSON_IsArray(value) ? NULL : "a list of schemas";
    case TAKES_NAMED_SCHEMAS:
        return cJSON_IsObject(value) ? NULL : "an object";
    case TAKES_TYPES:
        return keywords_named_types(value) ? NULL : "object, array, string, number, integer, boolean or null";
    case TAKES_TEXT:
        return cJSON_IsString(value) ? NULL : "a text";
    case TAKES_TEXTS:
        return is_list_of_texts(value) ? NULL : "a list of texts";
    case TAKES_LIST:
        return cJSON_IsArray(value) ? NULL : "a list";
    case TAKES_COUNT:
        return json_to_size(value, &count) ? NULL : "a whole number";
    case TAKES_NUMBER:
    case TAKES_NUMBER_OR_FLAG:
        return cJSON_IsNumber(value) || (form != TAKES_NUMBER && cJSON_IsBool(value)) ? NULL : "a number";
    default:
        return NULL;
    }
}

/* Generators of schemas write these, although they ask for nothing. */
static bool is_vacuous(const cJSON *member) {
    if (text_equal(member->string, "propertyNames"))
        return cJSON_GetArraySize(member) == 1 && text_equal(json_text(member, "type"), "string");
    return text_equal(member->string, "uniqueItems") && cJSON_IsFalse(member);
}

typedef struct {
    Grammar *grammar;
    const cJSON *root;
    StringTable seen; /* the addresses of the schemas */
} KeywordChecker;

/* NOLINTBEGIN(misc-no-recursion): the depths are limited. */

/* Follows the keywords that apply another schema to the same value. They must come to an end. */
static void check_combination(KeywordChecker *checker, const cJSON *schema, size_t depth) {
    static const char *const LISTS[] = {"allOf", "anyOf", "oneOf"};
    if (depth > DEEPEST_COMBINATION)
        grammar_fail(checker->grammar,
                     "a \"$ref\" leads back to itself, or combinations are nested too deep");
    if (!grammar_spend(checker->grammar, SCHEMA_WORK + (size_t)cJSON_GetArraySize(schema)))
        return;
    if (json_text(schema, "$ref"))
        check_combination(checker, keywords_follow_reference(checker->grammar, checker->root, schema),
                          depth + 1);
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        for (const cJSON *each = json_first_item(schema, LISTS[i]); each; each = each->next)
            check_combination(checker, each, depth + 1);
}

static void check_schema(KeywordChecker *checker, const cJSON *schema, size_t depth);

static void check_member(KeywordChecker *checker, const cJSON *member, size_t depth) {
    const Keyword *keyword = find_keyword(member->string);
    if (!keyword || is_vacuous(member))
        return;
    KeywordForm form = keyword->form;
    if (form == TAKES_SCHEMA_OR_SCHEMAS)
        form = cJSON_IsArray(member) ? TAKES_SCHEMAS : TAKES_SCHEMA;
    const char *expected = expected_form(form, member);
    if (form == NOT_ENFORCED)
        grammar_fail(checker->grammar, "this engine does not enforce the keyword \"%s\"", keyword->name);
    else if (expected)
        grammar_fail(checker->grammar, "\"%s\" must be %s", keyword->name, expected);
    else if (form == TAKES_SCHEMA)
        check_schema(checker, member, depth + 1);
    else if (form == TAKES_SCHEMAS || form == TAKES_NAMED_SCHEMAS)
        for (const cJSON *each = member->child; each; each = each->next)
            check_schema(checker, each, depth + 1);
}

static void check_schema(KeywordChecker *checker, const cJSON *schema, size_t depth) {
    char address[32];
    snprintf(address, sizeof address, "%p", (const void *)schema);
    if (cJSON_IsBool(schema) || string_table_find(&checker->seen, address) != NOT_IN_TABLE)
        return;
    string_table_add(&checker->seen, address);
    if (!cJSON_IsObject(schema))
        grammar_fail(checker->grammar, "a schema must be an object, true or false");
    if (depth > DEEPEST_SCHEMA)
        grammar_fail(checker->grammar, "it is nested too deep");
    check_combination(checker, schema, 0);
    for (const cJSON *member = schema->child; member && grammar_spend(checker->grammar, 10);
         member = member->next)
        check_member(checker, member, depth);
    const char *reference = json_text(schema, "$ref");
    const cJSON *target = keywords_follow_reference(checker->grammar, checker->root, schema);
    if (reference && !target)
        grammar_fail(checker->grammar, "the \"$ref\" '%.100s' is not a place in the schema", reference);
    if (target)
        check_schema(checker, target, depth + 1);
}

/* NOLINTEND(misc-no-recursion) */

bool keywords_check(Grammar *grammar, const cJSON *schema) {
    KeywordChecker checker = {.grammar = grammar, .root = schema};
    check_schema(&checker, schema, 0);
    string_table_release(&checker.seen);
    return grammar_spend(grammar, 0);
}
