#include "harness/http/prompt_length.h"

#include <math.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* Of the prompts' prose in common vocabularies, for a server that cannot count. */
#define BYTES_PER_TOKEN 4.8
/* The first guess is short, since a prompt past the context is an error. */
enum { FIRST_CUT = 200, MOST_GUESSES = 16 };
/* A shorter prompt is read too quickly for its time to show a cache. */
enum { TIMED_FROM_TOKENS = 32, TIMINGS = 2 };
/* Places in the cycle of opening words, between two ranks. */
enum { RANK_SHIFT = 97 };

/* A cut of 0 is the first word alone, 1 adds the hyphen, 2 the second word, and each one more a byte. */
typedef struct {
    size_t cut, tokens;
} LengthProbe;

typedef struct CutText {
    size_t context_tokens, prompt_tokens; /* as asked */
    char *tail;                           /* what follows the opening words */
    LengthProbe context, whole;
    size_t preamble;
    bool tokenizes, reports_cache;
    size_t untokenized; /* what the server adds to its tokenizer's count */
    int64_t uncached_ns;
} CutText;

typedef struct {
    CutText *fit;
    const Endpoint *endpoint;
    const Request *request;
    double timeout_s;
    const char *first,
        *second; /* the request's own words, which only a tokenizer may see; NULL for a decoy's */
} Fitting;

/* A decoy's words come from the far side of the cycle, and are drawn afresh so that no earlier run had them.
 */
static char *compose(const Fitting *fitting, size_t cut) {
    size_t cycle = fitting->request->prompts->openers.count;
    const char *first = fitting->first
                            ? fitting->first
                            : request_opener(fitting->request, cycle / 3 + rng_entropy() % (cycle / 3));
    const char *second =
        fitting->second ? fitting->second : request_opener(fitting->request, rng_entropy() % cycle);
    return xprintf("%s%s%.*s%.*s", first, cut ? "-" : "", cut > 1 ? (int)strcspn(second, " ") : 0, second,
                   cut > 2 ? (int)(cut - 2) : 0, fitting->fit->tail);
}

static bool count_by_usage(const Fitting *fitting, const char *text, size_t *tokens, Error *err) {
    Reply reply;
    long status = 0;
    bool ok = endpoint_probe(fitting->endpoint, text, fitting->timeout_s, &reply, &status, err);
    *tokens = reply.prompt_tokens;
    fitting->fit->reports_cache |= reply.reports_cache;
    reply_release(&reply);
    return ok;
}

/* The count is 0 if the server gives none. */
static bool count(const Fitting *fitting, LengthProbe *point, Error *err) {
    char *text = compose(fitting, point->cut);
    size_t tokens = fitting->fit->tokenizes ? endpoint_count_tokens(fitting->endpoint, text) : 0;
    point->tokens = tokens ? tokens + fitting->fit->untokenized : 0;
    bool ok = tokens || fitting->first || count_by_usage(fitting, text, &point->tokens, err);
    free(text);
    return ok;
}

static bool learn_counting(const Fitting *fitting, Error *err) {
    CutText *fit = fitting->fit;
    char *text = compose(fitting, 0);
    size_t used = 0, tokenized = endpoint_count_tokens(fitting->endpoint, text);
    bool ok = count_by_usage(fitting, text, &used, err);
    fit->tokenizes = tokenized > 0;
    fit->untokenized = used > tokenized ? used - tokenized : 0;
    fit->preamble = MAX(used, tokenized);
    free(text);
    return ok;
}

/* A text that ends in a space or within a character is not what users send. */
static size_t tidy(const char *tail, size_t cut) {
    while (cut > 2 && tail[cut - 2] && (strchr(" \n", tail[cut - 3]) || (tail[cut - 2] & 0xC0) == 0x80))
        cut++;
    return cut;
}

static size_t distance(size_t a, size_t b) {
    return MAX(a, b) - MIN(a, b);
}

/* The secant method, kept between the nearest cuts that were too short and too long. */
static size_t next_cut(const CutText *fit, size_t wanted, LengthProbe low, LengthProbe high) {
    LengthProbe from = high.tokens ? low : (LengthProbe){0, fit->preamble}, to = high.tokens ? high : low;
    double step = (double)(wanted - low.tokens);
    step = to.tokens > from.tokens ? step * (double)(to.cut - from.cut) / (double)(to.tokens - from.tokens)
                                   : fmin(2 * step, FIRST_CUT);
    size_t cut = tidy(fit->tail, MIN(low.cut + (size_t)fmax(round(step), 1), high.cut - 1));
    return cut < high.cut ? cut : tidy(fit->tail, low.cut + 1);
}

/* Tries the cut in `*best` first, unless that is 0. Leaves no tokens there if the server does not count. */
static bool search(const Fitting *fitting, size_t wanted, LengthProbe *best, Error *err) {
    const CutText *fit = fitting->fit;
    LengthProbe point = *best, low = {0, fit->preamble}, high = {strlen(fit->tail) + 3, 0};
    size_t tolerated = fit->tokenizes ? 0 : wanted / 200;
    *best = low;
    for (int guess = 0;
         guess < MOST_GUESSES && low.tokens < wanted && distance(best->tokens, wanted) > tolerated; guess++) {
        point.cut = !guess && point.cut ? point.cut : next_cut(fit, wanted, low, high);
        if (point.cut >= high.cut)
            break;
        if (!count(fitting, &point, err))
            return false;
        if (!point.tokens || (point.cut > 8 && point.tokens == fit->preamble && !fit->tokenizes)) {
            *best = (LengthProbe){0};
            break;
        }
        *best = distance(point.tokens, wanted) < distance(best->tokens, wanted) ? point : *best;
        *(point.tokens < wanted ? &low : &high) = point;
    }
    return true;
}

static bool find_cut(const Fitting *fitting, size_t wanted, LengthProbe *point, Error *err) {
    const char *tail = fitting->fit->tail;
    if (fitting->fit->preamble && !search(fitting, wanted, point, err))
        return false;
    if (!point->tokens)
        point->cut =
            tidy(tail, wanted <= 3 ? wanted - 1
                                   : 2 + MIN((size_t)(BYTES_PER_TOKEN * (double)(wanted - 3)), strlen(tail)));
    return true;
}

static bool time_uncached(const Fitting *fitting, Error *err) {
    CutText *fit = fitting->fit;
    bool ok = true;
    for (int i = 0; ok && i < TIMINGS; i++) {
        char *text = compose(fitting, fit->whole.cut);
        size_t tokens = 0;
        int64_t began_ns = clock_now_ns();
        ok = count_by_usage(fitting, text, &tokens, err);
        int64_t elapsed_ns = clock_now_ns() - began_ns;
        fit->uncached_ns = i ? MIN(fit->uncached_ns, elapsed_ns) : elapsed_ns;
        free(text);
    }
    return ok;
}

static const char *opening_of(const Request *request) {
    return request->context ? request->context : request->prompt;
}

static bool make_fit(const Fitting *fitting, Error *err) {
    const Request *request = fitting->request;
    CutText *fit = fitting->fit;
    Request first = request_first_like(request);
    *fit = (CutText){
        request->context_tokens, request->prompt_tokens,
        .tail = xprintf("%s\n%s", strchr(opening_of(&first), ' '), first.context ? first.prompt : "")};
    request_release(&first);
    return learn_counting(fitting, err) &&
           (!request->context || find_cut(fitting, fit->context_tokens, &fit->context, err)) &&
           find_cut(fitting, fit->context_tokens + fit->prompt_tokens, &fit->whole, err) &&
           (fit->reports_cache || request->context ||
            fit->prompt_tokens < TIMED_FROM_TOKENS + fit->preamble || time_uncached(fitting, err));
}

bool prompt_sizer_apply(PromptSizer *fits, const Endpoint *endpoint, const Request *request, size_t rank,
                        double timeout_s, SizedPrompt *fitted, Error *err) {
    Fitting fitting = {.endpoint = endpoint, .request = request, .timeout_s = timeout_s};
    for (size_t i = 0; i < fits->count; i++)
        if (fits->items[i].context_tokens == request->context_tokens &&
            fits->items[i].prompt_tokens == request->prompt_tokens)
            fitting.fit = &fits->items[i];
    if (!fitting.fit) {
        fitting.fit = PUSH(fits->items, fits->count);
        if (!make_fit(&fitting, err)) {
            free(fits->items[--fits->count].tail);
            return false;
        }
    }
    const CutText *fit = fitting.fit;
    fitting.first = request_opener(request, rank * RANK_SHIFT);
    fitting.second = strchr(opening_of(request), '-') + 1;
    LengthProbe whole = fit->whole;
    if (fit->tokenizes && !search(&fitting, fit->context_tokens + fit->prompt_tokens, &whole, err))
        return false;
    whole = whole.tokens ? whole : fit->whole;
    *fitted = (SizedPrompt){compose(&fitting, whole.cut),
                            request->context ? compose(&fitting, MIN(fit->context.cut, whole.cut)) : NULL,
                            whole.tokens, fit->preamble, fit->uncached_ns};
    return true;
}

void prompt_sizer_release(PromptSizer *fits) {
    for (size_t i = 0; i < fits->count; i++)
        free(fits->items[i].tail);
    free(fits->items);
}
