#include "engine/tokenizer/merger.h"

#include "common/util/alloc.h"

#define NO_SYMBOL SIZE_MAX

void merger_add(Merger *merger, const char *text, size_t length, int32_t id) {
    size_t at = merger->count++;
    if (at == merger->capacity) {
        merger->capacity = 2 * at + 64;
        merger->symbols = xrealloc(merger->symbols, merger->capacity * sizeof(Symbol));
        /* Each join takes one offer from the heap and makes at most two. */
        merger->heap = xrealloc(merger->heap, 2 * merger->capacity * sizeof(Join));
    }
    merger->symbols[at] = (Symbol){text, length, id, at ? at - 1 : NO_SYMBOL, at + 1};
}

static bool goes_before(const Join *a, const Join *b) {
    return a->rank < b->rank || (a->rank == b->rank && a->left < b->left);
}

static void offer(Merger *merger, size_t left, JoinRule *rule, const void *context) {
    if (left == NO_SYMBOL || merger->symbols[left].next == merger->count)
        return;
    const Symbol *first = &merger->symbols[left], *second = &merger->symbols[first->next];
    Join join = {.left = left, .length = first->length + second->length};
    if (!rule(context, first, second, &join))
        return;
    size_t at = merger->heap_count++;
    for (; at && goes_before(&join, &merger->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merger->heap[at] = merger->heap[(at - 1) / 2];
    merger->heap[at] = join;
}

static Join take_best(Merger *merger) {
    Join *heap = merger->heap, best = heap[0], last = heap[--merger->heap_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merger->heap_count; at = child) {
        child += child + 1 < merger->heap_count && goes_before(&heap[child + 1], &heap[child]);
        if (!goes_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

void merger_run(Merger *merger, JoinRule *rule, const void *context) {
    Symbol *symbols = merger->symbols;
    for (size_t left = 0; left < merger->count; left++)
        offer(merger, left, rule, context);
    while (merger->heap_count) {
        Join join = take_best(merger);
        Symbol *left = &symbols[join.left];
        /* An offer is stale once either side has grown or gone. */
        if (!left->length || left->next == merger->count ||
            left->length + symbols[left->next].length != join.length)
            continue;
        Symbol *right = &symbols[left->next];
        *left = (Symbol){left->text, join.length, join.id, left->previous, right->next};
        right->length = 0;
        if (left->next != merger->count)
            symbols[left->next].previous = join.left;
        offer(merger, left->previous, rule, context);
        offer(merger, join.left, rule, context);
    }
    size_t kept = 0;
    for (size_t i = 0; i < merger->count; i++)
        if (symbols[i].length)
            symbols[kept++] = symbols[i];
    merger->count = kept;
}

void merger_release(Merger *merger) {
    free(merger->symbols);
    free(merger->heap);
    *merger = (Merger){0};
}
