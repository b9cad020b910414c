/* Matches a grammar byte by byte, as a deterministic automaton whose states are made when they are first
 * reached. A state is a set of stacks, each of which says what one way of reading the text has left to match.
 * Every state but DEAD_STATE can still be completed.
 *
 * It works within memory that is reserved at the start. Call automaton_trim after each piece of text, to
 * forget the states that were tried for it. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/grammar/grammar.h"

typedef uint16_t StateId;
enum { DEAD_STATE };

typedef struct {
    uint32_t first_stack, stack_count;
    StateId next_in_bucket;
    bool is_expanded; /* its transitions and the next two members are known */
    bool accepts, can_continue;
} AutomatonState;

typedef struct AutomatonMemory AutomatonMemory;

typedef struct {
    const Grammar *grammar;
    PageBlock pages;
    AutomatonMemory *memory;
    AutomatonState *states;
    StateId (*transitions)[256];
    uint32_t frame_count, state_count, stack_count, visit;
    size_t work; /* since the latest trim */
    /* The grammar is too ambiguous for the limits on memory and work. Transitions may then be missing. */
    bool has_overflowed;
} Automaton;

/* Borrows `grammar`, and sets `*start` to the state before any text. Release it even on failure. */
bool automaton_init(Automaton *automaton, const Grammar *grammar, StateId *start, Error *err);
void automaton_expand(Automaton *automaton, StateId state);

static inline const AutomatonState *automaton_state(Automaton *automaton, StateId state) {
    if (!automaton->states[state].is_expanded)
        automaton_expand(automaton, state);
    return &automaton->states[state];
}

static inline StateId automaton_next(Automaton *automaton, StateId state, uint8_t byte) {
    automaton_state(automaton, state);
    return automaton->transitions[state][byte];
}

/* Whether the state is between two characters of a free text, however the text is read. If so, `*room` gets
 * the most characters that may follow. */
bool automaton_in_free_text(const Automaton *automaton, StateId state, uint32_t *room);
/* Whether `later` differs from `earlier` only in having less room left in one repeat. It then allows no new
 * text, and still allows the same texts of up to `*room` characters. */
bool automaton_only_narrows(const Automaton *automaton, StateId earlier, StateId later, uint32_t *room);
/* If much memory is in use, this forgets every state but `*kept`, gives that a new id, and returns true. */
bool automaton_trim(Automaton *automaton, StateId *kept);
void automaton_release(Automaton *automaton);
