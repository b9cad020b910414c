/* Turns the state of a race into its record. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/tune/tuner.h"

static RankedTarget ranked_of(const Tuner *tuner, size_t index) {
    const Candidate *candidate = &tuner->candidates[index];
    const Entrant *entrant = &tuner->race.entrants[index];
    RankedTarget ranked = {index, .slowdown = {NAN, NAN, NAN}, .rounds = entrant->rounds};
    if (candidate->skipped) {
        ranked.standing = candidate->is_broken ? STANDING_BROKEN : STANDING_FAILED;
        ranked.reason = xstrdup(candidate->skipped);
        return ranked;
    }
    if (entrant->state == ENTRANT_DROPPED)
        ranked.standing = STANDING_SLOWER;
    else
        ranked.standing = index == race_leader(&tuner->race) ? STANDING_BEST : STANDING_TIE;
    Interval gap = race_gap(&tuner->race, index);
    ranked.slowdown = (Slowdown){100 * expm1(gap.estimate), 100 * expm1(gap.low), 100 * expm1(gap.high)};
    return ranked;
}

static int by_rank(const void *a, const void *b) {
    const RankedTarget *first = a, *second = b;
    if (first->standing != second->standing)
        return first->standing < second->standing ? -1 : 1;
    if (islessgreater(first->slowdown.pct, second->slowdown.pct))
        return first->slowdown.pct < second->slowdown.pct ? -1 : 1;
    return first->target_index < second->target_index ? -1 : 1;
}

void ranking_fill(const Tuner *tuner) {
    const Race *race = &tuner->race;
    Tuning *tuning = tuner->tuning;
    tuning->rounds = race->rounds;
    tuning->full_s = tuning->elapsed_s;
    for (size_t i = 0; i < race->count; i++) {
        const Candidate *candidate = &tuner->candidates[i];
        const Entrant *entrant = &race->entrants[i];
        tuning->starts += candidate->side->starts;
        for (size_t round = entrant->rounds; entrant->state == ENTRANT_DROPPED && round < race->rounds;
             round++)
            tuning->full_s += candidate_seconds(candidate, 1, tuner->round_turns[round]);
        for (size_t j = 0; j < tuning->case_count; j++)
            candidate->measurements[j].elapsed_s =
                (candidate->restarts_s + candidate->turns_s) / (double)tuning->case_count;
    }
    if (!race->rounds && race_contenders(race))
        return;
    tuning->ranking = xcalloc(race->count, sizeof *tuning->ranking);
    tuning->ranked_count = race->count;
    for (size_t i = 0; i < race->count; i++)
        tuning->ranking[i] = ranked_of(tuner, i);
    qsort(tuning->ranking, race->count, sizeof *tuning->ranking, by_rank);
}
