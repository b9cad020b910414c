#include "common/base/numbering.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"

static uint32_t *slot_of(const Numbering *numbering, const char *text) {
    size_t at = XXH3_64bits(text, strlen(text)) & numbering->mask;
    while (numbering->slots[at] && strcmp(numbering->texts.items[numbering->slots[at] - 1], text) != 0)
        at = (at + 1) & numbering->mask;
    return &numbering->slots[at];
}

size_t numbering_find(const Numbering *numbering, const char *text) {
    return text && numbering->slots ? (size_t)*slot_of(numbering, text) - 1 : NOT_NUMBERED;
}

size_t numbering_add(Numbering *numbering, const char *text) {
    Strings *texts = &numbering->texts;
    if (!numbering->slots || 2 * texts->count > numbering->mask) {
        free(numbering->slots);
        numbering->mask = 2 * MAX(numbering->mask, 31) + 1;
        numbering->slots = xcalloc(numbering->mask + 1, sizeof *numbering->slots);
        for (size_t i = 0; i < texts->count; i++)
            *slot_of(numbering, texts->items[i]) = (uint32_t)i + 1;
    }
    uint32_t *slot = slot_of(numbering, text);
    if (!*slot) {
        strings_add(texts, text);
        *slot = (uint32_t)texts->count;
    }
    return *slot - 1;
}

const char *numbering_keep(Numbering *numbering, const char *text) {
    size_t number = text ? numbering_add(numbering, text) : 0;
    return text ? numbering->texts.items[number] : NULL;
}

void numbering_release(Numbering *numbering) {
    strings_release(&numbering->texts);
    free(numbering->slots);
    *numbering = (Numbering){0};
}
