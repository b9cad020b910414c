#include "harness/http/prompt_length.h"

#include <math.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "suites/workload/fixed_lengths.h"

/* This holds for our prose in common vocabularies. It is used for a server that cannot count tokens. */
#define BYTES_PER_TOKEN 4.8
/* The first guess is short, since a prompt past the context is an error. */
enum { FIRST_CUT = 200, MOST_GUESSES = 16 };
/* A shorter prompt is read too quickly for its time to show a cache. */
enum { TIMED_FROM_TOKENS = 32, TIMINGS = 2 };
/* Without a tokenizer route, a shared context is measured on this many tokens, since reading all of it is
 * slow. */
enum { MEASURED_TOKENS = 256 };
/* How far apart two neighbouring ranks are in the cycle of opening words. */
enum { RANK_SHIFT = 97 };

/* A place to cut the text, and the tokens that the server counts up to there. A cut of 0 leaves the first
 * word alone, 1 adds the hyphen, 2 adds the second word, and each step after that adds one byte. */
typedef struct {
    size_t cut, tokens;
} LengthProbe;

/* What has been learnt about one pair of lengths. */
typedef struct CutText {
    size_t context_tokens, prompt_tokens; /* the lengths that are wanted */
    bool shares_context;        /* all requests have one context, and each has a new prompt after it */
    char *tail;                 /* the text after the two opening words */
    LengthProbe context, whole; /* where the context ends, and where the prompt does */
    size_t preamble, cached_opening;
    bool tokenizes, reports_cache;
    size_t untokenized; /* the tokens that the server adds to its tokenizer's count */
    int64_t uncached_ns;
    Rng trial_words;
} CutText;

typedef struct {
    CutText *known;
    const Endpoint *endpoint;
    const Request *request;
    double timeout_s;
    /* The request's own opening words, which may be sent only to a tokenizer. They are NULL while trial
     * prompts are sent to the model. */
    const char *first, *second;
} Sizing;

/* The words of trial prompts are drawn at random, so that no earlier run has left them in the server's cache.
 * But a word may be several tokens, which moves the cut. So all the targets of one rank draw the same words,
 * or the two sides of a comparison could get prompts of different lengths. */
static Rng trial_words(const Request *request, size_t rank) {
    static uint64_t salt;
    salt = salt ? salt : entropy_bits();
    Rng of_run = rng_stream(salt ^ (uint64_t)request->run_seed, rank);
    return rng_stream(rng_next(&of_run), (uint64_t)request->context_tokens << 32 | request->prompt_tokens);
}

/* The text up to `cut`. A trial prompt's opening words come from the far side of the cycle. */
static char *compose(const Sizing *sizing, size_t cut) {
    const Prompts *prompts = sizing->request->prompts;
    const char *first = sizing->first, *second = sizing->second;
    if (!first) {
        size_t third = prompts->openers.count / 3;
        Rng *rng = &sizing->known->trial_words;
        first =
            prompts_opening_word(prompts, request_opener(sizing->request) + third + rng_below(rng, third));
        second = prompts_opening_word(prompts, rng_next(rng));
    }
    return xprintf("%s%s%.*s%.*s", first, cut ? "-" : "", cut > 1 ? (int)strcspn(second, " ") : 0, second,
                   cut > 2 ? (int)(cut - 2) : 0, sizing->known->tail);
}

static bool count_by_usage(const Sizing *sizing, const char *text, size_t *tokens, Error *err) {
    Reply reply;
    long status = 0;
    bool ok = endpoint_probe(sizing->endpoint, text, sizing->timeout_s, &reply, &status, err);
    *tokens = reply.prompt_tokens;
    sizing->known->reports_cache |= reply.reports_cache;
    reply_release(&reply);
    return ok;
}

/* Sets the probe's tokens, to 0 if the server gives no count. */
static bool count(const Sizing *sizing, LengthProbe *probe, Error *err) {
    char *text = compose(sizing, probe->cut);
    size_t tokens = sizing->known->tokenizes ? endpoint_count_tokens(sizing->endpoint, text) : 0;
    probe->tokens = tokens ? tokens + sizing->known->untokenized : 0;
    bool ok = tokens || sizing->first || count_by_usage(sizing, text, &probe->tokens, err);
    free(text);
    return ok;
}

static bool learn_counting(const Sizing *sizing, Error *err) {
    CutText *known = sizing->known;
    char *text = compose(sizing, 0);
    size_t used = 0, tokenized = endpoint_count_tokens(sizing->endpoint, text);
    bool ok = count_by_usage(sizing, text, &used, err);
    known->tokenizes = tokenized > 0;
    known->untokenized = used > tokenized ? used - tokenized : 0;
    known->preamble = MAX(used, tokenized);
    free(text);
    return ok;
}

/* Moves a cut forward until the text ends neither in a space nor within a character, as users' texts do. */
static size_t tidy(const char *tail, size_t cut) {
    while (cut > 2 && tail[cut - 2] && (strchr(" \n", tail[cut - 3]) || (tail[cut - 2] & 0xC0) == 0x80))
        cut++;
    return cut;
}

static size_t distance(size_t a, size_t b) {
    return MAX(a, b) - MIN(a, b);
}

/* The next cut to try, by the secant method. `low` and `high` are the nearest cuts that were too short and
 * too long; `high` has no tokens until one was too long. */
static size_t next_cut(const CutText *known, size_t wanted, LengthProbe low, LengthProbe high) {
    LengthProbe from = high.tokens ? low : (LengthProbe){0, known->preamble}, to = high.tokens ? high : low;
    double step = (double)(wanted - low.tokens);
    step = to.tokens > from.tokens ? step * (double)(to.cut - from.cut) / (double)(to.tokens - from.tokens)
                                   : fmin(2 * step, FIRST_CUT);
    size_t cut = tidy(known->tail, MIN(low.cut + (size_t)fmax(round(step), 1), high.cut - 1));
    return cut < high.cut ? cut : tidy(known->tail, low.cut + 1);
}

/* Looks for the cut that gives `wanted` tokens, and leaves the closest in `*best`. The cut that is already
 * there is tried first, unless it is 0. `*best` gets no tokens if the server does not count them. */
static bool search(const Sizing *sizing, size_t wanted, LengthProbe *best, Error *err) {
    const CutText *known = sizing->known;
    LengthProbe probe = *best, low = {0, known->preamble}, high = {strlen(known->tail) + 3, 0};
    size_t tolerated = known->tokenizes ? 0 : wanted / 200;
    *best = low;
    for (int guess = 0;
         guess < MOST_GUESSES && low.tokens < wanted && distance(best->tokens, wanted) > tolerated; guess++) {
        probe.cut = !guess && probe.cut ? probe.cut : next_cut(known, wanted, low, high);
        if (probe.cut >= high.cut)
            break;
        if (!count(sizing, &probe, err))
            return false;
        if (!probe.tokens || (probe.cut > 8 && probe.tokens == known->preamble && !known->tokenizes)) {
            *best = (LengthProbe){0};
            break;
        }
        *best = distance(probe.tokens, wanted) < distance(best->tokens, wanted) ? probe : *best;
        if (probe.tokens < wanted)
            low = probe;
        else
            high = probe;
    }
    return true;
}

static bool find_cut(const Sizing *sizing, size_t wanted, LengthProbe *probe, Error *err) {
    const char *tail = sizing->known->tail;
    if (sizing->known->preamble && !search(sizing, wanted, probe, err))
        return false;
    if (probe->tokens)
        return true;
    /* The opening words and their hyphen are about three tokens, and the rest is estimated from its bytes. */
    size_t estimate = wanted <= 3 ? wanted - 1 : 2 + (size_t)(BYTES_PER_TOKEN * (double)(wanted - 3));
    probe->cut = tidy(tail, MIN(estimate, 2 + strlen(tail)));
    return true;
}

/* Times new prompts, so that a much quicker one can later be recognised as a cache hit. */
static bool time_uncached(const Sizing *sizing, Error *err) {
    CutText *known = sizing->known;
    bool ok = true;
    for (int i = 0; ok && i < TIMINGS; i++) {
        char *text = compose(sizing, known->whole.cut);
        size_t tokens = 0;
        int64_t began_ns = clock_now_ns();
        ok = count_by_usage(sizing, text, &tokens, err);
        int64_t elapsed_ns = clock_now_ns() - began_ns;
        known->uncached_ns = i ? MIN(known->uncached_ns, elapsed_ns) : elapsed_ns;
        free(text);
    }
    return ok;
}

/* Counts the chat template's tokens before the user's text. Those after it end one turn and begin the next,
 * so two more turns have twice as many, besides their words. If the server refuses such a chat, the whole
 * template is taken for the opening, which errs towards a lower speed. */
static size_t count_opening(const Sizing *sizing) {
    char word[] = "a";
    const Message chat[] = {{.role = "user", .content = word},
                            {.role = "assistant", .content = word},
                            {.role = "user", .content = word}};
    size_t one = endpoint_count_chat(sizing->endpoint, chat, 1, sizing->timeout_s);
    size_t three = endpoint_count_chat(sizing->endpoint, chat, COUNT_OF(chat), sizing->timeout_s);
    size_t word_and_closing = three >= one + 2 ? (three - one) / 2 : 1;
    return one - MIN(word_and_closing, one);
}

static const char *opening_of(const Request *request) {
    return request->context ? request->context : request->messages->content;
}

/* The text after the opening words, from the run's first request with these lengths. Every target of the run
 * thus cuts the same text. The caller frees it. */
static char *shared_tail(const Request *request) {
    Case lengths = {.workload = &FIXED_LENGTHS_WORKLOAD,
                    .prompt_tokens = request->prompt_tokens,
                    .depth = request->context_tokens};
    Request first = case_request(&lengths, request->prompts, request->run_seed, 0);
    char *tail =
        xprintf("%s\n%s", strchr(opening_of(&first), ' '), first.context ? first.messages->content : "");
    request_release(&first);
    return tail;
}

static bool find_shared_context(const Sizing *sizing, Error *err) {
    CutText *known = sizing->known;
    size_t measured = known->tokenizes ? known->context_tokens : MIN(known->context_tokens, MEASURED_TOKENS);
    if (!find_cut(sizing, measured, &known->context, err))
        return false;
    size_t cut = known->context.cut * known->context_tokens / measured;
    known->context.cut = tidy(known->tail, MIN(cut, 2 + strlen(known->tail)));
    return true;
}

/* The prompt is cut at the context's number of bytes for each token, so its length is only close. */
static SizedPrompt size_after_shared_context(Sizing *sizing, size_t rank) {
    const Request *request = sizing->request;
    const CutText *known = sizing->known;
    sizing->first = prompts_opening_word(request->prompts, (size_t)request->run_seed + rank * RANK_SHIFT);
    sizing->second = strchr(request->context, '-') + 1;
    const char *prompt = request->messages->content;
    size_t bytes = known->prompt_tokens * known->context.cut / known->context_tokens;
    size_t cut = tidy(prompt, 2 + MIN(bytes, strlen(prompt)));
    char *context = compose(sizing, known->context.cut);
    return (SizedPrompt){.text = xprintf("%s\n%.*s", context, (int)(cut - 2), prompt), .context = context};
}

static bool learn_cuts(const Sizing *sizing, size_t rank, Error *err) {
    const Request *request = sizing->request;
    CutText *known = sizing->known;
    *known = (CutText){request->context_tokens, request->prompt_tokens, request->expects_cache,
                       .tail = shared_tail(request), .trial_words = trial_words(request, rank)};
    if (!learn_counting(sizing, err))
        return false;
    if (known->shares_context)
        return find_shared_context(sizing, err);
    if (request->context && !find_cut(sizing, known->context_tokens, &known->context, err))
        return false;
    if (!find_cut(sizing, known->context_tokens + known->prompt_tokens, &known->whole, err))
        return false;
    const Endpoint *endpoint = sizing->endpoint;
    if (endpoint->dialect->caches_silently && endpoint->api == API_CHAT && !known->reports_cache)
        known->cached_opening = count_opening(sizing);
    bool needs_timing = !known->reports_cache && !request->context &&
                        known->prompt_tokens >= TIMED_FROM_TOKENS + known->preamble;
    return !needs_timing || time_uncached(sizing, err);
}

bool prompt_sizer_apply(PromptSizer *sizer, const Endpoint *endpoint, const Request *request, size_t rank,
                        double timeout_s, SizedPrompt *sized, Error *err) {
    Sizing sizing = {.endpoint = endpoint, .request = request, .timeout_s = timeout_s};
    for (size_t i = 0; i < sizer->count; i++)
        if (sizer->items[i].context_tokens == request->context_tokens &&
            sizer->items[i].prompt_tokens == request->prompt_tokens &&
            sizer->items[i].shares_context == request->expects_cache)
            sizing.known = &sizer->items[i];
    if (!sizing.known) {
        sizing.known = PUSH(sizer->items, sizer->count);
        if (!learn_cuts(&sizing, rank, err)) {
            free(sizer->items[--sizer->count].tail);
            return false;
        }
    }
    const CutText *known = sizing.known;
    if (known->shares_context) {
        *sized = size_after_shared_context(&sizing, rank);
        return true;
    }
    sizing.first = prompts_opening_word(request->prompts, request_opener(request) + rank * RANK_SHIFT);
    sizing.second = strchr(opening_of(request), '-') + 1;
    LengthProbe whole = known->whole;
    if (known->tokenizes && !search(&sizing, known->context_tokens + known->prompt_tokens, &whole, err))
        return false;
    whole = whole.tokens ? whole : known->whole;
    *sized = (SizedPrompt){compose(&sizing, whole.cut),
                           request->context ? compose(&sizing, MIN(known->context.cut, whole.cut)) : NULL,
                           whole.tokens,
                           known->preamble,
                           known->uncached_ns,
                           known->cached_opening};
    return true;
}

void prompt_sizer_release(PromptSizer *sizer) {
    for (size_t i = 0; i < sizer->count; i++)
        free(sizer->items[i].tail);
    free(sizer->items);
}
