/* Finds the candidates whose settings break the output. There is no base to compare with, so each candidate's
 * replies are set against every other's replies to the same requests. A setting that cuts work short is often
 * the fastest, which is why this comes before anything is dropped. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/tune/tuner.h"
#include "results/stats/basic/sign_test.h"
#include "results/stats/compare/defects.h"

/* The chance that any sound candidate is called broken. */
#define ALPHA 0.01
/* A suspect serves this many more requests at a time, and at most this often. */
enum { CHECK_REQUESTS = 10, MOST_CHECKS = 4 };
/* Tokenizers differ, so a prompt counts as cut only below this fraction of what another candidate read. */
#define CUT_PROMPT_FRACTION 0.75

/* One candidate's replies in one case, against those of one peer. */
typedef struct {
    Candidate *peer;
    const Case *spec;
    size_t pairs, worse, better;
    const char *fault; /* how the latest of the worse replies was worse */
} ReplyTally;

/* How `own` is worse than `other`, as a clause about replies; or NULL. */
static const char *fault_of(const Sample *own, const Sample *other, const Case *spec) {
    static const char *const DEFECTS[DEFECT_COUNT] = {[DEFECT_EMPTY] = "are empty",
                                                      [DEFECT_INVALID] = "are not valid text",
                                                      [DEFECT_REPEATED] = "repeat one token",
                                                      [DEFECT_SHORT] = "stop early"};
    if (!own->arrival_count || !other->arrival_count)
        return other->arrival_count ? "are failures" : NULL;
    if ((own->flags | other->flags) & SAMPLE_OWN_TIMES)
        return NULL;
    if (spec->has_prompt && own->prompt_tokens &&
        (double)own->prompt_tokens <
            CUT_PROMPT_FRACTION * (double)MIN(other->prompt_tokens, spec->prompt_tokens))
        return "come from a prompt that was cut short";
    return DEFECTS[defect_of(own, other)];
}

static const Sample *counted_sample(const Result *result, size_t prompt) {
    for (size_t i = 0; i < result->sample_count; i++)
        if (!result->samples[i].warmup && result->samples[i].prompt == prompt)
            return &result->samples[i];
    return NULL;
}

static ReplyTally tally_replies(const Candidate *candidate, Candidate *peer, size_t case_index) {
    const Result *result = candidate->measurements[case_index].results;
    ReplyTally tally = {.peer = peer, .spec = &candidate->measurements[case_index].spec};
    for (const Sample *own = result->samples; own < result->samples + result->sample_count; own++) {
        const Sample *other =
            own->warmup ? NULL : counted_sample(peer->measurements[case_index].results, own->prompt);
        for (size_t i = 0; other && sample_request(own, i) && sample_request(other, i); i++) {
            const char *fault = fault_of(sample_request(own, i), sample_request(other, i), tally.spec);
            tally.pairs++;
            if (fault) {
                tally.worse++;
                tally.fault = fault;
            } else if (fault_of(sample_request(other, i), sample_request(own, i), tally.spec)) {
                tally.better++;
            }
        }
    }
    return tally;
}

static double excess_of(const ReplyTally *tally) {
    return (double)tally->worse - (double)tally->better;
}

/* The peer and the case against which the candidate's replies look worst. Of equal peers it is the quickest,
 * since that one may have to serve more requests. There is no peer if they look no worse than any. */
static ReplyTally worst_tally(const Tuner *tuner, const Candidate *candidate) {
    ReplyTally worst = {0};
    if (candidate->skipped)
        return worst;
    for (Candidate *peer = tuner->candidates; peer < tuner->candidates + tuner->race.count; peer++)
        for (size_t i = 0; peer != candidate && !peer->skipped && i < tuner->tuning->case_count; i++) {
            ReplyTally tally = tally_replies(candidate, peer, i);
            bool is_quicker = worst.peer && peer->log_cost < worst.peer->log_cost;
            if (excess_of(&tally) > excess_of(&worst) ||
                (excess_of(&tally) == excess_of(&worst) && is_quicker))
                worst = tally;
        }
    return worst;
}

static const TargetInfo *info_of(const Tuner *tuner, const Candidate *candidate) {
    return &tuner->measuring->run->targets[candidate->side->target_index];
}

static bool is_proven(const Tuner *tuner, const Candidate *candidate, const ReplyTally *tally) {
    size_t count = tuner->race.count, tests = count * (count - 1) * tuner->tuning->case_count;
    /* Different models each give some poor replies of their own, so between those most must be worse. */
    bool one_model = text_equal(info_of(tuner, candidate)->model, info_of(tuner, tally->peer)->model);
    return sign_test_evidence(tally->worse, tally->better) >= (double)tests / ALPHA &&
           (one_model || excess_of(tally) > (double)tally->pairs / 2);
}

static bool is_suspect(const ReplyTally *tally) {
    return excess_of(tally) >= fmin(2, (double)tally->pairs) && excess_of(tally) > (double)tally->pairs / 4;
}

static void add_member(Candidate **members, size_t *count, Candidate *candidate) {
    for (size_t i = 0; i < *count; i++)
        if (members[i] == candidate)
            return;
    members[(*count)++] = candidate;
}

static void skip_if_broken(const Tuner *tuner, Candidate *candidate) {
    ReplyTally tally = worst_tally(tuner, candidate);
    if (!tally.peer || !is_proven(tuner, candidate, &tally))
        return;
    candidate->is_broken = true;
    candidate->skipped =
        xprintf("%s: %zu of its %zu replies in %s %s, unlike those of %s", info_of(tuner, candidate)->label,
                tally.worse, tally.pairs, tally.spec->name, tally.fault, info_of(tuner, tally.peer)->label);
}

/* Puts the suspects and their peers in `members`, returns their number, and sets the turns that they need. */
static size_t find_suspects(const Tuner *tuner, Candidate **members, size_t *turns) {
    size_t count = 0;
    for (Candidate *own = tuner->candidates; own < tuner->candidates + tuner->race.count; own++) {
        ReplyTally tally = worst_tally(tuner, own);
        if (!tally.peer || !is_suspect(&tally) || own->output_checks == MOST_CHECKS)
            continue;
        own->output_checks++;
        add_member(members, &count, own);
        add_member(members, &count, tally.peer);
        *turns = MAX(*turns, divide_up(CHECK_REQUESTS, case_requests(tally.spec)));
    }
    return count;
}

bool broken_output_skip(Tuner *tuner, Error *err) {
    Candidate **members = xcalloc(tuner->race.count, sizeof(Candidate *));
    bool ok = true;
    for (size_t count = 1; ok && count;) {
        for (size_t i = 0; i < tuner->race.count; i++)
            skip_if_broken(tuner, &tuner->candidates[i]);
        size_t turns = 0;
        count = find_suspects(tuner, members, &turns);
        ok = !count || round_measure(tuner, members, count, &turns, err);
    }
    free(members);
    return ok;
}
