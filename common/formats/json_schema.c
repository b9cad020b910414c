#include "common/formats/json_schema.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/regex.h"
#include "common/util/text.h"

/* A schema that refers to itself without reading any of the value would otherwise never end. */
enum { MOST_STEPS = 1000000, DEEPEST = 200 };
/* Applying a schema looks for about this many keywords. A unit of work reads this many bytes of a text. */
enum { KEYWORDS_READ = 20, BYTES_PER_WORK = 16 };

typedef struct {
    const cJSON *root;
    SchemaHooks hooks;
    size_t steps, depth;
} Validator;

static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static bool spend(const Validator *validator, size_t work) {
    return validator->hooks.spend(validator->hooks.context, work);
}

static bool spend_on_text(const Validator *validator, const char *text) {
    return spend(validator, 1 + (text ? strlen(text) / BYTES_PER_WORK : 0));
}

/* For an object that may have many members. */
static const cJSON *find_member(const Validator *validator, const cJSON *object, const char *key) {
    return spend(validator, (size_t)cJSON_GetArraySize(object)) ? member(object, key) : NULL;
}

/* A JSON pointer writes '~' as "~0" and '/' as "~1", and a URL writes any byte as '%' and two digits. */
static void unescape(char *step) {
    char *out = step;
    for (const char *at = step; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else if (*at == '~' && (at[1] == '0' || at[1] == '1')) {
            *out++ = *++at == '0' ? '~' : '/';
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}

const cJSON *json_schema_resolve(const cJSON *root, const char *reference, size_t *work) {
    if (!text_equal(reference, "#") && !text_after(reference, "#/"))
        return NULL;
    Strings path = {0};
    strings_split(&path, reference + 1, "/");
    for (size_t i = 0; i < path.count; i++) {
        int64_t index = 0;
        *work += strlen(path.items[i]) + (size_t)cJSON_GetArraySize(root);
        unescape(path.items[i]);
        bool is_index = cJSON_IsArray(root) && text_to_integer(path.items[i], &index) && index == (int)index;
        root = is_index ? cJSON_GetArrayItem(root, (int)index) : member(root, path.items[i]);
    }
    strings_release(&path);
    return root;
}

/* NOLINTBEGIN(misc-no-recursion): schemas and values are trees, whose depth cJSON limits. */

static bool check_within(const cJSON *root, const cJSON *part, Error *err) {
    const char *reference = json_text(part, "$ref"), *pattern = json_text(part, "pattern");
    if (reference && !json_schema_resolve(root, reference, &(size_t){0}))
        return FAIL(err, "'%.200s' is not a place in the schema", reference);
    if (pattern && !regex_is_valid(&(Regex){.pattern = pattern, .unicode = true}))
        return FAIL(err, "'%.200s' is not a valid pattern", pattern);
    for (const cJSON *child = part->child; child; child = child->next)
        if (!check_within(root, child, err))
            return false;
    return true;
}

bool json_schema_check(const cJSON *schema, Error *err) {
    return check_within(schema, schema, err);
}

static bool accepts(Validator *validator, const cJSON *schema, const cJSON *value);

static bool is_of_type(const char *type, const cJSON *value) {
    if (cJSON_IsNumber(value))
        return text_equal(type, "number") ||
               (text_equal(type, "integer") && value->valuedouble == floor(value->valuedouble));
    return (text_equal(type, "string") && cJSON_IsString(value)) ||
           (text_equal(type, "object") && cJSON_IsObject(value)) ||
           (text_equal(type, "array") && cJSON_IsArray(value)) ||
           (text_equal(type, "boolean") && cJSON_IsBool(value)) ||
           (text_equal(type, "null") && cJSON_IsNull(value));
}

static bool meets_type(const cJSON *types, const cJSON *value) {
    if (!cJSON_IsArray(types))
        return !types || is_of_type(cJSON_GetStringValue(types), value);
    bool any = false;
    for (const cJSON *type = types->child; type; type = type->next)
        any |= is_of_type(cJSON_GetStringValue(type), value);
    return any;
}

/* cJSON_Compare goes through each object twice, so its time doubles with each level of nesting. */
static bool are_equal(const Validator *validator, const cJSON *a, const cJSON *b) {
    if (!b || !spend_on_text(validator, a->valuestring))
        return false;
    if (!a->child || !b->child || cJSON_IsArray(a) != cJSON_IsArray(b))
        return cJSON_Compare(a, b, true);
    const cJSON *own = a->child, *other = b->child;
    for (; own && other; own = own->next, other = other->next)
        if (!are_equal(validator, own, cJSON_IsArray(a) ? other : find_member(validator, b, own->string)))
            return false;
    return !own && !other;
}

static bool meets_choices(const Validator *validator, const cJSON *schema, const cJSON *value) {
    const cJSON *choices = member(schema, "enum"), *only = member(schema, "const");
    bool any = !choices;
    for (const cJSON *choice = choices ? choices->child : NULL; choice && !any; choice = choice->next)
        any = are_equal(validator, choice, value);
    return any && (!only || are_equal(validator, only, value));
}

static bool is_between(const cJSON *schema, const char *least, const char *most, double number) {
    return number >= json_number(schema, least, -INFINITY) && number <= json_number(schema, most, INFINITY);
}

static bool meets_number(const cJSON *schema, double number) {
    /* In draft 4, a flag makes the bound exclusive. */
    if ((json_flag(schema, "exclusiveMinimum", false) && number == json_number(schema, "minimum", NAN)) ||
        (json_flag(schema, "exclusiveMaximum", false) && number == json_number(schema, "maximum", NAN)))
        return false;
    return is_between(schema, "minimum", "maximum", number) &&
           number > json_number(schema, "exclusiveMinimum", -INFINITY) &&
           number < json_number(schema, "exclusiveMaximum", INFINITY);
}

static bool meets_string(const Validator *validator, const cJSON *schema, const char *text) {
    size_t characters = 0;
    for (const char *at = text; *at; at++)
        characters += (*at & 0xC0) != 0x80;
    const char *pattern = json_text(schema, "pattern");
    return is_between(schema, "minLength", "maxLength", (double)characters) &&
           (!pattern || validator->hooks.matches(validator->hooks.context, pattern, text));
}

static bool meets_array(Validator *validator, const cJSON *schema, const cJSON *array) {
    /* Before the draft of 2020, a tuple was a list under "items", and "additionalItems" was for the rest. */
    bool is_old = cJSON_IsArray(member(schema, "items"));
    const cJSON *own = json_first_item(schema, is_old ? "items" : "prefixItems"),
                *rest = member(schema, is_old ? "additionalItems" : "items");
    for (const cJSON *item = array->child; item; item = item->next) {
        if (!accepts(validator, own ? own : rest, item))
            return false;
        own = own ? own->next : NULL;
    }
    return is_between(schema, "minItems", "maxItems", cJSON_GetArraySize(array));
}

static bool meets_object(Validator *validator, const cJSON *schema, const cJSON *object) {
    const cJSON *name = NULL, *required = member(schema, "required");
    cJSON_ArrayForEach(name, required) {
        if (cJSON_IsString(name) && !find_member(validator, object, name->valuestring))
            return false;
    }
    for (const cJSON *item = object->child; item; item = item->next) {
        const cJSON *own = find_member(validator, member(schema, "properties"), item->string);
        if (!accepts(validator, own ? own : member(schema, "additionalProperties"), item))
            return false;
    }
    return true;
}

static int count_accepting(Validator *validator, const cJSON *schemas, const cJSON *value) {
    int count = 0;
    for (const cJSON *schema = schemas ? schemas->child : NULL; schema; schema = schema->next)
        count += accepts(validator, schema, value);
    return count;
}

static bool meets_reference(Validator *validator, const char *reference, const cJSON *value) {
    size_t work = 0;
    const cJSON *target = json_schema_resolve(validator->root, reference, &work);
    return spend(validator, work) && accepts(validator, target, value);
}

static bool meets_others(Validator *validator, const cJSON *schema, const cJSON *value) {
    const cJSON *all = member(schema, "allOf"), *any = member(schema, "anyOf"),
                *one = member(schema, "oneOf");
    const char *reference = json_text(schema, "$ref");
    return count_accepting(validator, all, value) == cJSON_GetArraySize(all) &&
           (!any || count_accepting(validator, any, value) > 0) &&
           (!one || count_accepting(validator, one, value) == 1) &&
           (!reference || meets_reference(validator, reference, value));
}

static bool meets_own_kind(Validator *validator, const cJSON *schema, const cJSON *value) {
    if (cJSON_IsNumber(value))
        return meets_number(schema, value->valuedouble);
    if (cJSON_IsString(value))
        return spend_on_text(validator, value->valuestring) &&
               meets_string(validator, schema, value->valuestring);
    if (cJSON_IsArray(value))
        return meets_array(validator, schema, value);
    return !cJSON_IsObject(value) || meets_object(validator, schema, value);
}

/* A missing schema, or `true`, accepts anything. */
static bool accepts(Validator *validator, const cJSON *schema, const cJSON *value) {
    if (!spend(validator, 1 + KEYWORDS_READ * (size_t)cJSON_GetArraySize(schema)))
        return false;
    if (!cJSON_IsObject(schema))
        return !cJSON_IsFalse(schema);
    if (++validator->steps > MOST_STEPS || validator->depth == DEEPEST)
        return false;
    validator->depth++;
    bool ok = meets_type(member(schema, "type"), value) && meets_choices(validator, schema, value) &&
              meets_own_kind(validator, schema, value) && meets_others(validator, schema, value);
    validator->depth--;
    return ok;
}

/* NOLINTEND(misc-no-recursion) */

bool json_schema_part_accepts(const cJSON *root, const cJSON *part, const cJSON *value, SchemaHooks hooks) {
    return value && accepts(&(Validator){.root = root, .hooks = hooks}, part, value);
}

static bool matches_checked_pattern(void *context, const char *pattern, const char *text) {
    (void)context;
    Regex regex = {.pattern = pattern, .unicode = true};
    bool matches = regex_search(&regex, text, NULL);
    regex_release(&regex);
    return matches;
}

static bool spend_freely(void *context, size_t work) {
    (void)context;
    (void)work;
    return true;
}

bool json_schema_accepts(const cJSON *schema, const cJSON *value) {
    return json_schema_part_accepts(schema, schema, value,
                                    (SchemaHooks){NULL, matches_checked_pattern, spend_freely});
}
