#include "harness/measure/case_comparison.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"

#include "harness/measure/telemetry_window.h"
#include "results/stats/compare/verdicts.h"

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

static int64_t now_ns(const CaseComparison *comparison) {
    return running_target_now_ns(comparison->sides);
}

/* Lengthening a window gives no pairs, so its time goes with the warming up. */
static double seconds_since(CaseComparison *comparison, int64_t since_ns) {
    double lengthened_s = comparison->lengthened_s;
    comparison->warm_s += lengthened_s;
    comparison->lengthened_s = 0;
    return ns_to_s(now_ns(comparison) - since_ns) - lengthened_s;
}

static Case warming_case(const CaseComparison *comparison) {
    return comparison->warmed ? case_for_rewarming(&comparison->measurement->spec)
                              : comparison->measurement->spec;
}

static bool send(CaseComparison *comparison, size_t side, const Case *spec, Sample sample, bool senses,
                 ThreadActivity *activity, Error *err) {
    Result *result = &comparison->measurement->results[side];
    sample.block = comparison->block;
    return senses ? telemetry_window_request(&comparison->sides[side], spec, sample, activity, result,
                                             &comparison->lengthened_s, err)
                  : timed_request_whole(&comparison->sides[side], spec, sample, activity, result, err);
}

/* A block's first whole pair has the windows. */
static bool send_new(CaseComparison *comparison, size_t side, const Case *spec, bool warmup,
                     ThreadActivity *activity, Error *err) {
    const MetricComparison *memory = measurement_row(comparison->measurement, METRIC_VRAM_MB);
    size_t windows = memory && memory->gated && row_is_open(memory) ? GPU_MEMORY_WINDOWS : USUAL_WINDOWS;
    bool senses = !warmup && !comparison->window_summary &&
                  (comparison->blocks < windows || (case_gate(spec) & GPU_METRICS));
    comparison->window_summary |= senses;
    return send(
        comparison, side, spec,
        (Sample){.warmup = warmup, .prompt = measure_context_reserve(comparison->sides->measuring, spec)},
        senses, activity, err);
}

/* Sends `side` the first request that only the other has had. */
static bool echo(CaseComparison *comparison, size_t side, ThreadActivity *activity, Error *err) {
    const Result *results = comparison->measurement->results;
    const Sample *model = &results[1 - side].samples[results[side].sample_count];
    bool warmup = model->warmup && !model->suspended;
    Case spec = model->asks_logprobs ? case_for_logprobs(&comparison->measurement->spec)
                : warmup             ? warming_case(comparison)
                                     : comparison->measurement->spec;
    return send(comparison, side, &spec,
                (Sample){.warmup = warmup, .asks_logprobs = model->asks_logprobs, .prompt = model->prompt},
                model->window_summary != NULL, activity, err);
}

/* Returns whether the pair counts. If tokpace was suspended in either half, neither does. */
static bool close_pair(CaseComparison *comparison, size_t index) {
    Result *results = comparison->measurement->results;
    Sample *base = &results[BASE].samples[index], *head = &results[HEAD].samples[index];
    if (base->suspended || head->suspended)
        base->suspended = head->suspended = base->warmup = head->warmup = true;
    comparison->pairs += !base->warmup;
    return !base->warmup;
}

static bool close_latest_pair(CaseComparison *comparison) {
    return close_pair(comparison, comparison->measurement->results[BASE].sample_count - 1);
}

bool case_comparison_warm_up(CaseComparison *comparison, size_t side, Error *err) {
    int64_t began_ns = now_ns(comparison);
    Case spec = warming_case(comparison);
    bool ok = true;
    for (int64_t i = 0; ok && i < spec.warmup; i++)
        ok = send_new(comparison, side, &spec, true, NULL, err);
    /* In two steps, since seconds_since adds to it too. */
    double warming_s = seconds_since(comparison, began_ns);
    comparison->warm_s += warming_s;
    return ok;
}

static bool gave_logprobs(const CaseComparison *comparison, size_t side) {
    const Result *result = &comparison->measurement->results[side];
    return result->samples[result->sample_count - 1].logprobs != NULL;
}

/* Once for each case that guards the divergence. With `paired`, the other side is loaded and follows each
 * request. It ends at the first reply that has no log probabilities. */
static bool ask_for_logprobs(CaseComparison *comparison, size_t side, bool paired, Error *err) {
    const Measurement *measurement = comparison->measurement;
    if (comparison->asked_logprobs || !measurement->method.alike ||
        !((measurement->spec.guards | measurement->spec.gate | measurement->spec.report) &
          METRIC_BIT(METRIC_KL_DIVERGENCE)))
        return true;
    Case spec = case_for_logprobs(&measurement->spec);
    int64_t until_ns =
        now_ns(comparison) + s_to_ns(LOGPROB_BUDGET_SHARE * comparison->policy->budget.seconds);
    bool given = true;
    for (size_t i = 0;
         given && i < (now_ns(comparison) < until_ns ? LOGPROB_REQUESTS : FEWEST_LOGPROB_REQUESTS); i++) {
        Sample sample = {.warmup = true,
                         .asks_logprobs = true,
                         .prompt = measure_context_reserve(comparison->sides->measuring, &spec)};
        if (!send(comparison, side, &spec, sample, false, NULL, err))
            return false;
        given = gave_logprobs(comparison, side);
        if (!paired)
            continue;
        case_comparison_rest(comparison, side);
        if (!echo(comparison, 1 - side, NULL, err))
            return false;
        case_comparison_rest(comparison, 1 - side);
        given &= gave_logprobs(comparison, 1 - side);
    }
    comparison->asked_logprobs = true;
    return true;
}

/* A soak of a quick target would otherwise reach the most requests long before its time. */
static bool pace_soak(CaseComparison *comparison, size_t side, size_t requests, double spent_s, Error *err) {
    const Case *spec = &comparison->measurement->spec;
    double pause_s =
        spec->endurance == ENDURANCE_TIMED ? plan_soak_pause_s(spec->time_s, spent_s, requests) : 0;
    return running_target_idle(&comparison->sides[side], now_ns(comparison) + s_to_ns(pause_s), err);
}

static size_t most_requests_in_start(const Case *spec) {
    return spec->endurance == ENDURANCE_TIMED ? MOST_ENDURANCE_REQUESTS
           : spec->endurance                  ? case_endurance_requests(spec)
                                              : MOST_REQUESTS_IN_START;
}

bool case_comparison_lead(CaseComparison *comparison, size_t side, double seconds, Error *err) {
    for (size_t taken = 0;
         taken < MAX(most_requests_in_start(&comparison->measurement->spec), comparison->fewest_pairs);
         taken++) {
        int64_t began_ns = now_ns(comparison);
        if (!pace_soak(comparison, side, taken, 2 * comparison->pairs_s, err) ||
            !send_new(comparison, side, &comparison->measurement->spec, false, NULL, err))
            return false;
        double request_s = seconds_since(comparison, began_ns);
        comparison->pairs_s += request_s;
        comparison->pair_s = 2 * request_s;
        if (taken >= comparison->fewest_pairs && comparison->pairs_s + request_s > seconds)
            break;
    }
    return ask_for_logprobs(comparison, side, false, err);
}

bool case_comparison_follow(CaseComparison *comparison, size_t side, Error *err) {
    const Result *results = comparison->measurement->results;
    while (results[side].sample_count < results[1 - side].sample_count) {
        int64_t began_ns = now_ns(comparison);
        if (!echo(comparison, side, NULL, err))
            return false;
        double request_s = seconds_since(comparison, began_ns);
        *(close_pair(comparison, results[side].sample_count - 1) ? &comparison->pairs_s
                                                                 : &comparison->warm_s) += request_s;
    }
    comparison->warmed = true;
    return true;
}

void case_comparison_rest(const CaseComparison *comparison, size_t side) {
    if (!comparison->never_freezes)
        running_target_freeze(&comparison->sides[side], false);
}

void case_comparison_set_pairing(CaseComparison *comparison, Pairing pairing, const char *reason) {
    Method *method = &comparison->measurement->method;
    method->pairing = pairing;
    snprintf(method->reason, sizeof method->reason, "%s", reason);
}

bool case_comparison_is_sliced(const CaseComparison *comparison) {
    return comparison->measurement->method.pairing == PAIRING_SLICED;
}

/* The whole pairs that the checks have taken carry over. Slicing that was asked for stays. */
void case_comparison_fall_back_from(CaseComparison *comparison, SlicingState state) {
    Buf why = {0};
    if (case_comparison_is_sliced(comparison) && !comparison->policy->pairing &&
        slice_check_state(&comparison->check, &why) >= state)
        case_comparison_set_pairing(comparison, PAIRING_ALTERNATING, buf_text(&why));
    buf_release(&why);
}

static bool run_whole_pair(CaseComparison *comparison, ThreadActivity *activities, Error *err) {
    /* The order is drawn for every second pair and then reversed, so that going first favours neither. */
    size_t first = comparison->leader =
        comparison->whole_pairs++ % 2 ? 1 - comparison->leader : rng_below(&comparison->order, 2);
    if (!send_new(comparison, first, &comparison->measurement->spec, false,
                  activities ? &activities[first] : NULL, err))
        return false;
    case_comparison_rest(comparison, first);
    if (!echo(comparison, 1 - first, activities ? &activities[1 - first] : NULL, err))
        return false;
    case_comparison_rest(comparison, 1 - first);
    return true;
}

/* `watches` may be NULL. `*counts` is whether the pair does. */
static bool run_pair(CaseComparison *comparison, bool sliced, ThreadActivity *activities, bool *counts,
                     Error *err) {
    int64_t began_ns = now_ns(comparison);
    bool ok = false;
    if (sliced) {
        const Case *spec = &comparison->measurement->spec;
        Request request = measure_context_request(
            comparison->sides->measuring, spec, measure_context_reserve(comparison->sides->measuring, spec));
        cpu_pinning_apply(&comparison->pinning, comparison->sides);
        ok = slicer_run(&comparison->slicer, comparison->sides, &request, comparison->block, activities,
                        comparison->measurement->results, err);
        request_release(&request);
    } else {
        cpu_pinning_undo(&comparison->pinning);
        ok = pace_soak(comparison, BASE, comparison->pairs,
                       comparison->measurement->method.spent_s + comparison->pairs_s, err) &&
             run_whole_pair(comparison, activities, err);
    }
    comparison->pair_s = seconds_since(comparison, began_ns);
    comparison->pairs_s += comparison->pair_s;
    *counts = ok && close_latest_pair(comparison);
    return ok;
}

static bool run_check(CaseComparison *comparison, bool *counts, Error *err) {
    ThreadActivity whole[2] = {0}, sliced[2] = {0};
    bool ok = run_pair(comparison, false, whole, counts, err);
    if (*counts) {
        slice_check_whole(&comparison->check, whole);
        cpu_pinning_plan(&comparison->pinning, whole);
        sliced[BASE].rough = sliced[HEAD].rough = !slice_check_saw_waits(whole);
        case_comparison_fall_back_from(comparison, SLICING_INVALID);
    }
    if (*counts && case_comparison_is_sliced(comparison) &&
        (ok = run_pair(comparison, true, sliced, counts, err)) && *counts) {
        slice_check_sliced(&comparison->check, whole, sliced);
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            comparison->measurement->method.wait_bias[stage - STAGE_PROMPT] =
                slice_check_bias(&comparison->check, stage);
        case_comparison_fall_back_from(comparison, SLICING_INVALID);
    }
    for (size_t side = BASE; side <= HEAD; side++) {
        thread_activity_release(&whole[side]);
        thread_activity_release(&sliced[side]);
    }
    return ok;
}

static bool needs_check(const CaseComparison *comparison, size_t taken) {
    SlicingState state = slice_check_state(&comparison->check, NULL);
    return state == SLICING_DOUBTFUL ||
           (!taken && (state == SLICING_UNPROVEN || comparison->blocks % BLOCKS_PER_CHECK == 0));
}

bool case_comparison_pairs(CaseComparison *comparison, double seconds, Error *err) {
    for (size_t side = BASE; case_comparison_is_sliced(comparison) && !comparison->blocks && side <= HEAD;
         side++) {
        slice_check_side(&comparison->check, side, &comparison->sides[side]);
        if (comparison->policy->pairing && !target_freezer(comparison->sides[side].target))
            return FAIL(err, "%s, so it cannot be sliced", comparison->check.obstacle);
    }
    case_comparison_fall_back_from(comparison, SLICING_INVALID);
    bool ok = true;
    size_t most = comparison->measurement->spec.endurance ? ENDURANCE_BLOCK_PAIRS : MOST_PAIRS_IN_BLOCK;
    for (size_t taken = 0;
         ok && (taken < MAX(comparison->fewest_pairs, 1) ||
                (taken < most && comparison->pairs_s + comparison->pair_s / 2 < seconds));) {
        bool counts = false;
        ok = case_comparison_is_sliced(comparison) && needs_check(comparison, taken)
                 ? run_check(comparison, &counts, err)
                 : run_pair(comparison, case_comparison_is_sliced(comparison), NULL, &counts, err);
        taken += counts;
    }
    cpu_pinning_undo(&comparison->pinning);
    return ok && ask_for_logprobs(comparison, comparison->leader, true, err);
}

void case_comparison_begin_block(CaseComparison *comparison) {
    comparison->measurement->method.spent_s += comparison->warm_s + comparison->pairs_s;
    comparison->warm_s = comparison->pairs_s = comparison->lengthened_s = 0;
    comparison->window_summary = false;
    comparison->block++;
}

void case_comparison_abandon_block(CaseComparison *comparison) {
    Result *results = comparison->measurement->results;
    for (size_t side = BASE; side <= HEAD; side++)
        while (results[side].sample_count > results[1 - side].sample_count)
            sample_release(&results[side].samples[--results[side].sample_count]);
    case_comparison_begin_block(comparison);
}

double case_comparison_restart_s(const CaseComparison *comparison, double load_s) {
    /* The first block's warm-up is the full one, which most restarts do not repeat. */
    return comparison->blocks
               ? load_s + comparison->warm_s
               : case_restart_s(&comparison->measurement->spec, s_to_ns(load_s), s_to_ns(comparison->warm_s));
}

void case_comparison_release(CaseComparison *comparison) {
    slice_check_release(&comparison->check);
    cpu_pinning_release(&comparison->pinning);
}
