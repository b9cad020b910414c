/* Measures one round of a race. The round is divided into heats. The candidates of a heat are loaded together
 * and take turns request by request, so that they share as much of the machine's noise as they can. */
#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "harness/measure/telemetry_window.h"
#include "harness/tune/objective.h"
#include "harness/tune/tuner.h"

/* A heat may take this fraction of the free memory. The rest is for the file cache and for other programs. */
#define HEAT_MEMORY_FRACTION 0.5
enum { LARGEST_HEAT = 32, MOST_TURNS = 16 };
/* Clear losers are dropped within this many rounds, which are therefore kept short. */
enum { SHORT_ROUNDS = 3 };
/* A request may lack the metric by chance, as when its reply ends at once. So many in a row are no chance. */
enum { MOST_TRIES = 5 };

typedef struct {
    Tuner *tuner;
    size_t turns;    /* 0 until they are planned */
    size_t *prompts; /* the request's number for each turn and case, which all heats use */
    size_t prompt_count;
} RaceRound;

typedef struct {
    Candidate **members;
    size_t count;
    double restarts_s, turns_s; /* summed over the members */
    Candidate *current;         /* the member that is at work, and so the one that a failure belongs to */
} Heat;

static double seconds_since(const Candidate *candidate, int64_t began_ns) {
    return ns_to_s(running_target_now_ns(candidate->side) - began_ns);
}

static const char *label_of(const Tuner *tuner, const Candidate *candidate) {
    return tuner->measuring->run->targets[candidate->side->target_index].label;
}

/* Engines on a GPU size themselves by its free memory, so a neighbour would change the settings under test.
 */
static void note_if_unshareable(Tuner *tuner, const Candidate *candidate, const Placement *placement) {
    if (tuner->tuning->why_alone)
        return;
    if (placement_uses_gpu(placement))
        tuner->tuning->why_alone = xprintf("%s uses a GPU", label_of(tuner, candidate));
    else if (!target_freezer(candidate->side->target))
        tuner->tuning->why_alone = xprintf("%s cannot be frozen", label_of(tuner, candidate));
}

static bool start_and_warm_up(Tuner *tuner, Candidate *candidate, Error *err) {
    RunningTarget *side = candidate->side;
    Placement placement = {0};
    if (!(side->starts ? running_target_start(side, err)
                       : placement_start(side, tuner->config->read_log, &placement, err)))
        return false;
    note_if_unshareable(tuner, candidate, &placement);
    for (size_t i = 0; i < tuner->tuning->case_count; i++) {
        Measurement *measurement = &candidate->measurements[i];
        const Case shortened = case_for_rewarming(&measurement->spec);
        for (int64_t taken = 0; taken < shortened.warmup; taken++) {
            Sample sample = {.warmup = true,
                             .block = tuner->blocks,
                             .prompt = measure_context_reserve(tuner->measuring, &shortened)};
            if (!timed_request_whole(side, &shortened, sample, NULL, measurement->results, err))
                return false;
        }
    }
    return true;
}

/* Takes a sample of one case. If that gives no cost, or a suspension spoils it, others follow in its place.
 */
static bool take_sample(const Tuner *tuner, Candidate *candidate, size_t case_index, size_t prompt,
                        Error *err) {
    Measurement *measurement = &candidate->measurements[case_index];
    const Case *spec = &measurement->spec;
    Result *result = measurement->results;
    Metric metric = tuner->tuning->metrics[case_index];
    bool takes_window = METRICS[metric].scope == SCOPE_GPU || !candidate->turns;
    for (size_t tries = 0;; prompt = measure_context_reserve(tuner->measuring, spec)) {
        Sample sample = {.block = tuner->blocks, .prompt = prompt};
        double lengthened_s = 0;
        if (!(takes_window
                  ? telemetry_window_request(candidate->side, spec, sample, NULL, result, &lengthened_s, err)
                  : timed_request_whole(candidate->side, spec, sample, NULL, result, err)))
            return false;
        const Sample *taken = &result->samples[result->sample_count - 1];
        if (taken->suspended)
            continue;
        MetricValue cost = objective_log_cost(taken, spec, metric);
        if (!cost.absent) {
            candidate->log_cost += cost.value;
            return true;
        }
        if (++tries == MOST_TRIES) {
            candidate->is_broken = true;
            return FAIL(err, "%s: it gives no %s in %s: %s", label_of(tuner, candidate), METRICS[metric].name,
                        spec->name, cost.absent);
        }
    }
}

/* Every other turn goes in the opposite order, which cancels a steady drift of the machine's speed. */
static bool take_turn(RaceRound *round, Heat *heat, size_t turn, Error *err) {
    Tuner *tuner = round->tuner;
    size_t cases = tuner->tuning->case_count;
    for (size_t case_index = 0; case_index < cases; case_index++) {
        const Case *spec = &heat->members[0]->measurements[case_index].spec;
        size_t slot = turn * cases + case_index;
        while (round->prompt_count <= slot)
            *PUSH(round->prompts, round->prompt_count) = measure_context_reserve(tuner->measuring, spec);
        for (size_t i = 0; i < heat->count; i++) {
            Candidate *candidate = heat->current = heat->members[turn % 2 ? heat->count - 1 - i : i];
            progress_status(tuner->measuring->progress,
                            "Round %zu, with %zu still in the race; measuring %s on %s",
                            tuner->race.rounds + 1, race_contenders(&tuner->race), spec->name,
                            label_of(tuner, candidate));
            int64_t began_ns = running_target_now_ns(candidate->side);
            if (!take_sample(tuner, candidate, case_index, round->prompts[slot], err))
                return false;
            if (heat->count > 1)
                running_target_freeze(candidate->side, false);
            candidate->turns_s += seconds_since(candidate, began_ns);
            heat->turns_s += seconds_since(candidate, began_ns);
        }
    }
    for (size_t i = 0; i < heat->count; i++)
        heat->members[i]->turns++;
    return true;
}

/* The number of requests to one start that gives the most precision for its time grows with the square root
 * of what a start costs in requests. Call it after the heat's first turn. */
static size_t plan_turns(const Tuner *tuner, const Heat *heat) {
    double turns = (tuner->race.rounds < SHORT_ROUNDS ? 1 : 2) * sqrt(heat->restarts_s / heat->turns_s);
    return (size_t)fmin(fmax(round(turns), 1), MOST_TURNS);
}

static bool serve_heat(RaceRound *round, Heat *heat, Error *err) {
    Tuner *tuner = round->tuner;
    for (size_t i = 0; i < heat->count; i++) {
        Candidate *candidate = heat->current = heat->members[i];
        progress_status(tuner->measuring->progress, "Round %zu, with %zu still in the race; starting %s",
                        tuner->race.rounds + 1, race_contenders(&tuner->race), label_of(tuner, candidate));
        int64_t began_ns = running_target_now_ns(candidate->side);
        candidate->log_cost = 0;
        candidate->is_broken = false;
        if (!start_and_warm_up(tuner, candidate, err))
            return false;
        if (heat->count > 1)
            running_target_freeze(candidate->side, false);
        candidate->restarts_s += seconds_since(candidate, began_ns);
        heat->restarts_s += seconds_since(candidate, began_ns);
    }
    for (size_t turn = 0; !round->turns || turn < round->turns; turn++) {
        if (!take_turn(round, heat, turn, err))
            return false;
        if (!round->turns)
            round->turns = plan_turns(tuner, heat);
    }
    for (size_t i = 0; i < heat->count; i++)
        heat->members[i]->log_cost /= (double)(round->turns * tuner->tuning->case_count);
    return true;
}

static bool run_heat(RaceRound *round, Heat *heat, Error *err) {
    bool ok = serve_heat(round, heat, err);
    for (size_t i = 0; i < heat->count; i++) {
        Candidate *candidate = heat->members[i];
        if (!running_target_is_alive(candidate->side))
            continue;
        int64_t began_ns = running_target_now_ns(candidate->side);
        int64_t peak_bytes = round->tuner->config->peak_bytes(&candidate->side->target->child.tree);
        candidate->peak_bytes = MAX(candidate->peak_bytes, peak_bytes);
        running_target_stop(candidate->side);
        candidate->restarts_s += seconds_since(candidate, began_ns);
    }
    return ok;
}

/* Keeps the samples of a heat that was given up out of every figure. */
static void discard_samples(const Tuner *tuner, const Candidate *candidate) {
    for (size_t i = 0; i < tuner->tuning->case_count; i++) {
        Result *result = candidate->measurements[i].results;
        for (Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
            sample->warmup |= sample->block == tuner->blocks;
    }
}

/* A candidate is skipped only for a failure that it has with the machine to itself. */
static bool run_alone(RaceRound *round, Candidate *candidate, Error *err) {
    if (run_heat(round, &(Heat){.members = &candidate, .count = 1}, err))
        return true;
    if (interrupt_pending())
        return FAIL_INTERRUPTED(err);
    candidate->skipped = secrets_redact(err->message);
    return true;
}

static bool run_together(RaceRound *round, Candidate **members, size_t count, Error *err) {
    Tuner *tuner = round->tuner;
    Heat heat = {.members = members, .count = count};
    if (run_heat(round, &heat, err))
        return true;
    if (interrupt_pending())
        return FAIL_INTERRUPTED(err);
    Error failure = *err;
    for (size_t i = 0; i < count; i++) {
        discard_samples(tuner, members[i]);
        if (!run_alone(round, members[i], err))
            return false;
    }
    if (!heat.current->skipped && !tuner->tuning->why_alone) {
        secrets_redact_error(&failure);
        tuner->tuning->why_alone = xprintf("one failed beside others and not alone (%.*s)",
                                           (int)strcspn(failure.message, "\n"), failure.message);
    }
    return true;
}

/* How many of the members, from the first on, make up the next heat. The first round is run alone, since that
 * shows whether each candidate works and how much memory it takes. */
static size_t heat_size(const Tuner *tuner, Candidate *const *members, size_t count) {
    if (!tuner->blocks || tuner->tuning->why_alone)
        return 1;
    uint64_t available = tuner->config->available_bytes;
    double room_bytes = available ? HEAT_MEMORY_FRACTION * (double)available : INFINITY;
    size_t size = 0;
    for (; size < MIN(count, LARGEST_HEAT) && (double)members[size]->peak_bytes <= room_bytes; size++)
        room_bytes -= (double)members[size]->peak_bytes;
    return MAX(size, 1);
}

bool round_measure(Tuner *tuner, Candidate **members, size_t count, size_t *turns, Error *err) {
    /* A fresh random order makes the machine's drift noise, where a fixed one would make it a bias. */
    for (size_t left = count; left > 1; left--) {
        size_t drawn = rng_below(&tuner->rng, left);
        Candidate *last = members[left - 1];
        members[left - 1] = members[drawn];
        members[drawn] = last;
    }
    RaceRound round = {.tuner = tuner, .turns = *turns};
    bool ok = true;
    for (size_t done = 0, size = 0; ok && done < count; done += size) {
        size = heat_size(tuner, members + done, count - done);
        ok = size == 1 ? run_alone(&round, members[done], err)
                       : run_together(&round, members + done, size, err);
    }
    tuner->blocks++;
    *turns = round.turns;
    free(round.prompts);
    return ok;
}
