#include "harness/tune/tune.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "harness/tune/tuner.h"

/* Without a budget, a race may use this many starts for each candidate. What the dropped ones leave goes to
 * the others. A small race gets the second number in all, since it gains little from dropping. */
enum { STARTS_EACH = 8, FEWEST_ALLOWED_STARTS = 84 };

static double elapsed_s(const Tuner *tuner, int64_t began_ns) {
    return ns_to_s(running_target_now_ns(tuner->candidates->side) - began_ns);
}

static void exclude_skipped(Tuner *tuner) {
    for (size_t i = 0; i < tuner->race.count; i++)
        if (tuner->candidates[i].skipped && tuner->race.entrants[i].state != ENTRANT_EXCLUDED)
            race_exclude(&tuner->race, i);
}

static bool run_round(Tuner *tuner, Error *err) {
    Race *race = &tuner->race;
    Candidate **members = xcalloc(race->count, sizeof(Candidate *));
    size_t count = 0, turns = 0;
    for (size_t i = 0; i < race->count; i++)
        if (race->entrants[i].state == ENTRANT_CONTENDS)
            members[count++] = &tuner->candidates[i];
    bool ok = round_measure(tuner, members, count, &turns, err);
    for (size_t i = 0; ok && i < count; i++) {
        Entrant *entrant = &race->entrants[members[i] - tuner->candidates];
        if (!members[i]->skipped)
            entrant->log_costs[entrant->rounds++] = members[i]->log_cost;
    }
    if (ok)
        tuner->round_turns[race->rounds++] = turns;
    exclude_skipped(tuner);
    free(members);
    return ok;
}

/* Whether the allowance has room for another round of the present contenders. */
static bool has_room(const Tuner *tuner, double spent_s) {
    const Race *race = &tuner->race;
    size_t starts = race_contenders(race);
    double round_s = 0;
    for (size_t i = 0; i < race->count; i++) {
        const Candidate *candidate = &tuner->candidates[i];
        starts += race->entrants[i].rounds;
        if (race->entrants[i].state == ENTRANT_CONTENDS)
            round_s += candidate_seconds(candidate, 1, tuner->round_turns[race->rounds - 1]);
    }
    if (race->rounds == RACE_MOST_ROUNDS)
        return false;
    return tuner->config->budget_s > 0 ? spent_s + round_s <= tuner->config->budget_s
                                       : starts <= MAX(STARTS_EACH * race->count, FEWEST_ALLOWED_STARTS);
}

static bool analyse(Tuner *tuner, Error *err) {
    Race *race = &tuner->race;
    bool ok = broken_output_skip(tuner, err);
    exclude_skipped(tuner);
    if (!ok || !race_contenders(race))
        return ok;
    race_drop_losers(race);
    tuner->tuning->settled =
        100 * expm1(race_gap(race, race_leader(race)).high) <= tuner->tuning->threshold_pct;
    return true;
}

static bool run_rounds(Tuner *tuner, int64_t began_ns, Error *err) {
    const Race *race = &tuner->race;
    for (bool goes_on = true; goes_on && race_contenders(race);) {
        if (!run_round(tuner, err))
            return false;
        goes_on = has_room(tuner, elapsed_s(tuner, began_ns));
        if (goes_on && !race_is_at_analysis(race))
            continue;
        if (!analyse(tuner, err))
            return false;
        /* Dropping can make room for another round, but an analysis that was not planned is the last. */
        goes_on = !tuner->tuning->settled && race_is_at_analysis(race) &&
                  has_room(tuner, elapsed_s(tuner, began_ns));
    }
    return race_contenders(race) || FAIL(err, "none of the %zu combinations works. The first is %s",
                                         race->count, tuner->candidates->skipped);
}

bool tune_race(RunningTarget *sides, const TuneConfig *config, Tuning *tuning, Error *err) {
    const Run *run = sides->measuring->run;
    size_t count = run->target_count;
    Tuner tuner = {.config = config,
                   .tuning = tuning,
                   .measuring = sides->measuring,
                   .candidates = xcalloc(count, sizeof(Candidate)),
                   .race = {.entrants = xcalloc(count, sizeof(Entrant)), .count = count},
                   .rng = {(uint64_t)run->seed}};
    for (size_t i = 0; i < count; i++) {
        sides[i].empty_reply = EMPTY_REPLY_IS_SAMPLE;
        tuner.candidates[i] =
            (Candidate){.side = &sides[i], .measurements = tuning_measurements(tuning, run, i)};
        if (config->build_errors && *config->build_errors[i].message)
            tuner.candidates[i].skipped = secrets_redact(config->build_errors[i].message);
    }
    exclude_skipped(&tuner);
    int64_t began_ns = running_target_now_ns(sides);
    bool ok = run_rounds(&tuner, began_ns, err);
    tuning->elapsed_s = elapsed_s(&tuner, began_ns);
    ranking_fill(&tuner);
    for (size_t i = 0; i < count; i++)
        free(tuner.candidates[i].skipped);
    free(tuner.candidates);
    free(tuner.race.entrants);
    return ok;
}
