/* The tokens that are matched whole, before any splitting. They borrow their vocabulary's texts. */
#pragma once

#include "common/modelfile/vocab.h"

typedef struct {
    const char *text;
    int32_t id;
    bool is_control;
} AddedToken;

typedef struct {
    AddedToken *items; /* by text, and then by id */
    size_t count;
    bool starts[256];
} AddedTokens;

void added_tokens_init(AddedTokens *added, const Vocab *vocab);
/* The length of the longest that `text` begins with, or 0. It takes O(log count) for each byte that agrees.
 */
size_t added_tokens_match(const AddedTokens *added, const char *text, size_t length, bool with_control,
                          int32_t *id);
void added_tokens_release(AddedTokens *added);
