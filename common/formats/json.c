#include "common/formats/json.h"

#include <math.h>
#include <string.h>

#include "common/formats/text_file.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* The largest tokenizer.json files are about 35 MB, and hold under two million values. */
#define LARGEST_FILE ((size_t)128 << 20)
enum { MOST_FILE_VALUES = 8 << 20 };
/* What an engine reports about itself, which is stored with a result, is usually tens of values. */
enum { MOST_KEPT_VALUES = 4096, LARGEST_KEPT = 1 << 20 };

static cJSON *parse_whole(const char *text, size_t length) {
    const char *end = NULL;
    cJSON *item = cJSON_ParseWithLengthOpts(text, length, &end, false);
    for (; item && end < text + length; end++)
        if (!*end || !strchr(" \t\r\n", *end)) {
            cJSON_Delete(item);
            return NULL;
        }
    return item;
}

/* JSON allows the escape of half a surrogate pair, and Python writes one for a byte that is not text. cJSON
 * refuses it, so it is replaced first. The pattern passes over escaped backslashes and whole pairs. */
cJSON *json_parse(const char *text, size_t length) {
    static Regex half_a_pair = {
        .pattern = "(?i)(?:\\\\\\\\|\\\\ud[89ab]..\\\\ud[c-f]..)(*SKIP)(*FAIL)|\\\\ud[89a-f][0-9a-f]{2}"};
    if (!length || memchr(text, '\0', length) || !regex_find(&half_a_pair, text, length, 0, NULL))
        return parse_whole(text, length);
    char *copy = xstrndup(text, length), *mended = regex_replace(&half_a_pair, copy, "\\uFFFD");
    cJSON *item = parse_whole(mended, length);
    free(mended);
    free(copy);
    return item;
}

typedef struct {
    size_t values, depth;
} JsonExtent;

/* Counts values and nesting without parsing, because cJSON has no limit on the memory that it takes. The text
 * need not be valid. An empty array or object counts as two values. */
static JsonExtent measure(const char *text, size_t length) {
    JsonExtent extent = {.values = 1};
    bool in_string = false;
    for (size_t at = 0, depth = 0; at < length; at++) {
        char byte = text[at];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            if (byte == '\\')
                at++;
        } else if (byte == '[' || byte == '{') {
            extent.values++;
            depth++;
            extent.depth = MAX(extent.depth, depth);
        } else if ((byte == ']' || byte == '}') && depth) {
            depth--;
        } else if (byte == ',') {
            extent.values++;
        }
    }
    return extent;
}

bool json_parse_within(const char *text, size_t length, size_t most_values, cJSON **item, Error *err) {
    *item = NULL;
    if (length >= most_values && measure(text, length).values > most_values)
        return FAIL(err, "it has more than %zu JSON values", most_values);
    *item = json_parse(text, length);
    if (!*item && measure(text, length).depth > CJSON_NESTING_LIMIT)
        return FAIL(err, "its JSON is nested more than %d deep", CJSON_NESTING_LIMIT);
    return true;
}

bool json_check_kept(const cJSON *object, const char *key, Error *err) {
    char *text = json_print(json_get(object, key));
    size_t length = text ? strlen(text) : 0;
    bool ok = length <= LARGEST_KEPT && measure(text, length).values <= MOST_KEPT_VALUES;
    free(text);
    return ok ||
           FAIL(err, "\"%s\" has more than %d values or %d MiB", key, MOST_KEPT_VALUES, LARGEST_KEPT >> 20);
}

static cJSON *parse_file_text(const char *path, const Buf *text, Error *err) {
    cJSON *item = NULL;
    if (!json_parse_within(buf_text(text), text->length, MOST_FILE_VALUES, &item, err)) {
        error_wrap(err, "%s", path);
        return NULL;
    }
    if (!cJSON_IsObject(item)) {
        error_set(err, "%s is not a valid JSON object; it may be cut short", path);
        cJSON_Delete(item);
        return NULL;
    }
    return item;
}

cJSON *json_read_file(const char *path, Error *err) {
    Buf text = {0};
    cJSON *object = file_read_text(path, LARGEST_FILE, &text, err) ? parse_file_text(path, &text, err) : NULL;
    buf_release(&text);
    return object;
}

/* `key` is `length` bytes long, and need not end with a NUL. An import looks up millions of keys, and
 * most of them differ from a member in their first byte. */
static const cJSON *find_member(const cJSON *object, const char *key, size_t length) {
    if (!object || !cJSON_IsObject(object))
        return NULL;
    for (const cJSON *member = object->child; member; member = member->next)
        if ((!length || *member->string == *key) && strncmp(member->string, key, length) == 0 &&
            !member->string[length])
            return member;
    return NULL;
}

const cJSON *json_get(const cJSON *object, const char *key) {
    const cJSON *item = key ? find_member(object, key, strlen(key)) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

const cJSON *json_error(const cJSON *object) {
    const cJSON *error = json_get(object, "error");
    return cJSON_IsFalse(error) || text_equal(cJSON_GetStringValue(error), "") ? NULL : error;
}

const cJSON *json_find(const cJSON *object, const char *path) {
    while (object && *path) {
        size_t length = strcspn(path, ".");
        object = find_member(cJSON_IsArray(object) ? object->child : object, path, length);
        path += path[length] ? length + 1 : length;
    }
    return cJSON_IsNull(object) ? NULL : object;
}

const char *json_text(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_get(object, key));
}

const char *json_find_text(const cJSON *object, const char *path) {
    return cJSON_GetStringValue(json_find(object, path));
}

double json_number(const cJSON *object, const char *key, double fallback) {
    const cJSON *item = json_get(object, key);
    return item && cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

const cJSON *json_first_item(const cJSON *object, const char *key) {
    const cJSON *list = json_get(object, key);
    return list && cJSON_IsArray(list) ? list->child : NULL;
}

void json_read_texts(const cJSON *object, const char *key, Strings *texts) {
    for (const cJSON *item = json_first_item(object, key); item; item = item->next)
        if (cJSON_IsString(item))
            strings_add(texts, item->valuestring);
}

bool json_flag(const cJSON *object, const char *key, bool fallback) {
    const cJSON *item = json_get(object, key);
    return cJSON_IsBool(item) ? cJSON_IsTrue(item) : fallback;
}

bool json_to_size(const cJSON *item, size_t *value) {
    double number = cJSON_GetNumberValue(item);
    if (!(number >= 0 && number <= 0x1p53 && number == floor(number)))
        return false;
    *value = (size_t)number;
    return true;
}

bool json_size(const cJSON *object, const char *key, size_t *value, Error *err) {
    const cJSON *item = json_get(object, key);
    return !item || json_to_size(item, value) || FAIL(err, "\"%s\" must be a whole number", key);
}

static cJSON *valid_string(const char *text) {
    Buf valid = {0};
    utf8_add_valid(&valid, text, strlen(text), false);
    cJSON *item = cJSON_CreateString(buf_text(&valid));
    buf_release(&valid);
    return item;
}

void json_add_text(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, text ? valid_string(text) : cJSON_CreateNull());
}

void json_add_texts(cJSON *object, const char *key, const Strings *texts) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (size_t i = 0; i < texts->count; i++)
        cJSON_AddItemToArray(array, valid_string(texts->items[i]));
}

void json_add_size(cJSON *object, const char *key, size_t value) {
    cJSON_AddNumberToObject(object, key, (double)value);
}

void json_add_copy(cJSON *object, const char *key, const cJSON *item) {
    cJSON_AddItemToObject(object, key, item ? cJSON_Duplicate(item, true) : cJSON_CreateObject());
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the nesting. */
void json_merge(cJSON *object, const cJSON *from) {
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, from) {
        cJSON *own = cJSON_GetObjectItemCaseSensitive(object, member->string);
        if (cJSON_IsObject(own) && cJSON_IsObject(member)) {
            json_merge(own, member);
            continue;
        }
        cJSON_DeleteItemFromObjectCaseSensitive(object, member->string);
        if (!cJSON_IsNull(member))
            json_add_copy(object, member->string, member);
    }
}

cJSON *json_push_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

char *json_print(const cJSON *item) {
    return item ? cJSON_PrintUnformatted(item) : NULL;
}

char *json_to_text(const cJSON *item) {
    return cJSON_IsString(item) ? xstrdup(item->valuestring) : json_print(item);
}

void json_emit(Buf *out, cJSON *item) {
    char *text = json_print(item);
    if (text)
        utf8_add_valid(out, text, strlen(text), false);
    buf_putc(out, '\n');
    free(text);
    cJSON_Delete(item);
}

void json_quote(Buf *out, const char *text, size_t length) {
    buf_putc(out, '"');
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < 0x20)
            buf_printf(out, "\\u%04x", text[i]);
        else if (text[i] == '"' || text[i] == '\\')
            buf_printf(out, "\\%c", text[i]);
        else
            buf_putc(out, text[i]);
    }
    buf_putc(out, '"');
}
