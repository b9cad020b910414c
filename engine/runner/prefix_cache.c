/* Chooses a request's sequence, and the prefix that it starts with. */
#include "engine/runner/prefix_cache.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* A prompt's last tokens may merge with the text that continues it, so this many of them may differ. */
enum { UNSTABLE_TOKENS = 2 };

typedef struct {
    size_t sequence, length;
} PrefixMatch;

/* A connection can be renewed only between requests, since a running request needs its KV cache. */
static bool reconnect_if_idle(Engine *engine, Error *err) {
    for (size_t i = 0; i < engine->sequence_count; i++)
        if (engine->sequences[i].claimed)
            return true;
    bool kv_lost = false, ok = backend_reconnect(&engine->backend, &kv_lost, err);
    for (size_t i = 0; kv_lost && i < engine->sequence_count; i++) {
        engine->sequences[i].position = 0;
        engine->sequences[i].last_used = 0;
    }
    return ok;
}

static size_t common_length(const SequenceState *sequence, const Tokens *prompt) {
    size_t length = 0, most = MIN(sequence->position, prompt->count);
    while (length < most && sequence->history[length] == prompt->ids[length])
        length++;
    return length;
}

typedef struct {
    PrefixMatch longest;   /* of those that can be reused */
    PrefixMatch continued; /* the longest with a free sequence whose prompt this one continues */
    size_t most_common;    /* tokens with any sequence, even one whose window has slid past them */
} Matches;

static size_t reusable_length(const Engine *engine, size_t sequence, size_t common,
                              const PrefixLookup *lookup) {
    return backend_resumable_prefix(&engine->backend, sequence,
                                    lookup->needs_logits ? MIN(common, lookup->prompt.count - 1) : common);
}

static Matches find_matches(const Engine *engine, const PrefixLookup *lookup) {
    Matches found = {0};
    for (size_t i = 0; i < engine->sequence_count; i++) {
        const SequenceState *sequence = &engine->sequences[i];
        size_t common = common_length(sequence, &lookup->prompt),
               reusable = reusable_length(engine, i, common, lookup);
        found.most_common = MAX(found.most_common, common);
        if (reusable > found.longest.length)
            found.longest = (PrefixMatch){i, reusable};
        bool continues = common + UNSTABLE_TOKENS >= sequence->prompt_length;
        if (continues && !sequence->claimed && common > found.continued.length)
            found.continued = (PrefixMatch){i, common};
    }
    return found;
}

/* A tie goes to the lowest number, because a sequence that was never used takes no memory. */
static size_t least_recently_used(const Engine *engine) {
    const SequenceState *sequences = engine->sequences;
    size_t oldest = 0;
    for (size_t i = 1; i < engine->sequence_count; i++)
        if (!sequences[i].claimed &&
            (sequences[oldest].claimed || sequences[i].last_used < sequences[oldest].last_used))
            oldest = i;
    return oldest;
}

static bool copy_prefix(Engine *engine, PrefixMatch from, size_t to, Error *err) {
    SequenceState *target = &engine->sequences[to];
    target->position = 0;
    memcpy(target->history, engine->sequences[from.sequence].history, from.length * sizeof *target->history);
    PrefixCopy copy = {(uint32_t)from.sequence, (uint32_t)to, (uint32_t)from.length};
    return backend_copy_prefix(&engine->backend, copy, err);
}

bool prefix_cache_claim(Engine *engine, const PrefixLookup *lookup, size_t *sequence, Error *err) {
    if (!reconnect_if_idle(engine, err))
        return false;
    bool uses_cache = lookup->uses_cache && text_equal(engine->cache, "on");
    Matches found = uses_cache ? find_matches(engine, lookup) : (Matches){0};
    *sequence = found.continued.length ? found.continued.sequence : least_recently_used(engine);
    SequenceState *chosen = &engine->sequences[*sequence];
    bool holds_prefix = !found.longest.length ||
                        reusable_length(engine, *sequence, common_length(chosen, &lookup->prompt), lookup) ==
                            found.longest.length;
    if (!holds_prefix && !copy_prefix(engine, found.longest, *sequence, err))
        return false;
    chosen->position = found.longest.length;
    /* Where two prompts have parted, a third is likely to. */
    engine->checkpoints[*sequence] = found.most_common;
    chosen->prompt_length = lookup->prompt.count;
    chosen->last_used = uses_cache ? ++engine->uses : 0;
    chosen->claimed = true;
    return true;
}

void prefix_cache_unclaim(Engine *engine, size_t sequence) {
    SequenceState *state = &engine->sequences[sequence];
    state->claimed = false;
    if (state->last_used)
        state->last_used = ++engine->uses;
}
