/* The merge loop, over a linked list of symbols and a min-heap of candidate merges. */
#include "engine/tokenizer/merger.h"

#include "common/util/alloc.h"

#define NO_SYMBOL SIZE_MAX

void merger_add(Merger *merger, const char *text, size_t length, int32_t id) {
    size_t at = merger->count++;
    if (at == merger->capacity) {
        merger->capacity = 2 * at + 64;
        merger->symbols = xrealloc(merger->symbols, merger->capacity * sizeof(MergeSymbol));
        /* Each merge takes one candidate from the heap and adds at most two, so the heap stays within twice
         * the symbols. */
        merger->heap = xrealloc(merger->heap, 2 * merger->capacity * sizeof(SymbolMerge));
    }
    merger->symbols[at] = (MergeSymbol){text, length, id, at ? at - 1 : NO_SYMBOL, at + 1};
}

static bool goes_before(const SymbolMerge *a, const SymbolMerge *b) {
    return a->rank < b->rank || (a->rank == b->rank && a->left < b->left);
}

static void push_candidate(Merger *merger, size_t left, MergeRule *rule, const void *context) {
    if (left == NO_SYMBOL || merger->symbols[left].next == merger->count)
        return;
    const MergeSymbol *first = &merger->symbols[left], *second = &merger->symbols[first->next];
    SymbolMerge merge = {.left = left, .length = first->length + second->length};
    if (!rule(context, first, second, &merge))
        return;
    size_t at = merger->heap_count++;
    for (; at && goes_before(&merge, &merger->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merger->heap[at] = merger->heap[(at - 1) / 2];
    merger->heap[at] = merge;
}

static SymbolMerge take_best(Merger *merger) {
    SymbolMerge *heap = merger->heap, best = heap[0], last = heap[--merger->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < merger->heap_count; child = 2 * at + 1) {
        if (child + 1 < merger->heap_count && goes_before(&heap[child + 1], &heap[child]))
            child++;
        if (!goes_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return best;
}

void merger_run(Merger *merger, MergeRule *rule, const void *context) {
    MergeSymbol *symbols = merger->symbols;
    for (size_t left = 0; left < merger->count; left++)
        push_candidate(merger, left, rule, context);
    while (merger->heap_count) {
        SymbolMerge merge = take_best(merger);
        MergeSymbol *left = &symbols[merge.left];
        /* A candidate is stale if either of its symbols has been part of another merge since. */
        if (!left->length || left->next == merger->count ||
            left->length + symbols[left->next].length != merge.length)
            continue;
        MergeSymbol *right = &symbols[left->next];
        *left = (MergeSymbol){left->text, merge.length, merge.id, left->previous, right->next};
        right->length = 0;
        if (left->next != merger->count)
            symbols[left->next].previous = merge.left;
        push_candidate(merger, left->previous, rule, context);
        push_candidate(merger, merge.left, rule, context);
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
