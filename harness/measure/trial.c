#include "harness/measure/trial.h"

#include <math.h>
#include <stdio.h>

#include "common/base/alloc.h"

#include "harness/measure/sensing.h"
#include "results/stats/judge.h"

/* These bound memory when requests are instant. No real difference needs more. */
enum { MOST_PAIRS_IN_BLOCK = 64, MOST_REQUESTS_IN_START = 1000 };
/* Whole requests give the absolute figures, and keep the check of slicing going. */
enum { BLOCKS_PER_CHECK = 8 };
/* GPU memory is read in this many blocks, which is enough for a verdict. */
enum { GPU_MEMORY_WINDOWS = 8 };
/* Requests for log probabilities. A slow target gets the fewest, once they have taken this share of the
 * budget. */
enum { LOGPROB_REQUESTS = 5, FEWEST_LOGPROB_REQUESTS = 3 };
#define LOGPROB_BUDGET_SHARE 0.05

static int64_t now_ns(const Trial *trial) {
    return side_now_ns(trial->sides);
}

/* Lengthening a window gives no pairs, so its time goes with the warming up. */
static double seconds_since(Trial *trial, int64_t since_ns) {
    double lengthened_s = trial->lengthened_s;
    trial->warm_s += lengthened_s;
    trial->lengthened_s = 0;
    return ns_to_s(now_ns(trial) - since_ns) - lengthened_s;
}

static Case warming_case(const Trial *trial) {
    return trial->warmed ? case_for_rewarming(&trial->measurement->spec) : trial->measurement->spec;
}

static bool send(Trial *trial, size_t side, const Case *spec, Sample sample, bool senses, Watch *watch,
                 Error *err) {
    Result *result = &trial->measurement->results[side];
    sample.block = trial->block;
    return senses
               ? sensing_exchange(&trial->sides[side], spec, sample, watch, result, &trial->lengthened_s, err)
               : exchange_whole(&trial->sides[side], spec, sample, watch, result, err);
}

/* A block's first whole pair has the windows. */
static bool send_new(Trial *trial, size_t side, const Case *spec, bool warmup, Watch *watch, Error *err) {
    const Row *memory = measurement_row(trial->measurement, METRIC_VRAM_MB);
    size_t windows = memory && memory->gated && judge_is_open(memory) ? GPU_MEMORY_WINDOWS : USUAL_WINDOWS;
    bool senses = !warmup && !trial->sensed && (trial->blocks < windows || (case_gate(spec) & GPU_METRICS));
    trial->sensed |= senses;
    return send(trial, side, spec,
                (Sample){.warmup = warmup, .prompt = bench_next(trial->sides->bench, spec)}, senses, watch,
                err);
}

/* Sends `side` the first request that only the other has had. */
static bool echo(Trial *trial, size_t side, Watch *watch, Error *err) {
    const Result *results = trial->measurement->results;
    const Sample *model = &results[1 - side].samples[results[side].sample_count];
    bool warmup = model->warmup && !model->suspended;
    Case spec = model->asks_logprobs ? case_for_logprobs(&trial->measurement->spec)
                : warmup             ? warming_case(trial)
                                     : trial->measurement->spec;
    return send(trial, side, &spec,
                (Sample){.warmup = warmup, .asks_logprobs = model->asks_logprobs, .prompt = model->prompt},
                model->sensed != NULL, watch, err);
}

/* Returns whether the pair counts. If tokpace was suspended in either half, neither does. */
static bool close_pair(Trial *trial, size_t index) {
    Result *results = trial->measurement->results;
    Sample *base = &results[BASE].samples[index], *head = &results[HEAD].samples[index];
    if (base->suspended || head->suspended)
        base->suspended = head->suspended = base->warmup = head->warmup = true;
    trial->pairs += !base->warmup;
    return !base->warmup;
}

static bool close_latest_pair(Trial *trial) {
    return close_pair(trial, trial->measurement->results[BASE].sample_count - 1);
}

bool trial_warm_up(Trial *trial, size_t side, Error *err) {
    int64_t began_ns = now_ns(trial);
    Case spec = warming_case(trial);
    bool ok = true;
    for (int64_t i = 0; ok && i < spec.warmup; i++)
        ok = send_new(trial, side, &spec, true, NULL, err);
    /* In two steps, since seconds_since adds to it too. */
    double warming_s = seconds_since(trial, began_ns);
    trial->warm_s += warming_s;
    return ok;
}

static bool gave_logprobs(const Trial *trial, size_t side) {
    const Result *result = &trial->measurement->results[side];
    return result->samples[result->sample_count - 1].logprobs != NULL;
}

/* Once for each case that guards the divergence. With `paired`, the other side is loaded and follows each
 * request. It ends at the first reply that has no log probabilities. */
static bool ask_for_logprobs(Trial *trial, size_t side, bool paired, Error *err) {
    const Measurement *measurement = trial->measurement;
    if (trial->asked_logprobs || !measurement->method.alike ||
        !((measurement->spec.guards | measurement->spec.gate | measurement->spec.report) &
          METRIC_BIT(METRIC_KL_DIVERGENCE)))
        return true;
    Case spec = case_for_logprobs(&measurement->spec);
    int64_t until_ns = now_ns(trial) + s_to_ns(LOGPROB_BUDGET_SHARE * trial->rules->budget.seconds);
    bool given = true;
    for (size_t i = 0; given && i < (now_ns(trial) < until_ns ? LOGPROB_REQUESTS : FEWEST_LOGPROB_REQUESTS);
         i++) {
        Sample sample = {
            .warmup = true, .asks_logprobs = true, .prompt = bench_next(trial->sides->bench, &spec)};
        if (!send(trial, side, &spec, sample, false, NULL, err))
            return false;
        given = gave_logprobs(trial, side);
        if (!paired)
            continue;
        trial_rest(trial, side);
        if (!echo(trial, 1 - side, NULL, err))
            return false;
        trial_rest(trial, 1 - side);
        given &= gave_logprobs(trial, 1 - side);
    }
    trial->asked_logprobs = true;
    return true;
}

/* A soak of a quick target would otherwise reach the most requests long before its time. */
static bool pace_soak(Trial *trial, size_t side, size_t requests, double spent_s, Error *err) {
    const Case *spec = &trial->measurement->spec;
    double pause_s =
        spec->endurance == ENDURANCE_TIMED ? plan_soak_pause_s(spec->time_s, spent_s, requests) : 0;
    return side_idle(&trial->sides[side], now_ns(trial) + s_to_ns(pause_s), err);
}

static size_t most_requests_in_start(const Case *spec) {
    return spec->endurance == ENDURANCE_TIMED ? MOST_ENDURANCE_REQUESTS
           : spec->endurance                  ? case_endurance_requests(spec)
                                              : MOST_REQUESTS_IN_START;
}

bool trial_lead(Trial *trial, size_t side, double seconds, Error *err) {
    for (size_t taken = 0;
         taken < MAX(most_requests_in_start(&trial->measurement->spec), trial->fewest_pairs); taken++) {
        int64_t began_ns = now_ns(trial);
        if (!pace_soak(trial, side, taken, 2 * trial->pairs_s, err) ||
            !send_new(trial, side, &trial->measurement->spec, false, NULL, err))
            return false;
        double request_s = seconds_since(trial, began_ns);
        trial->pairs_s += request_s;
        trial->pair_s = 2 * request_s;
        if (taken >= trial->fewest_pairs && trial->pairs_s + request_s > seconds)
            break;
    }
    return ask_for_logprobs(trial, side, false, err);
}

bool trial_follow(Trial *trial, size_t side, Error *err) {
    const Result *results = trial->measurement->results;
    while (results[side].sample_count < results[1 - side].sample_count) {
        int64_t began_ns = now_ns(trial);
        if (!echo(trial, side, NULL, err))
            return false;
        double request_s = seconds_since(trial, began_ns);
        *(close_pair(trial, results[side].sample_count - 1) ? &trial->pairs_s : &trial->warm_s) += request_s;
    }
    trial->warmed = true;
    return true;
}

void trial_rest(const Trial *trial, size_t side) {
    if (!trial->never_freezes)
        side_freeze(&trial->sides[side], false);
}

void trial_set_pairing(Trial *trial, Pairing pairing, const char *reason) {
    Method *method = &trial->measurement->method;
    method->pairing = pairing;
    snprintf(method->reason, sizeof method->reason, "%s", reason);
}

bool trial_is_sliced(const Trial *trial) {
    return trial->measurement->method.pairing == PAIRING_SLICED;
}

/* The whole pairs that the checks have taken carry over. Slicing that was asked for stays. */
void trial_fall_back_from(Trial *trial, SlicingState state) {
    Buf why = {0};
    if (trial_is_sliced(trial) && !trial->rules->pairing && slice_check_state(&trial->check, &why) >= state)
        trial_set_pairing(trial, PAIRING_ALTERNATING, buf_text(&why));
    buf_release(&why);
}

static bool run_whole_pair(Trial *trial, Watch *watches, Error *err) {
    /* The order is drawn for every second pair and then reversed, so that going first favours neither. */
    size_t first = trial->leader = trial->whole_pairs++ % 2 ? 1 - trial->leader : rng_below(&trial->order, 2);
    if (!send_new(trial, first, &trial->measurement->spec, false, watches ? &watches[first] : NULL, err))
        return false;
    trial_rest(trial, first);
    if (!echo(trial, 1 - first, watches ? &watches[1 - first] : NULL, err))
        return false;
    trial_rest(trial, 1 - first);
    return true;
}

/* `watches` may be NULL. `*counts` is whether the pair does. */
static bool run_pair(Trial *trial, bool sliced, Watch *watches, bool *counts, Error *err) {
    int64_t began_ns = now_ns(trial);
    bool ok = false;
    if (sliced) {
        const Case *spec = &trial->measurement->spec;
        Request request = bench_request(trial->sides->bench, spec, bench_next(trial->sides->bench, spec));
        seating_take(&trial->seating, trial->sides);
        ok = slicer_run(&trial->slicer, trial->sides, &request, trial->block, watches,
                        trial->measurement->results, err);
        request_release(&request);
    } else {
        seating_leave(&trial->seating);
        ok = pace_soak(trial, BASE, trial->pairs, trial->measurement->method.spent_s + trial->pairs_s, err) &&
             run_whole_pair(trial, watches, err);
    }
    trial->pair_s = seconds_since(trial, began_ns);
    trial->pairs_s += trial->pair_s;
    *counts = ok && close_latest_pair(trial);
    return ok;
}

static bool run_check(Trial *trial, bool *counts, Error *err) {
    Watch whole[2] = {0}, sliced[2] = {0};
    bool ok = run_pair(trial, false, whole, counts, err);
    if (*counts) {
        slice_check_whole(&trial->check, whole);
        seating_plan(&trial->seating, whole);
        sliced[BASE].rough = sliced[HEAD].rough = !slice_check_saw_waits(whole);
        trial_fall_back_from(trial, SLICING_INVALID);
    }
    if (*counts && trial_is_sliced(trial) && (ok = run_pair(trial, true, sliced, counts, err)) && *counts) {
        slice_check_sliced(&trial->check, whole, sliced);
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            trial->measurement->method.wait_bias[stage - STAGE_PROMPT] =
                slice_check_bias(&trial->check, stage);
        trial_fall_back_from(trial, SLICING_INVALID);
    }
    for (size_t side = BASE; side <= HEAD; side++) {
        watch_release(&whole[side]);
        watch_release(&sliced[side]);
    }
    return ok;
}

static bool needs_check(const Trial *trial, size_t taken) {
    SlicingState state = slice_check_state(&trial->check, NULL);
    return state == SLICING_DOUBTFUL ||
           (!taken && (state == SLICING_UNPROVEN || trial->blocks % BLOCKS_PER_CHECK == 0));
}

bool trial_pairs(Trial *trial, double seconds, Error *err) {
    for (size_t side = BASE; trial_is_sliced(trial) && !trial->blocks && side <= HEAD; side++) {
        slice_check_side(&trial->check, side, &trial->sides[side]);
        if (trial->rules->pairing && !target_freezer(trial->sides[side].target))
            return FAIL(err, "%s, so it cannot be sliced", trial->check.obstacle);
    }
    trial_fall_back_from(trial, SLICING_INVALID);
    bool ok = true;
    size_t most = trial->measurement->spec.endurance ? ENDURANCE_BLOCK_PAIRS : MOST_PAIRS_IN_BLOCK;
    for (size_t taken = 0; ok && (taken < MAX(trial->fewest_pairs, 1) ||
                                  (taken < most && trial->pairs_s + trial->pair_s / 2 < seconds));) {
        bool counts = false;
        ok = trial_is_sliced(trial) && needs_check(trial, taken)
                 ? run_check(trial, &counts, err)
                 : run_pair(trial, trial_is_sliced(trial), NULL, &counts, err);
        taken += counts;
    }
    seating_leave(&trial->seating);
    return ok && ask_for_logprobs(trial, trial->leader, true, err);
}

void trial_begin_block(Trial *trial) {
    trial->measurement->method.spent_s += trial->warm_s + trial->pairs_s;
    trial->warm_s = trial->pairs_s = trial->lengthened_s = 0;
    trial->sensed = false;
    trial->block++;
}

void trial_abandon_block(Trial *trial) {
    Result *results = trial->measurement->results;
    for (size_t side = BASE; side <= HEAD; side++)
        while (results[side].sample_count > results[1 - side].sample_count)
            sample_release(&results[side].samples[--results[side].sample_count]);
    trial_begin_block(trial);
}

double trial_restart_s(const Trial *trial, double load_s) {
    /* The first block's warm-up is the full one, which most restarts do not repeat. */
    return trial->blocks ? load_s + trial->warm_s
                         : case_restart_s(&trial->measurement->spec, s_to_ns(load_s), s_to_ns(trial->warm_s));
}

void trial_release(Trial *trial) {
    slice_check_release(&trial->check);
    seating_release(&trial->seating);
}
