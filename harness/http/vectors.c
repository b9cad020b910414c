#include "harness/http/vectors.h"

#include <math.h>
#include <stdio.h>

#include "harness/http/reply.h"

/* These allow the largest batch, 512 inputs, with 8,192 numbers in each vector. */
enum { MOST_BYTES = 128 << 20, MOST_VALUES = 5 << 20 };

bool vectors_collect(Buf *answer, const void *bytes, size_t size, Error *err) {
    buf_add(answer, bytes, size);
    return answer->length <= MOST_BYTES ||
           FAIL(err, "the answer does not end: it has over %d MiB", MOST_BYTES >> 20);
}

/* An item of OpenAI's list is an object around its vector. */
static const cJSON *vector_of(const cJSON *item) {
    return cJSON_IsObject(item) ? json_get(item, "embedding") : item;
}

/* What is wrong with the vector, or NULL. Servers write a NaN as null. */
static const char *fault_of(const cJSON *vector, int length) {
    if (!cJSON_IsArray(vector) || !length || cJSON_GetArraySize(vector) != length)
        return "is empty or has another length";
    bool is_zero = true;
    for (const cJSON *number = vector->child; number; number = number->next) {
        if (!isfinite(cJSON_GetNumberValue(number)))
            return "holds something other than a number";
        is_zero &= number->valuedouble == 0;
    }
    return is_zero ? "is all zeros" : NULL;
}

void vectors_add(Vectors *vectors, const cJSON *vector) {
    if (!vectors->count++)
        vectors->length = cJSON_GetArraySize(vector);
    if (vectors->validity == REPLY_MALFORMED)
        return;
    const char *fault = fault_of(vector, vectors->length);
    vectors->validity = fault ? REPLY_MALFORMED : REPLY_VALID;
    if (fault)
        snprintf(vectors->summary, sizeof vectors->summary, "a vector %s", fault);
    else
        snprintf(vectors->summary, sizeof vectors->summary, "%zu vector%s of %d numbers", vectors->count,
                 vectors->count == 1 ? "" : "s", vectors->length);
}

static void check_vectors(const cJSON *list, size_t count, Vectors *vectors) {
    if (cJSON_IsString(vector_of(list->child))) {
        snprintf(vectors->summary, sizeof vectors->summary, "%zu vectors in base64", count);
        return;
    }
    for (const cJSON *item = list->child; item; item = item->next)
        vectors_add(vectors, vector_of(item));
}

static bool read_answer(const cJSON *answer, size_t inputs, Vectors *vectors, Error *err) {
    const cJSON *list = json_get(answer, json_get(answer, "data") ? "data" : "embeddings");
    size_t count = cJSON_IsArray(list) ? (size_t)cJSON_GetArraySize(list) : 0;
    if (count != inputs || !count) {
        error_set(err, "the reply has %zu vectors for %zu inputs", count, inputs);
        err->kind = ERROR_REFUSED;
        return false;
    }
    if (!json_to_size(json_find(answer, "usage.prompt_tokens"), &vectors->tokens))
        json_to_size(json_get(answer, "prompt_eval_count"), &vectors->tokens);
    check_vectors(list, count, vectors);
    return true;
}

bool vectors_read(const Buf *answer, size_t inputs, Vectors *vectors, Error *err) {
    *vectors = (Vectors){0};
    cJSON *json = NULL;
    if (!json_parse_within(buf_text(answer), answer->length, MOST_VALUES, &json, err))
        return FAIL_IN(err, "the reply");
    bool ok = cJSON_IsObject(json) && !json_error(json);
    if (!ok) {
        error_set(err,
                  cJSON_IsObject(json) ? "the server reported an error" : "the reply is not a JSON object");
        reply_explain_error(buf_text(answer), err);
    }
    ok = ok && read_answer(json, inputs, vectors, err);
    cJSON_Delete(json);
    return ok;
}
