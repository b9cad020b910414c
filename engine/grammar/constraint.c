#include "engine/grammar/constraint.h"

#include <string.h>

#include "common/util/alloc.h"

bool special_tokens_end(const SpecialTokens *special, int32_t token) {
    bool ends = false;
    for (size_t i = 0; i < END_TOKENS; i++)
        ends |= token == special->ends[i];
    return ends;
}

bool constraint_init(Constraint *constraint, const Grammar *grammar, const TokenTable *table,
                     SpecialTokens special, Error *err) {
    *constraint = (Constraint){.table = table, .special = special, .allowed = xcalloc(table->count, 1)};
    return automaton_init(&constraint->automaton, grammar, &constraint->state, err);
}

static StateId state_after(Constraint *constraint, StateId state, int32_t token) {
    if (special_tokens_end(&constraint->special, token))
        return automaton_state(&constraint->automaton, state)->accepts ? state : DEAD_STATE;
    const TokenTable *table = constraint->table;
    bool is_marker = token == constraint->special.marker;
    const char *bytes =
        is_marker ? constraint->special.marker_text : buf_text(&table->bytes) + table->starts[token];
    size_t length = is_marker ? strlen(bytes) : table->starts[token + 1] - table->starts[token];
    for (size_t i = 0; i < length && state; i++)
        state = automaton_next(&constraint->automaton, state, (uint8_t)bytes[i]);
    return length ? state : DEAD_STATE;
}

size_t constraint_count_allowed(Constraint *constraint, const int32_t *tokens, size_t count) {
    StateId state = constraint->state;
    for (size_t i = 0; i < count; i++) {
        state = state_after(constraint, state, tokens[i]);
        if (!state)
            return i;
    }
    return count;
}

/* A byte that the grammar refuses rules out all the tokens below it at once. */
static void allow_from_trie(Constraint *constraint, const TokenTrie *trie) {
    StateId path[LONGEST_TOKEN + 1];
    path[0] = constraint->state;
    for (size_t at = 0; at < trie->count;) {
        const TrieNode *node = &trie->nodes[at];
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a node's parent has set its place in the path.
         */
        StateId next = automaton_next(&constraint->automaton, path[node->depth], node->byte);
        path[node->depth + 1] = next;
        if (next && node->token != NO_TOKEN)
            constraint->allowed[node->token] = 1;
        at = next ? at + 1 : node->after;
    }
}

static void allow_up_to(uint8_t *restrict allowed, const uint8_t *restrict lengths, size_t count,
                        uint8_t longest) {
    for (size_t id = 0; id < count; id++)
        allowed[id] = lengths[id] <= longest;
}

static void check_token(Constraint *constraint, int32_t token) {
    if (token != NO_TOKEN)
        constraint->allowed[token] = state_after(constraint, constraint->state, token) != DEAD_STATE;
}

/* Few tokens are long, so whole chunks are tested at once and mostly passed over. */
static void check_longer_again(Constraint *constraint, uint8_t longest) {
    enum { CHUNK = 64 };
    const uint8_t *lengths = constraint->table->plain_lengths, *allowed = constraint->allowed;
    for (size_t first = 0, count = constraint->table->count; first < count; first += CHUNK) {
        size_t end = MIN(first + CHUNK, count);
        uint8_t any = 0;
        for (size_t id = first; id < end; id++)
            any |= allowed[id] & (lengths[id] > longest);
        for (size_t id = first; any && id < end; id++)
            if (allowed[id] && lengths[id] > longest)
                check_token(constraint, (int32_t)id);
    }
}

static uint8_t longest_plain(uint32_t room) {
    return (uint8_t)MIN(room, NOT_PLAIN - 1);
}

/* Walking the whole trie takes a millisecond where most tokens are allowed. That is nearly always in a free
 * text or in a pattern's repeat, so those have quicker ways. */
static void find_allowed(Constraint *constraint) {
    const TokenTable *table = constraint->table;
    const Automaton *automaton = &constraint->automaton;
    uint32_t room = 0;
    if (automaton_in_free_text(automaton, constraint->state, &room)) {
        allow_up_to(constraint->allowed, table->plain_lengths, table->count, longest_plain(room));
        allow_from_trie(constraint, &table->not_plain);
    } else if (automaton_only_narrows(automaton, constraint->masked_state, constraint->state, &room)) {
        check_longer_again(constraint, longest_plain(room));
    } else {
        memset(constraint->allowed, 0, table->count);
        allow_from_trie(constraint, &table->all);
    }
    check_token(constraint, constraint->special.marker);
    for (size_t i = 0; i < END_TOKENS; i++)
        check_token(constraint, constraint->special.ends[i]);
    constraint->masked_state = constraint->state;
}

/* The choice is made on the bits, because compilers turn that into vectors and a choice of floats not. */
static void forbid_others(float *restrict logits, const uint8_t *restrict allowed, size_t count) {
    const uint32_t minus_infinity = 0xFF800000;
    for (size_t id = 0; id < count; id++) {
        uint32_t bits, kept = -(uint32_t)allowed[id];
        memcpy(&bits, &logits[id], sizeof bits);
        bits = (bits & kept) | (minus_infinity & ~kept);
        memcpy(&logits[id], &bits, sizeof bits);
    }
}

void constraint_mask(Constraint *constraint, float *logits) {
    if (constraint->masked_state != constraint->state)
        find_allowed(constraint);
    forbid_others(logits, constraint->allowed, constraint->table->count);
}

const char *constraint_advance(Constraint *constraint, int32_t token) {
    StateId next = state_after(constraint, constraint->state, token);
    if (constraint->automaton.has_overflowed)
        return "the schema is too ambiguous to follow: too many of its alternatives match the text so far";
    if (!next)
        return "the model gives no chance to any token that the schema allows; its vocabulary may lack one";
    constraint->state = next;
    if (automaton_trim(&constraint->automaton, &constraint->state))
        constraint->masked_state = DEAD_STATE;
    return NULL;
}

bool constraint_has_ended(Constraint *constraint) {
    bool can_continue = automaton_state(&constraint->automaton, constraint->state)->can_continue;
    return !can_continue && !constraint->automaton.has_overflowed;
}

void constraint_release(Constraint *constraint) {
    automaton_release(&constraint->automaton);
    free(constraint->allowed);
    *constraint = (Constraint){0};
}
