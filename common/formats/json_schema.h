/* Validates JSON against the part of JSON Schema that inference engines can enforce: type, enum, const,
 * properties, required, additionalProperties, items, prefixItems, the limits on lengths and numbers, pattern,
 * allOf, anyOf, oneOf, and $ref within the schema. Other keywords, such as format, are taken as met. */
#pragma once

#include "common/formats/json.h"

/* Fails if the schema has a pattern that is not valid, or a $ref that leads nowhere. */
bool json_schema_check(const cJSON *schema, Error *err);
/* The part of `root` that a reference such as "#/$defs/item" names, or NULL. The number of values
 * that it looked through is added to `*work`. */
const cJSON *json_schema_resolve(const cJSON *root, const char *reference, size_t *work);
/* The schema must have passed json_schema_check. A NULL `value` follows no schema. */
bool json_schema_accepts(const cJSON *schema, const cJSON *value);

/* For a schema that nobody has checked, the caller matches the patterns and limits the work. */
typedef struct {
    void *context;
    bool (*matches)(void *context, const char *pattern, const char *text);
    /* A unit of work is about one comparison of two short texts. Once it returns false, so does validation.
     */
    bool (*spend)(void *context, size_t work);
} SchemaHooks;

/* Whether `value` follows a part of the schema `root`, against which references are resolved. */
bool json_schema_part_accepts(const cJSON *root, const cJSON *part, const cJSON *value, SchemaHooks hooks);
