/* Generated pictures for prompts. A seed decides a picture completely, and no two seeds give the same one, so
 * no server has it in a cache. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    size_t count;
    size_t size; /* the width and the height, in pixels */
    uint64_t seed;
} Images;

/* Adds each of the pictures to `encoded`, as a PNG file in base64. */
bool images_encode(const Images *images, Strings *encoded, Error *err);
