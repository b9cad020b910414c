/* The JSON objects in a text, found by their keys so that anything may stand between the members. It also
 * reads Python's way of writing them, NaN, decimal commas, and an object whose start was cut off. */
#pragma once

#include "common/base/json.h"

typedef struct {
    const cJSON *object; /* of its arrays, it has only those of numbers */
    const cJSON *parent; /* as far as it has been read; NULL unless the object is a member of one */
    size_t at;
} FoundObject;

/* Gives `take` each object as it closes, so inner ones come first. Returns how many that have members were
 * never closed. */
size_t loose_json_each(const char *text, void (*take)(void *context, const FoundObject *found),
                       void *context);
