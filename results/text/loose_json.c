#include "results/text/loose_json.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/limits.h"
#include "results/text/scan.h"

enum { MOST_DEPTH = 64 };

typedef struct {
    cJSON *object;
    char key[LONGEST_NAME]; /* under which it belongs to the one before it, or "" */
    size_t at, members;
    bool implied; /* its brace was not seen */
} Open;

typedef struct {
    const char *text;
    Open open[MOST_DEPTH];
    size_t depth;
    Unread unread;
} Reader;

static void abandon(Reader *reader, Open *open) {
    reader->unread.unclosed += open->object->child && !open->implied;
    cJSON_Delete(open->object);
}

static void open_object(Reader *reader, const char *at, const char *key) {
    /* Stray braces pile up in a long log. */
    if (reader->depth == MOST_DEPTH) {
        abandon(reader, reader->open);
        memmove(reader->open, reader->open + 1, --reader->depth * sizeof(Open));
    }
    Open *open = &reader->open[reader->depth++];
    *open = (Open){.object = cJSON_CreateObject(), .at = (size_t)(at - reader->text), .implied = *at != '{'};
    memcpy(open->key, key, strlen(key));
}

/* The closing quote of the string that opens at `at`, or NULL if its line has none. */
static const char *string_end(const char *at) {
    char quote = *at;
    for (at++; *at && *at != '\n' && *at != quote; at++)
        at += *at == '\\' && at[1];
    return *at == quote ? at : NULL;
}

static const char *read_key(const char *at, char key[LONGEST_NAME]) {
    size_t length = 0;
    while (length < LONGEST_NAME - 1 && (isalnum((unsigned char)at[length + 1]) || at[length + 1] == '_'))
        length++;
    memcpy(key, at + 1, length);
    key[length] = '\0';
    return length && at[length + 1] == *at ? scan(at + length + 2, " : ", NULL) : NULL;
}

static cJSON *read_string(const char **at) {
    const char *start = *at, *end = string_end(start);
    if (!end)
        return NULL;
    *at = end + 1;
    if (end - start > LONGEST_VALUE)
        return NULL;
    cJSON *value = json_parse(start, (size_t)(*at - start));
    char *bare = value ? NULL : xstrndup(start + 1, (size_t)(end - start) - 1);
    cJSON *trimmed = cJSON_CreateString(text_trim(value ? value->valuestring : bare));
    cJSON_Delete(value);
    free(bare);
    return trimmed;
}

static cJSON *read_number(const char **at) {
    char digits[40] = "";
    size_t length = strspn(*at, "0123456789.eE+-");
    if ((*at)[length] == ',' && isdigit((unsigned char)(*at)[length + 1]))
        length += 1 + strspn(*at + length + 1, "0123456789");
    memcpy(digits, *at, length < sizeof digits ? length : 0);
    for (char *comma = digits; (comma = strchr(comma, ','));)
        *comma = '.';
    *at += length;
    double number = 0;
    return text_to_real(digits, &number) ? cJSON_CreateNumber(number) : NULL;
}

static cJSON *read_value(const char **at) {
    if (**at == '"' || **at == '\'')
        return read_string(at);
    if (text_after(*at, "true") || text_after(*at, "false"))
        return cJSON_CreateBool(**at == 't');
    if (**at != '[')
        return read_number(at);
    size_t length = 1 + strspn(*at + 1, "0123456789.eE+-, \t\n\"");
    return (*at)[length] == ']' ? json_parse(*at, length + 1) : NULL;
}

/* Takes `value`, which may be NULL. */
static void add_member(Open *open, const char *key, cJSON *value) {
    if (value && (++open->members > MOST_MEMBERS || !cJSON_AddItemToObject(open->object, key, value)))
        cJSON_Delete(value);
}

static const char *read_member(Reader *reader, const char *at, const char *key) {
    /* Members that no brace opened pile up too. */
    if (reader->depth == 1 && reader->open->implied && reader->open->members >= MOST_MEMBERS)
        abandon(reader, &reader->open[--reader->depth]);
    if (!reader->depth)
        open_object(reader, at - 1, "");
    if (*at == '{') {
        open_object(reader, at, key);
        return at + 1;
    }
    add_member(&reader->open[reader->depth - 1], key, read_value(&at));
    return at;
}

/* Returns what follows the member, the string or the lone quote at `at`. */
static const char *read_quoted(Reader *reader, const char *at) {
    char key[LONGEST_NAME];
    const char *value = read_key(at, key);
    if (value)
        return read_member(reader, value, key);
    bool element = *at == '"' && reader->depth &&
                   (scan_follows(reader->text, at, "[") || scan_follows(reader->text, at, ","));
    const char *end = element ? string_end(at) : NULL;
    return (end ? end : at) + 1;
}

Unread loose_json_each(const char *text, void (*take)(void *context, const FoundObject *found),
                       void *context) {
    Reader reader = {.text = text};
    for (const char *at = text; (at = strpbrk(at, "{}\"'"));) {
        if (*at == '"' || *at == '\'') {
            at = read_quoted(&reader, at);
        } else if (*at == '{') {
            open_object(&reader, at++, "");
        } else if (at++, reader.depth) {
            Open *open = &reader.open[--reader.depth];
            cJSON *parent = reader.depth && *open->key ? open[-1].object : NULL;
            if (open->members > MOST_MEMBERS)
                reader.unread.oversized++;
            else
                take(context, &(FoundObject){open->object, parent, open->at});
            if (parent)
                add_member(open - 1, open->key, open->object);
            else
                cJSON_Delete(open->object);
        }
    }
    while (reader.depth)
        abandon(&reader, &reader.open[--reader.depth]);
    return reader.unread;
}
