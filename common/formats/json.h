/* Helpers for reading JSON strictly and writing it safely, on top of cJSON. Every getter accepts a NULL
 * object. */
#pragma once

#include <cjson/cJSON.h>
#include <stdint.h>

#include "common/util/buf.h"

/* The most values in one message from a server or a driver. A list of a million token ids is within this
 * limit. */
enum { JSON_MESSAGE_VALUES = 2 << 20 };

/* NULL unless all `length` bytes are one JSON value. */
cJSON *json_parse(const char *text, size_t length);
/* Like json_parse, for input that may be huge: each parsed value takes about 100 bytes of memory. It fails
 * only past `most_values` or past cJSON's limit on nesting, with a message that does not name the input. For
 * text that is not JSON, it returns true and sets `*item` to NULL. */
bool json_parse_within(const char *text, size_t length, size_t most_values, cJSON **item, Error *err);
/* Fails if the member `key` of another program's message is too large to store with a result. */
bool json_check_kept(const cJSON *object, const char *key, Error *err);
/* Reads a file that must hold an object. */
cJSON *json_read_file(const char *path, Error *err);

/* NULL if the member is missing or null. */
const cJSON *json_get(const cJSON *object, const char *key);
/* The member "error", or NULL if there is no error. Some servers write every field, with "" or false for no
 * error. */
const cJSON *json_error(const cJSON *object);
/* Like json_get, through nested objects, as in "usage.prompt_tokens". An array on the way stands for its
 * first element. */
const cJSON *json_find(const cJSON *object, const char *path);
/* NULL unless the member is a string. */
const char *json_text(const cJSON *object, const char *key);
const char *json_find_text(const cJSON *object, const char *path);
double json_number(const cJSON *object, const char *key, double fallback);
bool json_flag(const cJSON *object, const char *key, bool fallback);
/* The first item of a member that is an array, or NULL. */
const cJSON *json_first_item(const cJSON *object, const char *key);
/* Adds the strings in a member that is an array to `texts`. */
void json_read_texts(const cJSON *object, const char *key, Strings *texts);
/* Whether `item` is a whole number from 0 to 2^53. */
bool json_to_size(const cJSON *item, size_t *value);
/* Reads a member that is a whole number. A missing member leaves `value` unchanged, and a member of another
 * type is an error. */
bool json_size(const cJSON *object, const char *key, size_t *value, Error *err);

/* A NULL `text` is added as null. Invalid UTF-8 is replaced by U+FFFD. */
void json_add_text(cJSON *object, const char *key, const char *text);
void json_add_texts(cJSON *object, const char *key, const Strings *texts);
void json_add_size(cJSON *object, const char *key, size_t value);
/* Adds a copy of `item`, or an empty object for NULL. */
void json_add_copy(cJSON *object, const char *key, const cJSON *item);
/* Copies the members of `from` over those of `object`. Nested objects are merged in the same way, and a null
 * removes a member. */
void json_merge(cJSON *object, const cJSON *from);
/* Appends a new object to `array` and returns it. */
cJSON *json_push_object(cJSON *array);
/* Compact text for the caller to free, or NULL for NULL. */
char *json_print(const cJSON *item);
/* Like json_print, but a string gives its own text, without quotes. */
char *json_to_text(const cJSON *item);
/* Appends `item` as one line, and deletes it. */
void json_emit(Buf *out, cJSON *item);
/* Appends `length` bytes of valid UTF-8 as a JSON string. Unlike cJSON, it keeps NUL characters. */
void json_quote(Buf *out, const char *text, size_t length);
