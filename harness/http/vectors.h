/* Reads a server's answer to a request for embeddings, in OpenAI's form or Ollama's. The answer is collected
 * whole and read afterwards, so that parsing it is not timed. */
#pragma once

#include "common/formats/json.h"
#include "results/record/sample.h"

typedef struct {
    size_t tokens; /* of all the inputs, by the server's count; 0 if it gives none */
    /* Sound vectors have the same length, hold only finite numbers, and are not all zeros. Vectors in base64
     * are not checked. */
    Validity validity;
    char summary[64]; /* such as "8 vectors of 384 numbers", or what is wrong with them */
    size_t count;
    int length; /* of the first */
} Vectors;

/* Counts and checks one more vector, which should be a list of numbers. */
void vectors_add(Vectors *vectors, const cJSON *vector);

/* Appends the bytes to `answer`, and fails if it grows past any real one. */
bool vectors_collect(Buf *answer, const void *bytes, size_t size, Error *err);
/* Fails unless the answer has one vector for each of the `inputs`. The error's kind is ERROR_REFUSED if it is
 * JSON with another number of them. */
bool vectors_read(const Buf *answer, size_t inputs, Vectors *vectors, Error *err);
