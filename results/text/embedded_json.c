#include "results/text/embedded_json.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/text/limits.h"

typedef struct {
    void (*take)(void *context, const FoundObject *found);
    void *context;
    size_t next_at;
    size_t depth; /* the count of objects around the current item */
    SkippedObjects skipped;
} ObjectVisitor;

/* Rewrites the numbers that are not JSON. It works in place, so that offsets in the text do not change. */
static void standardise_numbers(char *text, size_t length) {
    /* In valid JSON a key follows a member's comma, so a digit there can only be a decimal. */
    static Regex decimal_comma = {.pattern = "\"\\s*+:\\s*+-?\\d++\\K,(?=\\d)"};
    static Regex not_finite = {.pattern = "[:,[]\\s*+\\K-?(?i:nan|inf(?:inity)?)(?=\\s*+[]},])"};
    RegexMatch match;
    for (size_t from = 0; regex_find(&decimal_comma, text, length, from, &match); from = match.end)
        text[match.start] = '.';
    /* An empty array stands for "no number", because `null` is longer than `NaN`. */
    for (size_t from = 0; regex_find(&not_finite, text, length, from, &match); from = match.end) {
        memset(text + match.start, ' ', match.end - match.start);
        text[match.start] = '[';
        text[match.end - 1] = ']';
    }
}

static void tidy_strings(cJSON *object) {
    for (cJSON *member = object->child, *next; member; member = next) {
        next = member->next;
        if (!cJSON_IsString(member))
            continue;
        const char *trimmed = text_trim(member->valuestring);
        size_t length = strlen(trimmed);
        if (length > LONGEST_VALUE)
            cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
        else
            memmove(member->valuestring, trimmed, length + 1);
    }
}

/* Visits the objects inside `item` first, and then `item` itself if it is an object.
 * NOLINTNEXTLINE(misc-no-recursion): cJSON limits the nesting. */
static void visit(ObjectVisitor *visitor, cJSON *item, const cJSON *parent) {
    bool is_object = cJSON_IsObject(item);
    size_t at = visitor->next_at;
    if (is_object) {
        visitor->next_at++;
        visitor->depth++;
        tidy_strings(item);
    }
    for (cJSON *child = item->child; child; child = child->next)
        visit(visitor, child, is_object ? item : NULL);
    if (!is_object)
        return;
    visitor->depth--;
    if (cJSON_GetArraySize(item) <= MOST_MEMBERS)
        visitor->take(visitor->context, &(FoundObject){item, parent, at});
    /* An object within a result can be that large, as SGLang's copy of its server's settings is. */
    else if (!visitor->depth)
        visitor->skipped.oversized++;
}

/* Where to go on after the object at `start` failed to parse at `error`. An object that was cut short runs
 * into the one after it, so the last brace before the error is tried. Trying every brace again would take
 * quadratic time. */
static const char *resume_after_error(const char *start, const char *error) {
    for (const char *at = error; at > start; at--)
        if (*at == '{')
            return at;
    return MAX(error, start + 1);
}

SkippedObjects embedded_json_each(const char *text, void (*take)(void *context, const FoundObject *found),
                                  void *context) {
    /* The second alternative is an object whose lines have an unknown prefix. It cannot be parsed, but is
     * found so that the user is warned. */
    static Regex object_start = {.pattern = "\\{(?:\\s*+\"|\n[^\n\"{]{1,200}+\"\\w++\":)"};
    ObjectVisitor visitor = {.take = take, .context = context};
    size_t length = strlen(text);
    char *json = xstrndup(text, length);
    standardise_numbers(json, length);
    RegexMatch match;
    for (size_t from = 0; regex_find(&object_start, json, length, from, &match);) {
        const char *start = json + match.start, *end = start;
        cJSON *object = cJSON_ParseWithLengthOpts(start, length - match.start, &end, false);
        if (object) {
            visitor.next_at = match.start;
            visit(&visitor, object, NULL);
            cJSON_Delete(object);
        } else {
            visitor.skipped.invalid++;
            end = resume_after_error(start, end);
        }
        from = (size_t)(end - json);
    }
    free(json);
    return visitor.skipped;
}
