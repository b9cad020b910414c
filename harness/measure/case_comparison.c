#include "harness/measure/case_comparison.h"

#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/measure/pairing_choice.h"
#include "harness/measure/telemetry_window.h"
#include "results/stats/compare/verdicts.h"

/* These limits bound memory when requests are instant. No real difference needs more samples. */
enum { MOST_PAIRS_IN_BLOCK = 64, MOST_REQUESTS_IN_START = 1000 };
/* Even once slicing is proven valid, one block in this many begins with a check. Its whole requests give the
 * absolute figures, which sliced requests cannot. */
enum { BLOCKS_PER_CHECK = 8 };
/* While a gated row of GPU memory is open, up to this many blocks take telemetry windows. That is enough for
 * a verdict. */
enum { GPU_MEMORY_WINDOWS = 8 };
/* How many requests ask for log probabilities. A slow target gets the smaller number, once these requests
 * have taken LOGPROB_BUDGET_FRACTION of the budget. */
enum { LOGPROB_REQUESTS = 5, FEWEST_LOGPROB_REQUESTS = 3 };
#define LOGPROB_BUDGET_FRACTION 0.05

void case_comparison_init(CaseComparison *comparison, RunningTarget sides[2], Measurement *measurement,
                          const ComparisonPolicy *policy, Rng *seeds) {
    *comparison = (CaseComparison){.sides = sides,
                                   .measurement = measurement,
                                   .policy = policy,
                                   .freezes_idle = true,
                                   .order = {rng_next(seeds)}};
    slicer_init(&comparison->slicer, rng_next(seeds));
    PairingChoice choice = pairing_first_choice(&measurement->spec, policy->pairing);
    case_comparison_set_pairing(comparison, choice.pairing, choice.reason);
    measurement->method.versions = policy->versions;
}

static int64_t now_ns(const CaseComparison *comparison) {
    return running_target_now_ns(comparison->sides);
}

/* The time that requests have taken since `since_ns`. Extra requests that were sent to fill a telemetry
 * window give no pairs, so their time is left out here and counted as warm-up. */
static double take_elapsed_s(CaseComparison *comparison, int64_t since_ns) {
    double lengthened_s = comparison->lengthened_s;
    comparison->warmup_s += lengthened_s;
    comparison->lengthened_s = 0;
    return ns_to_s(now_ns(comparison) - since_ns) - lengthened_s;
}

static Case warmup_case(const CaseComparison *comparison) {
    const Case *spec = &comparison->measurement->spec;
    return comparison->had_full_warmup ? case_for_rewarming(spec) : *spec;
}

static size_t reserve_prompt(const CaseComparison *comparison, const Case *spec) {
    return measure_context_reserve(comparison->sides->measuring, spec);
}

/* Sends one whole request, and appends its sample to the side's result. `activity` may be NULL. */
static bool send_whole(CaseComparison *comparison, size_t side, const Case *spec, Sample sample,
                       bool with_window, ThreadActivity *activity, Error *err) {
    RunningTarget *target = &comparison->sides[side];
    Result *result = &comparison->measurement->results[side];
    sample.block = comparison->block;
    if (with_window)
        return telemetry_window_request(target, spec, sample, activity, result, &comparison->lengthened_s,
                                        err);
    return timed_request_whole(target, spec, sample, activity, result, err);
}

/* Telemetry windows take time, so only the first few blocks have them, unless a GPU metric is gated. */
static bool block_wants_windows(const CaseComparison *comparison) {
    const MetricComparison *memory = measurement_row(comparison->measurement, METRIC_VRAM_MB);
    size_t blocks = memory && memory->gated && row_is_open(memory) ? GPU_MEMORY_WINDOWS : USUAL_WINDOWS;
    return comparison->blocks < blocks || (case_gate(&comparison->measurement->spec) & GPU_METRICS);
}

/* Sends `side` a new request that counts. A block's telemetry windows go with its first whole pair. */
static bool send_new(CaseComparison *comparison, size_t side, ThreadActivity *activity, Error *err) {
    const Case *spec = &comparison->measurement->spec;
    bool with_window = !comparison->has_windows && block_wants_windows(comparison);
    if (with_window)
        comparison->has_windows = true;
    Sample sample = {.prompt = reserve_prompt(comparison, spec)};
    return send_whole(comparison, side, spec, sample, with_window, activity, err);
}

/* Sends `side` the earliest request that only the other side has had. */
static bool send_partner(CaseComparison *comparison, size_t side, ThreadActivity *activity, Error *err) {
    const Result *results = comparison->measurement->results;
    const Sample *partner = &results[1 - side].samples[results[side].sample_count];
    /* A request that became a warm-up through a suspension was sent as an ordinary one. */
    Sample sample = {.warmup = partner->warmup && !partner->suspended,
                     .asks_logprobs = partner->asks_logprobs,
                     .prompt = partner->prompt};
    Case spec = comparison->measurement->spec;
    if (sample.asks_logprobs)
        spec = case_for_logprobs(&comparison->measurement->spec);
    else if (sample.warmup)
        spec = warmup_case(comparison);
    return send_whole(comparison, side, &spec, sample, partner->window_summary != NULL, activity, err);
}

/* Counts a pair that both sides have finished, and returns true, unless it is a warm-up. If tokpace was
 * suspended during either request, both become warm-ups. */
static bool count_pair(CaseComparison *comparison, size_t index) {
    Result *results = comparison->measurement->results;
    Sample *base = &results[BASE].samples[index], *head = &results[HEAD].samples[index];
    if (base->suspended || head->suspended) {
        base->suspended = head->suspended = true;
        base->warmup = head->warmup = true;
    }
    if (base->warmup)
        return false;
    comparison->pairs++;
    return true;
}

bool case_comparison_warm_up(CaseComparison *comparison, size_t side, Error *err) {
    int64_t began_ns = now_ns(comparison);
    Case spec = warmup_case(comparison);
    bool ok = true;
    for (int64_t i = 0; ok && i < spec.warmup; i++) {
        Sample sample = {.warmup = true, .prompt = reserve_prompt(comparison, &spec)};
        ok = send_whole(comparison, side, &spec, sample, false, NULL, err);
    }
    /* This takes two statements because take_elapsed_s also adds to `warmup_s`. */
    double elapsed_s = take_elapsed_s(comparison, began_ns);
    comparison->warmup_s += elapsed_s;
    return ok;
}

static bool gave_logprobs(const CaseComparison *comparison, size_t side) {
    const Result *result = &comparison->measurement->results[side];
    return result->samples[result->sample_count - 1].logprobs != NULL;
}

/* Sends the untimed requests that kl_divergence is computed from, once for a case that wants that metric.
 * With `both_loaded`, the other side follows each request at once. The first reply that has no log
 * probabilities ends the requests. */
static bool ask_for_logprobs(CaseComparison *comparison, size_t side, bool both_loaded, Error *err) {
    const Measurement *measurement = comparison->measurement;
    MetricSet wanted = measurement->spec.guards | measurement->spec.gate | measurement->spec.report;
    if (comparison->asked_logprobs || !measurement->method.alike ||
        !(wanted & METRIC_BIT(METRIC_KL_DIVERGENCE)))
        return true;
    Case spec = case_for_logprobs(&measurement->spec);
    int64_t until_ns =
        now_ns(comparison) + s_to_ns(LOGPROB_BUDGET_FRACTION * comparison->policy->budget.seconds);
    for (size_t sent = 0; sent < LOGPROB_REQUESTS; sent++) {
        if (sent >= FEWEST_LOGPROB_REQUESTS && now_ns(comparison) >= until_ns)
            break;
        Sample sample = {.warmup = true, .asks_logprobs = true, .prompt = reserve_prompt(comparison, &spec)};
        if (!send_whole(comparison, side, &spec, sample, false, NULL, err))
            return false;
        if (both_loaded) {
            case_comparison_rest(comparison, side);
            if (!send_partner(comparison, 1 - side, NULL, err))
                return false;
            case_comparison_rest(comparison, 1 - side);
        }
        if (!gave_logprobs(comparison, side) || (both_loaded && !gave_logprobs(comparison, 1 - side)))
            break;
    }
    comparison->asked_logprobs = true;
    return true;
}

/* In a soak, pauses until the next request is due. A quick target would otherwise reach the limit on requests
 * long before the soak's time is up. */
static bool pace_soak(CaseComparison *comparison, size_t side, size_t requests, double spent_s, Error *err) {
    const Case *spec = &comparison->measurement->spec;
    if (spec->endurance != ENDURANCE_TIMED)
        return true;
    double pause_s = plan_soak_pause_s(spec->time_s, spent_s, requests);
    return running_target_idle(&comparison->sides[side], now_ns(comparison) + s_to_ns(pause_s), err);
}

static size_t most_requests_in_start(const Case *spec) {
    if (spec->endurance == ENDURANCE_TIMED)
        return MOST_ENDURANCE_REQUESTS;
    return spec->endurance ? case_endurance_requests(spec) : MOST_REQUESTS_IN_START;
}

bool case_comparison_lead(CaseComparison *comparison, size_t side, double seconds, Error *err) {
    size_t most = MAX(most_requests_in_start(&comparison->measurement->spec), comparison->fewest_pairs);
    for (size_t taken = 0; taken < most; taken++) {
        int64_t began_ns = now_ns(comparison);
        /* Times are doubled here and below, to allow for the follower's half of each pair. */
        if (!pace_soak(comparison, side, taken, 2 * comparison->pairs_s, err) ||
            !send_new(comparison, side, NULL, err))
            return false;
        double request_s = take_elapsed_s(comparison, began_ns);
        comparison->pairs_s += request_s;
        comparison->latest_pair_s = 2 * request_s;
        if (taken >= comparison->fewest_pairs && comparison->pairs_s + request_s > seconds)
            break;
    }
    return ask_for_logprobs(comparison, side, false, err);
}

bool case_comparison_follow(CaseComparison *comparison, size_t side, Error *err) {
    const Result *results = comparison->measurement->results;
    while (results[side].sample_count < results[1 - side].sample_count) {
        int64_t began_ns = now_ns(comparison);
        if (!send_partner(comparison, side, NULL, err))
            return false;
        double request_s = take_elapsed_s(comparison, began_ns);
        if (count_pair(comparison, results[side].sample_count - 1))
            comparison->pairs_s += request_s;
        else
            comparison->warmup_s += request_s;
    }
    comparison->had_full_warmup = true;
    return true;
}

void case_comparison_rest(const CaseComparison *comparison, size_t side) {
    if (comparison->freezes_idle)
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

/* The whole pairs that the checks have taken so far then count as alternating pairs. */
void case_comparison_end_slicing_if(CaseComparison *comparison, SlicingState doubt) {
    Buf why = {0};
    if (case_comparison_is_sliced(comparison) && !comparison->policy->pairing &&
        slice_check_state(&comparison->check, &why) >= doubt)
        case_comparison_set_pairing(comparison, PAIRING_ALTERNATING, buf_text(&why));
    buf_release(&why);
}

static bool send_whole_pair(CaseComparison *comparison, ThreadActivity *activities, Error *err) {
    cpu_pinning_undo(&comparison->pinning);
    double spent_s = comparison->measurement->method.spent_s + comparison->pairs_s;
    if (!pace_soak(comparison, BASE, comparison->pairs, spent_s, err))
        return false;
    /* The order is drawn for every second pair and reversed for the next, so that any gain from going first
     * goes to both sides equally. */
    size_t first = comparison->whole_pairs % 2 ? 1 - comparison->leader : rng_below(&comparison->order, 2);
    size_t second = 1 - first;
    comparison->leader = first;
    comparison->whole_pairs++;
    if (!send_new(comparison, first, activities ? &activities[first] : NULL, err))
        return false;
    case_comparison_rest(comparison, first);
    if (!send_partner(comparison, second, activities ? &activities[second] : NULL, err))
        return false;
    case_comparison_rest(comparison, second);
    return true;
}

static bool send_sliced_pair(CaseComparison *comparison, ThreadActivity *activities, Error *err) {
    const Case *spec = &comparison->measurement->spec;
    Request request =
        measure_context_request(comparison->sides->measuring, spec, reserve_prompt(comparison, spec));
    cpu_pinning_apply(&comparison->pinning, comparison->sides);
    bool ok = slicer_run(&comparison->slicer, comparison->sides, &request, comparison->block, activities,
                         comparison->measurement->results, err);
    request_release(&request);
    return ok;
}

typedef enum {
    PAIR_COUNTED,
    PAIR_SPOILED, /* by a suspension of tokpace */
    PAIR_FAILED,
} PairOutcome;

/* `activities` is NULL, or gets what each side's threads did. */
static PairOutcome run_pair(CaseComparison *comparison, bool sliced, ThreadActivity *activities, Error *err) {
    int64_t began_ns = now_ns(comparison);
    bool ok =
        sliced ? send_sliced_pair(comparison, activities, err) : send_whole_pair(comparison, activities, err);
    comparison->latest_pair_s = take_elapsed_s(comparison, began_ns);
    comparison->pairs_s += comparison->latest_pair_s;
    if (!ok)
        return PAIR_FAILED;
    size_t latest = comparison->measurement->results[BASE].sample_count - 1;
    return count_pair(comparison, latest) ? PAIR_COUNTED : PAIR_SPOILED;
}

/* Runs a whole pair and then a sliced pair, and lets slice_check.c compare what the threads did in them. */
static PairOutcome run_checked_pairs(CaseComparison *comparison, ThreadActivity whole[2],
                                     ThreadActivity sliced[2], Error *err) {
    PairOutcome outcome = run_pair(comparison, false, whole, err);
    if (outcome != PAIR_COUNTED)
        return outcome;
    slice_check_whole(&comparison->check, whole);
    cpu_pinning_plan(&comparison->pinning, whole);
    case_comparison_end_slicing_if(comparison, SLICING_INVALID);
    if (!case_comparison_is_sliced(comparison))
        return outcome;

    sliced[BASE].times_only = sliced[HEAD].times_only = !slice_check_saw_waits(whole);
    outcome = run_pair(comparison, true, sliced, err);
    if (outcome != PAIR_COUNTED)
        return outcome;
    slice_check_sliced(&comparison->check, whole, sliced);
    for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
        comparison->measurement->method.wait_bias[stage - STAGE_PROMPT] =
            slice_check_bias(&comparison->check, stage);
    case_comparison_end_slicing_if(comparison, SLICING_INVALID);
    return outcome;
}

static PairOutcome run_check(CaseComparison *comparison, Error *err) {
    ThreadActivity whole[2] = {0}, sliced[2] = {0};
    PairOutcome outcome = run_checked_pairs(comparison, whole, sliced, err);
    for (size_t side = BASE; side <= HEAD; side++) {
        thread_activity_release(&whole[side]);
        thread_activity_release(&sliced[side]);
    }
    return outcome;
}

/* While slicing is in doubt, every pair is a check. Otherwise only a block's first pair can be one. */
static bool needs_check(const CaseComparison *comparison, size_t taken) {
    SlicingState state = slice_check_state(&comparison->check, NULL);
    if (state == SLICING_DOUBTFUL)
        return true;
    return taken == 0 && (state == SLICING_UNPROVEN || comparison->blocks % BLOCKS_PER_CHECK == 0);
}

/* Looks for what rules slicing out before any pair is sent. That is an error if the user asked for slicing
 * and a side cannot be frozen at all. */
static bool check_sides_for_slicing(CaseComparison *comparison, Error *err) {
    for (size_t side = BASE; side <= HEAD; side++) {
        slice_check_side(&comparison->check, side, &comparison->sides[side]);
        if (comparison->policy->pairing && !target_freezer(comparison->sides[side].target))
            return FAIL(err, "%s, so it cannot be sliced", comparison->check.obstacle);
    }
    return true;
}

/* A block has at least one pair, and takes another while at least half of it fits in `seconds`. */
static bool block_needs_pair(const CaseComparison *comparison, size_t taken, double seconds) {
    if (taken < MAX(comparison->fewest_pairs, 1))
        return true;
    size_t most = comparison->measurement->spec.endurance ? ENDURANCE_BLOCK_PAIRS : MOST_PAIRS_IN_BLOCK;
    return taken < most && comparison->pairs_s + comparison->latest_pair_s / 2 < seconds;
}

bool case_comparison_pairs(CaseComparison *comparison, double seconds, Error *err) {
    if (case_comparison_is_sliced(comparison) && !comparison->blocks &&
        !check_sides_for_slicing(comparison, err))
        return false;
    case_comparison_end_slicing_if(comparison, SLICING_INVALID);
    PairOutcome outcome = PAIR_COUNTED;
    size_t taken = 0;
    while (outcome != PAIR_FAILED && block_needs_pair(comparison, taken, seconds)) {
        bool sliced = case_comparison_is_sliced(comparison);
        if (sliced && needs_check(comparison, taken))
            outcome = run_check(comparison, err);
        else
            outcome = run_pair(comparison, sliced, NULL, err);
        if (outcome == PAIR_COUNTED)
            taken++;
    }
    cpu_pinning_undo(&comparison->pinning);
    return outcome != PAIR_FAILED && ask_for_logprobs(comparison, comparison->leader, true, err);
}

void case_comparison_begin_block(CaseComparison *comparison) {
    comparison->measurement->method.spent_s += comparison->warmup_s + comparison->pairs_s;
    comparison->warmup_s = comparison->pairs_s = comparison->lengthened_s = 0;
    comparison->has_windows = false;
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
    if (comparison->blocks)
        return load_s + comparison->warmup_s;
    /* The first block has the full warm-up, which most cases do not repeat after a restart. */
    return case_restart_s(&comparison->measurement->spec, s_to_ns(load_s), s_to_ns(comparison->warmup_s));
}

void case_comparison_release(CaseComparison *comparison) {
    slice_check_release(&comparison->check);
    cpu_pinning_release(&comparison->pinning);
}
