/* Natural text for prompts, made from the words and passages in suites/text.
 *
 * A server's prefix cache would make a repeated prompt look many times faster. So each text opens with a word
 * from a fixed cycle, in which no two words start with the same token. A run's seed says where in the cycle
 * it begins, and each request takes the next word. */
#pragma once

#include "common/util/buf.h"
#include "common/util/rng.h"

typedef struct {
    Strings openers, passages;
} Prompts;

void prompts_init(Prompts *prompts);
/* A random seed that begins the cycle where this user's last run left it, or anywhere if that is unknown. */
int64_t prompts_fresh_seed(const Prompts *prompts);
/* Notes in tokpace's cache where a run left the cycle. A failure to write that is ignored. */
void prompts_remember(const Prompts *prompts, int64_t seed, size_t requests);
/* The word at this place in the cycle, which wraps around. */
const char *prompts_opening_word(const Prompts *prompts, size_t opener);
/* The title "FIRST-SECOND notes.", and then `words` words of prose. FIRST is the word at `opener`, and `rng`
 * chooses the rest. In any vocabulary, the text has at least `words` tokens. The caller frees it. */
char *prompts_text(const Prompts *prompts, size_t opener, size_t words, Rng *rng);
/* The same for about `tokens` tokens in the usual vocabularies, and then `ending` on a line of its own. */
char *prompts_about(const Prompts *prompts, size_t opener, int64_t tokens, const char *ending, Rng *rng);
void prompts_release(Prompts *prompts);
