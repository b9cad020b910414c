/* Guesses the next tokens from the sequence itself: where its last tokens stood before, the same ones may
 * follow again. It learns how often that comes true, also while it drafts nothing, and drafts only as far as
 * is likely to pay. It allocates nothing, and does not look at a clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MATCH_CLASSES = 7 };

typedef struct {
    size_t length; /* of the longest end of the sequence that also stands earlier in it; may be 0 */
    size_t source; /* the index of the token that followed there */
    float chances[MATCH_CLASSES]; /* that a match goes on for another token, by its length */
} Drafter;

void drafter_start(Drafter *drafter);
/* Call it for each generated token, which is the last of the `count` in `tokens`. */
void drafter_observe(Drafter *drafter, const int32_t *tokens, size_t count);
/* Writes up to `most` tokens after those `count`, and returns their number. The chance that all of them are
 * accepted is at least `least_chance`. */
size_t drafter_write(const Drafter *drafter, int32_t *tokens, size_t count, size_t most, float least_chance);
