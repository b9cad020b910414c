/* Holds one generation to a grammar. A token is allowed if the text can still be completed after it. Only
 * constraint_init allocates. */
#pragma once

#include "engine/grammar/automaton.h"
#include "engine/grammar/token_table.h"

enum { END_TOKENS = 3 };

/* The tokens that do not stand for their own bytes. Any of them may be NO_TOKEN. */
typedef struct {
    int32_t ends[END_TOKENS]; /* they are allowed when the text is complete */
    int32_t marker;           /* a control token that the grammar has as `marker_text` */
    const char *marker_text;
} SpecialTokens;

typedef struct {
    const TokenTable *table;
    SpecialTokens special;
    Automaton automaton;
    StateId state;
    uint8_t *allowed; /* 1 or 0 for each token, in `masked_state` */
    StateId masked_state;
} Constraint;

bool special_tokens_end(const SpecialTokens *special, int32_t token);

/* Borrows the grammar and the table. Release `constraint` afterwards, even on failure. */
bool constraint_init(Constraint *constraint, const Grammar *grammar, const TokenTable *table,
                     SpecialTokens special, Error *err);
/* How many of these tokens may come next, one after another. */
size_t constraint_count_allowed(Constraint *constraint, const int32_t *tokens, size_t count);
/* Sets the logits of the tokens that may not come next to minus infinity. */
void constraint_mask(Constraint *constraint, float *logits);
/* Takes the next token. Returns NULL, or why the generation cannot go on. */
const char *constraint_advance(Constraint *constraint, int32_t token);
/* Whether the text is complete, and nothing can follow it. */
bool constraint_has_ended(Constraint *constraint);
void constraint_release(Constraint *constraint);
