/* Linked into the test build of the engine together with planted.c, to plant regressions other than a uniform
 * slowdown. The variable PLANT_FAULT names one of FAULTS. The faults that act on a request's tokens need the
 * `worker` command. "cache-lost", "deep-decode", "serial" and "schema" also work in `serve`. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/runner/generation.h"
#include "engine/runner/prefix_cache.h"

enum { DEEP_TOKENS = 1500 };

typedef enum {
    NONE,
    FREEZE,
    PAUSE,
    AGEING,
    LEAK,
    MEMORY,
    LOAD,
    FIRST_REQUEST,
    BANGS,
    SILENCE,
    ONE_TOKEN,
    RECOUNT,
    LOGITS,
    CACHE_LOST,
    DEEP_DECODE,
    SERIAL,
    SCHEMA
} Fault;

static const char *const FAULTS[] = {
    [NONE] = "",
    [FREEZE] = "freeze",               /* 3 s before the first token, in 2% of requests */
    [PAUSE] = "pause",                 /* 500 ms in the middle of 3% of streams */
    [AGEING] = "ageing",               /* from the 100th request on, 30% or 0.3 ms more a token */
    [LEAK] = "leak",                   /* 300 KB a request */
    [MEMORY] = "memory",               /* 400 MB more */
    [LOAD] = "load",                   /* ready 4 s later */
    [FIRST_REQUEST] = "first-request", /* the first request takes 2 s longer */
    [BANGS] = "bangs",                 /* every token is "!" */
    [SILENCE] = "silence",             /* no token has any text */
    [ONE_TOKEN] = "one-token",
    [RECOUNT] = "recount",         /* each token is followed by an empty one that takes as long */
    [LOGITS] = "logits",           /* the logits are halved, which does not change greedy text */
    [CACHE_LOST] = "cache-lost",   /* no prefix is reused, although the settings say that the cache is on */
    [DEEP_DECODE] = "deep-decode", /* generation takes three times as long past DEEP_TOKENS of context */
    [SERIAL] = "serial",           /* the server answers one request at a time */
    [SCHEMA] = "schema",           /* a token under a schema takes three times as long */
};

static Fault fault;
static Rng rng;
static size_t requests;
static bool owes_a_token;
static double step_s, batch_s;
static void *volatile held; /* leaked blocks, linked through their first words */

static void sleep_for(double seconds) {
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void work_for(double seconds) {
    for (double until_s = thread_seconds() + seconds; thread_seconds() < until_s;)
        continue;
}

static void hold(size_t bytes) {
    void **block = memset(xcalloc(1, bytes), 1, bytes);
    *block = held;
    held = block;
}

__attribute__((constructor)) static void read_fault(void) {
    const char *name = text_env("PLANT_FAULT");
    while (name && !text_equal(name, FAULTS[fault]))
        if (++fault == COUNT_OF(FAULTS)) {
            fprintf(stderr, "unknown PLANT_FAULT '%s'\n", name);
            exit(2);
        }
    rng.state = entropy_bits();
    if (fault == MEMORY)
        hold(400000000);
    if (fault == LOAD)
        sleep_for(4);
}

static void begin_request(Generation *generation) {
    requests++;
    generation->max_tokens *= fault == RECOUNT ? 2 : 1;
    if (fault == FREEZE && rng_unit(&rng) < 0.02)
        sleep_for(3);
    if (fault == FIRST_REQUEST && requests == 1)
        sleep_for(2);
}

/* Only in a batch that reads no prompt does every token want logits. */
static bool decodes_deep(const BatchItem *items, size_t count) {
    bool deep = false;
    for (const BatchItem *item = items; item < items + count; item++) {
        if (!item->wants_logits)
            return false;
        deep |= item->position >= DEEP_TOKENS;
    }
    return deep;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
bool __real_generation_next(Generation *generation, Error *err);
bool __real_generation_continues(const Generation *generation);
void __real_generation_describe(const Generation *generation, cJSON *object);
void __real_generation_pick(Generation *generation, float *logits);
bool __real_engine_run(Engine *engine, size_t count, float *logits, Error *err);
bool __real_generations_step(Generation *const *generations, size_t count, Error *err);
bool __real_prefix_cache_claim(Engine *engine, const PrefixLookup *lookup, size_t *sequence, Error *err);

bool __wrap_generation_next(Generation *generation, Error *err) {
    if (owes_a_token) {
        owes_a_token = false;
        work_for(step_s);
        buf_clear(&generation->text);
        generation->tokens++;
        return true;
    }
    if (!generation->tokens)
        begin_request(generation);
    else if (fault == PAUSE && generation->tokens == generation->max_tokens / 2 && rng_unit(&rng) < 0.03)
        sleep_for(0.5);
    double began_s = thread_seconds();
    bool ok = __real_generation_next(generation, err);
    double took_s = thread_seconds() - began_s;
    step_s = generation->tokens > 1 ? took_s : step_s;
    if (fault == AGEING && requests >= 100)
        work_for(fmax(0.3 * took_s, 0.0003));
    if (fault == BANGS || fault == SILENCE)
        buf_clear(&generation->text);
    if (fault == BANGS)
        buf_puts(&generation->text, "!");
    owes_a_token = fault == RECOUNT && __real_generation_continues(generation);
    return ok;
}

bool __wrap_generation_continues(const Generation *generation) {
    return __real_generation_continues(generation) && !(fault == ONE_TOKEN && generation->tokens);
}

void __wrap_generation_describe(const Generation *generation, cJSON *object) {
    /* Leak after the last token, so that the leak shows in memory use and not in the timings. */
    if (fault == LEAK)
        hold(300000);
    __real_generation_describe(generation, object);
}

void __wrap_generation_pick(Generation *generation, float *logits) {
    if (fault == SCHEMA && generation->request->grammar && generation->tokens)
        work_for(2 * batch_s);
    __real_generation_pick(generation, logits);
}

bool __wrap_engine_run(Engine *engine, size_t count, float *logits, Error *err) {
    double began_s = thread_seconds();
    bool ok = __real_engine_run(engine, count, logits, err);
    batch_s = thread_seconds() - began_s;
    if (fault == DEEP_DECODE && decodes_deep(engine->items, count))
        work_for(2 * batch_s);
    for (size_t i = 0; fault == LOGITS && logits && i < engine->file.shape.n_vocab; i++)
        logits[i] /= 2;
    return ok;
}

bool __wrap_generations_step(Generation *const *generations, size_t count, Error *err) {
    return __real_generations_step(generations, fault == SERIAL ? 1 : count, err);
}

bool __wrap_prefix_cache_claim(Engine *engine, const PrefixLookup *lookup, size_t *sequence, Error *err) {
    PrefixLookup planted = *lookup;
    planted.uses_cache &= fault != CACHE_LOST;
    return __real_prefix_cache_claim(engine, &planted, sequence, err);
}
/* NOLINTEND(bugprone-reserved-identifier) */
