#include "harness/measure/interleaved_run.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/plan.h"
#include "harness/measure/telemetry_window.h"

/* The samples are spread over the first number of starts. Where that is cheap, more starts follow, for the
 * interval of the load time: that needs six, and a target's very first does not count. */
enum { STARTS = 3, STARTS_FOR_LOAD_TIME = 6 };

typedef struct {
    RunningTarget *sides;
    Measurement *measurements;
    size_t count;
    int64_t load_ns, warmup_ns; /* of the latest start, over all sides */
    bool senses;                /* in this turn */
    double lengthened_s;
} InterleavedRun;

/* A request that a suspension has spoiled is followed by another. */
static bool take(InterleavedRun *interleaved, size_t index, const Case *spec, Sample sample, Error *err) {
    RunningTarget *side = &interleaved->sides[index];
    Result *result = interleaved->measurements[index].results;
    sample.block = side->starts - 1;
    bool ok = true;
    for (bool again = false; ok && (!again || result->samples[result->sample_count - 1].suspended);
         again = true) {
        sample.prompt = again ? measure_context_reserve(side->measuring, spec) : sample.prompt;
        ok = interleaved->senses && !sample.warmup
                 ? telemetry_window_request(side, spec, sample, NULL, result, &interleaved->lengthened_s, err)
                 : timed_request_whole(side, spec, sample, NULL, result, err);
    }
    if (interleaved->count > 1)
        running_target_freeze(side, false);
    return ok;
}

/* The next is taken to be as large as the largest so far. */
static bool check_room(const InterleavedRun *interleaved, size_t index, Error *err) {
    int64_t largest = 0;
    for (size_t i = 0; i < index && !running_target_is_alive(&interleaved->sides[index]); i++)
        largest = MAX(largest, process_tree_peak_bytes(&interleaved->sides[i].target->child.tree));
    uint64_t available = largest ? host_available_bytes() : 0;
    return !available || (double)largest <= 0.9 * (double)available ||
           FAIL(err, "a target takes %.0f MB, and only %.0f MB are left for the next", (double)largest / 1e6,
                (double)available / 1e6);
}

static bool start_and_warm_up(InterleavedRun *interleaved, const Case *spec, Error *err) {
    interleaved->load_ns = interleaved->warmup_ns = 0;
    for (size_t i = 0; i < interleaved->count; i++) {
        RunningTarget *side = &interleaved->sides[i];
        if (!check_room(interleaved, i, err) || !running_target_start(side, err))
            return false;
        int64_t ready_ns = running_target_now_ns(side);
        for (int64_t taken = 0; taken < spec->warmup; taken++)
            if (!take(interleaved, i, spec,
                      (Sample){.warmup = true, .prompt = measure_context_reserve(side->measuring, spec)},
                      err))
                return false;
        if (interleaved->count > 1)
            running_target_freeze(side, false);
        interleaved->load_ns += side->load_ns;
        interleaved->warmup_ns += running_target_now_ns(side) - ready_ns;
    }
    return true;
}

static void stop_all(const InterleavedRun *interleaved) {
    for (size_t i = 0; i < interleaved->count; i++)
        running_target_stop(&interleaved->sides[i]);
}

static bool take_turns(InterleavedRun *interleaved, size_t turn, Error *err) {
    const Case *spec = &interleaved->measurements->spec;
    MeasureContext *measuring = interleaved->sides->measuring;
    Sample sample = {.prompt = measure_context_reserve(measuring, spec)};
    bool ok = true;
    for (size_t i = 0; ok && i < interleaved->count; i++) {
        size_t index = (turn + i) % interleaved->count;
        progress_status(measuring->progress, "%s: sample %zu of %s", spec->name, turn + 1,
                        measuring->run->targets[interleaved->sides[index].target_index].label);
        ok = take(interleaved, index, spec, sample, err);
    }
    return ok;
}

/* All of the case's requests go to one fresh start of each side. */
static bool endure(InterleavedRun *interleaved, double budget_s, Error *err) {
    const Case *spec = &interleaved->measurements->spec;
    bool timed = spec->endurance == ENDURANCE_TIMED;
    size_t most = timed ? MOST_ENDURANCE_REQUESTS : case_endurance_requests(spec);
    double limit_s = timed ? spec->time_s : budget_s > 0 ? budget_s : INFINITY, spent_s = 0;
    stop_all(interleaved);
    if (!start_and_warm_up(interleaved, spec, err))
        return false;
    int64_t began_ns = running_target_now_ns(interleaved->sides);
    for (size_t taken = 0; taken < most && (!taken || spent_s < limit_s); taken++) {
        double pause_s = timed ? plan_soak_pause_s(limit_s, spent_s, taken) : 0;
        interleaved->senses = taken < USUAL_WINDOWS;
        if (!running_target_idle(interleaved->sides,
                                 running_target_now_ns(interleaved->sides) + s_to_ns(pause_s), err) ||
            !take_turns(interleaved, taken, err))
            return false;
        spent_s = ns_to_s(running_target_now_ns(interleaved->sides) - began_ns);
    }
    stop_all(interleaved);
    return true;
}

/* Each start is recorded by its warm-up. */
static bool add_starts(InterleavedRun *interleaved, const Case *rewarming, int64_t starts, double room_s,
                       Error *err) {
    bool began_cold = interleaved->measurements->results->samples->start == 0;
    int64_t more = STARTS_FOR_LOAD_TIME + began_cold - starts;
    double start_s = ns_to_s(interleaved->load_ns + interleaved->warmup_ns) / (double)interleaved->count;
    if (starts < STARTS || !rewarming->warmup || !interleaved->load_ns || (double)more * start_s > room_s)
        return true;
    for (; more > 0; more--) {
        stop_all(interleaved);
        if (!start_and_warm_up(interleaved, rewarming, err))
            return false;
    }
    return true;
}

bool measure_interleaved(RunningTarget *sides, Measurement *measurements, size_t count, double budget_s,
                         Error *err) {
    InterleavedRun interleaved = {.sides = sides, .measurements = measurements, .count = count};
    const Case *spec = &measurements->spec;
    const Case rewarming = case_for_rewarming(spec);
    for (size_t i = 0; i < count; i++)
        process_tree_reset_peak(&sides[i].target->child.tree);
    progress_status(sides->measuring->progress, "%s: starting and warming up", spec->name);
    if (spec->endurance)
        return endure(&interleaved, budget_s, err);
    if (!start_and_warm_up(&interleaved, spec, err))
        return false;

    /* From here on, times are for one side. */
    double share = 1 / (double)count, time_s = budget_s > 0 ? fmin(spec->time_s, budget_s) : spec->time_s;
    double warmup_s = share * ns_to_s(interleaved.warmup_ns);
    bool cheap =
        share * case_restart_s(spec, interleaved.load_ns, interleaved.warmup_ns) <= fmax(time_s / 4, 0.5);
    int64_t sampling_ns = running_target_now_ns(sides), planned = spec->max_samples, starts = 1;
    for (int64_t taken = 0; taken < planned;) {
        bool restarts = cheap && taken && taken * STARTS >= planned * starts;
        interleaved.senses = cheap ? restarts || !taken : taken < USUAL_WINDOWS;
        if (restarts) {
            starts++;
            stop_all(&interleaved);
            if (!start_and_warm_up(&interleaved, &rewarming, err))
                return false;
        }
        if (!take_turns(&interleaved, (size_t)taken++, err))
            return false;
        /* Planned anew from the pace so far, since the machine's speed drifts. */
        double spent_s = share * ns_to_s(running_target_now_ns(sides) - sampling_ns),
               pace_s = (spent_s - share * interleaved.lengthened_s) / (double)taken;
        planned = (int64_t)fmin(fmax(time_s / pace_s, (double)spec->min_samples), (double)spec->max_samples);
        if (budget_s > 0 && taken >= 2 && warmup_s + spent_s + pace_s > budget_s)
            break;
    }
    if (cheap && !add_starts(&interleaved, &rewarming, starts, time_s / 2, err))
        return false;
    if (cheap)
        stop_all(&interleaved);
    return true;
}
