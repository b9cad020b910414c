/* Validates JSON against the part of JSON Schema that inference engines can enforce: type, enum, const,
 * properties, required, additionalProperties, items, prefixItems, the limits on lengths and numbers, pattern,
 * allOf, anyOf, oneOf, and $ref within the schema. Other keywords, such as format, are taken as met. */
#pragma once

#include "common/formats/json.h"

/* Fails if the schema has a pattern that is not valid, or a $ref that leads nowhere. */
bool json_schema_check(const cJSON *schema, Error *err);
/* The schema must have passed json_schema_check. A NULL `value` follows no schema. */
bool json_schema_accepts(const cJSON *schema, const cJSON *value);
