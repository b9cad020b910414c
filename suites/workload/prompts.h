/* Requests with natural text. A seed and a request's number decide it completely.
 *
 * A prefix cache would make a repeated prompt look many times faster, so each prompt opens with the next
 * word of a fixed cycle, in which no two words start with the same token. The seed says where to begin. */
#pragma once

#include "common/util/buf.h"
#include "results/record/case.h"

typedef struct {
    Strings openers, passages;
} Prompts;

typedef struct {
    const Prompts *prompts;
    size_t number, opener;
    char *prompt;  /* has at least prompt_tokens tokens, in any vocabulary */
    char *context; /* NULL at depth 0 */
    size_t prompt_tokens, context_tokens, max_tokens;
    bool has_prompt, reconnects; /* as in its case */
    size_t logprobs; /* how many of the likeliest tokens to give at each position; 0 for a timed request */
    uint32_t seed;
    Sampling sampling;
} Request;

void prompts_init(Prompts *prompts);
/* A random seed that begins the cycle where this user's last run left it, or anywhere if that is unknown. */
int64_t prompts_fresh_seed(const Prompts *prompts);
/* Notes in the cache where a run left the cycle. It is no error if that cannot be written. */
void prompts_remember(const Prompts *prompts, int64_t seed, size_t requests);
Request prompts_request(const Prompts *prompts, const Case *spec, int64_t seed, size_t number);
/* The word that is `shift` places after its own in the cycle. A text opens with two such words, joined by
 * '-'. */
const char *request_opener(const Request *request, size_t shift);
/* The run's first request, had it had the same lengths. The caller releases it. */
Request request_first_like(const Request *request);
void request_release(Request *request);
void prompts_release(Prompts *prompts);
