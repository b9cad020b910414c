/* Finds the JSON objects inside any text, such as a log or a bug report, by running cJSON at each brace.
 *
 * Two kinds of number that are not JSON are accepted, because the benchmark programs write them: NaN or
 * Infinity, which reads as no number, and a member's value with a decimal comma. */
#pragma once

#include "common/formats/json.h"

typedef struct {
    const cJSON *object; /* its strings are trimmed, and those longer than LONGEST_VALUE are removed */
    const cJSON *parent; /* the object of which it is a member, or NULL */
    size_t at;           /* an offset within the outermost object, which rises in the order of the text */
} FoundObject;

/* The counts of the objects that were left out. */
typedef struct {
    size_t invalid;   /* cut short, or damaged in another way */
    size_t oversized; /* outermost, and with more than MOST_MEMBERS members */
} SkippedObjects;

/* Calls `take` for every object, nested ones included. The time is linear in the length of the text. */
SkippedObjects embedded_json_each(const char *text, void (*take)(void *context, const FoundObject *found),
                                  void *context);
