/* Matches added tokens by a binary search of the sorted list, one byte at a time. */
#include "engine/tokenizer/added_tokens.h"

#include <string.h>

#include "common/util/alloc.h"

static int by_text_then_id(const void *a, const void *b) {
    const AddedToken *first = a, *second = b;
    int order = strcmp(first->text, second->text);
    return order ? order : first->id - second->id;
}

/* Removes duplicates that can never match. Of the tokens with the same text, only the first can, or the first
 * that is not a control token. */
static void drop_shadowed(AddedTokens *added) {
    size_t kept = 1;
    for (const AddedToken *token = added->items + 1; token < added->items + added->count; token++) {
        const AddedToken *last = &added->items[kept - 1];
        if (strcmp(last->text, token->text) != 0 || (last->is_control && !token->is_control))
            added->items[kept++] = *token;
    }
    added->count = kept;
}

void added_tokens_init(AddedTokens *added, const Vocab *vocab) {
    *added = (AddedTokens){0};
    for (size_t id = 0; id < vocab->tokens.count; id++) {
        TokenType type = vocab->types[id];
        const char *text = vocab->tokens.items[id];
        if (*text && (type == TOKEN_CONTROL || type == TOKEN_USER_DEFINED || type == TOKEN_UNKNOWN)) {
            *PUSH(added->items, added->count) = (AddedToken){text, (int32_t)id, type != TOKEN_USER_DEFINED};
            added->starts[(uint8_t)*text] = true;
        }
    }
    if (!added->count)
        return;
    qsort(added->items, added->count, sizeof *added->items, by_text_then_id);
    drop_shadowed(added);
}

/* Returns the first token in [low, high) whose byte at `depth` is at least `byte`. The tokens in that range
 * all have the same bytes before `depth`. */
static const AddedToken *first_from(const AddedToken *low, const AddedToken *high, size_t depth, int byte) {
    while (low < high) {
        const AddedToken *middle = low + (high - low) / 2;
        if ((uint8_t)middle->text[depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t added_tokens_match(const AddedTokens *added, const char *text, size_t length, bool with_control,
                          int32_t *id) {
    if (!length || !added->starts[(uint8_t)*text])
        return 0;
    size_t longest = 0;
    const AddedToken *low = added->items, *high = low + added->count;
    for (size_t depth = 0; depth < length && low < high; depth++) {
        low = first_from(low, high, depth, (uint8_t)text[depth]);
        high = first_from(low, high, depth, (uint8_t)text[depth] + 1);
        /* The tokens that end at this depth sort first. */
        for (; low < high && !low->text[depth + 1]; low++)
            if (longest <= depth && (with_control || !low->is_control)) {
                longest = depth + 1;
                *id = low->id;
            }
    }
    return longest;
}

void added_tokens_release(AddedTokens *added) {
    free(added->items);
    *added = (AddedTokens){0};
}
