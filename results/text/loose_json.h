/* The JSON objects in a text, found by their keys so that anything may stand between the members. It also
 * reads Python's way of writing them, NaN, decimal commas, and an object whose start was cut off. */
#pragma once

#include "common/formats/json.h"

typedef struct {
    const cJSON *object; /* of its arrays, it has only those of numbers, which may be in quotes */
    const cJSON *parent; /* as far as it has been read; NULL unless the object is a member of one */
    size_t at;
} FoundObject;

/* The counts of objects that have members and were not given: those that never close, and those with more
 * than MOST_MEMBERS. */
typedef struct {
    size_t unclosed, oversized;
} Unread;

/* Gives `take` each object as it closes, so inner ones come first. A string past LONGEST_VALUE is left out.
 */
Unread loose_json_each(const char *text, void (*take)(void *context, const FoundObject *found),
                       void *context);
