#include "engine/sampling/drafter.h"

#include "common/util/alloc.h"

/* A longer match predicts no better, so the search ends at one of this length. */
enum { LONG_MATCH = 16 };
/* How far one token moves the chance of its class. */
#define LEARNING_RATE 0.125F

/* The shortest match of each class, and its chance before anything is known of the text. */
static const struct {
    size_t shortest;
    float chance;
} CLASSES[MATCH_CLASSES] = {{1, 0.15F}, {2, 0.3F}, {3, 0.45F},         {4, 0.6F},
                            {6, 0.75F}, {8, 0.9F}, {LONG_MATCH, 0.95F}};

static size_t class_of(size_t length) {
    size_t found = MATCH_CLASSES - 1;
    while (found && length < CLASSES[found].shortest)
        found--;
    return found;
}

void drafter_start(Drafter *drafter) {
    *drafter = (Drafter){0};
    for (size_t i = 0; i < MATCH_CLASSES; i++)
        drafter->chances[i] = CLASSES[i].chance;
}

/* The latest of the longest matches wins. A scan takes about a nanosecond for each token of the sequence,
 * which is nothing beside attention's pass over the same tokens. */
static void find_match(Drafter *drafter, const int32_t *tokens, size_t count) {
    drafter->length = 0;
    for (size_t end = count - 1; end && drafter->length < LONG_MATCH; end--) {
        size_t length = 0;
        while (length < MIN(end, LONG_MATCH) && tokens[end - 1 - length] == tokens[count - 1 - length])
            length++;
        if (length > drafter->length) {
            drafter->length = length;
            drafter->source = end;
        }
    }
}

void drafter_observe(Drafter *drafter, const int32_t *tokens, size_t count) {
    bool came_true = drafter->length && tokens[drafter->source] == tokens[count - 1];
    if (drafter->length) {
        float *chance = &drafter->chances[class_of(drafter->length)];
        *chance += LEARNING_RATE * ((float)came_true - *chance);
    }
    if (came_true) {
        drafter->length++;
        drafter->source++;
    } else {
        find_match(drafter, tokens, count);
    }
}

size_t drafter_write(const Drafter *drafter, int32_t *tokens, size_t count, size_t most, float least_chance) {
    size_t written = 0;
    for (float chance = 1; drafter->length && written < most; written++) {
        chance *= drafter->chances[class_of(drafter->length + written)];
        if (chance < least_chance)
            break;
        /* In a text that repeats itself, the source runs on into the draft. */
        tokens[count + written] = tokens[drafter->source + written];
    }
    return written;
}
