/* Added tokens, such as <|im_end|>, which are matched whole before the text is pre-tokenized. They borrow
 * their texts from the vocabulary. */
#pragma once

#include "common/modelfile/vocab.h"

typedef struct {
    const char *text;
    int32_t id;
    bool is_control;
} AddedToken;

typedef struct {
    AddedToken *items; /* sorted by text, and then by id */
    size_t count;
    bool starts[256];
} AddedTokens;

void added_tokens_init(AddedTokens *added, const Vocab *vocab);
/* Finds the longest added token that `text` starts with, sets `*id`, and returns the token's length, or 0 if
 * there is none. It takes O(log count) time for each matching byte. */
size_t added_tokens_match(const AddedTokens *added, const char *text, size_t length, bool with_control,
                          int32_t *id);
void added_tokens_release(AddedTokens *added);
