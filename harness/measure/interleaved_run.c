#include "harness/measure/interleaved_run.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/plan.h"
#include "harness/measure/telemetry_window.h"
#include "reports/render/wording.h"

/* The samples are spread over STARTS starts. An interval for the load time needs STARTS_FOR_LOAD_TIME, not
 * counting a target's very first start, so more starts follow where that is cheap. */
enum { STARTS = 3, STARTS_FOR_LOAD_TIME = 6 };

typedef struct {
    RunningTarget *sides;
    Measurement *measurements;
    size_t count;
    int64_t load_ns, warmup_ns; /* of the latest start, summed over the targets */
    bool takes_windows;         /* the current turn's samples get telemetry windows */
    double lengthened_s;        /* spent so far on lengthening those windows */
    int64_t began_ns;
    double left_s; /* of this case, at its pace so far; NaN at first */
} InterleavedRun;

/* The later steps of the run are taken to be like the earlier ones and this one. */
static void show_progress(const InterleavedRun *interleaved, const char *activity) {
    const MeasureContext *measuring = interleaved->sides->measuring;
    double begun = (double)measuring->finished_steps + 1, later = fmax((double)measuring->steps - begun, 0);
    double spent_s = ns_to_s(running_target_now_ns(interleaved->sides) - interleaved->began_ns);
    double left_s = interleaved->left_s;
    if (isnan(left_s) && measuring->finished_steps)
        left_s = fmax(measuring->finished_s / (begun - 1) - spent_s, 0);
    Buf line = {0};
    buf_printf(&line, "Measuring %s", interleaved->measurements->spec.name);
    if (measuring->steps > 1)
        buf_printf(&line, " (%zu of %zu)", measuring->finished_steps + 1, measuring->steps);
    progress_add_time_left(&line, left_s + later * (measuring->finished_s + spent_s + left_s) / begun);
    progress_status(measuring->progress, "%s; %s", line.data, activity);
    buf_release(&line);
}

/* If a suspension of tokpace spoils the sample, another is taken in its place. */
static bool take_sample(InterleavedRun *interleaved, size_t index, const Case *spec, Sample sample,
                        Error *err) {
    RunningTarget *side = &interleaved->sides[index];
    Result *result = interleaved->measurements[index].results;
    sample.block = side->starts - 1;
    for (;;) {
        bool ok =
            interleaved->takes_windows && !sample.warmup
                ? telemetry_window_request(side, spec, sample, NULL, result, &interleaved->lengthened_s, err)
                : timed_request_whole(side, spec, sample, NULL, result, err);
        if (!ok)
            return false;
        if (!result->samples[result->sample_count - 1].suspended)
            break;
        sample.prompt = measure_context_reserve(side->measuring, spec);
    }
    if (interleaved->count > 1)
        running_target_freeze(side, false);
    return true;
}

/* Fails if there is no memory for starting target `index`, which is assumed to be as large as the largest
 * before it. */
static bool check_room(const InterleavedRun *interleaved, size_t index, Error *err) {
    if (running_target_is_alive(&interleaved->sides[index]))
        return true;
    int64_t largest = 0;
    for (size_t i = 0; i < index; i++)
        largest = MAX(largest, process_tree_peak_bytes(&interleaved->sides[i].target->child.tree));
    uint64_t available = largest ? host_available_bytes() : 0;
    if (!available || (double)largest <= 0.9 * (double)available)
        return true;
    return FAIL(err, "a target takes %.0f MB, and only %.0f MB are left for the next", (double)largest / 1e6,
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
            if (!take_sample(
                    interleaved, i, spec,
                    (Sample){.warmup = true, .prompt = measure_context_reserve(side->measuring, spec)}, err))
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

/* Sends one request to every target. The target that goes first changes with each turn. */
static bool take_turns(InterleavedRun *interleaved, size_t turn, Error *err) {
    const Case *spec = &interleaved->measurements->spec;
    MeasureContext *measuring = interleaved->sides->measuring;
    Sample sample = {.prompt = measure_context_reserve(measuring, spec)};
    bool ok = true;
    for (size_t i = 0; ok && i < interleaved->count; i++) {
        size_t index = (turn + i) % interleaved->count;
        char *activity = xprintf("request %zu to %s", turn + 1,
                                 measuring->run->targets[interleaved->sides[index].target_index].label);
        show_progress(interleaved, activity);
        free(activity);
        ok = take_sample(interleaved, index, spec, sample, err);
    }
    return ok;
}

/* An endurance case sends all of its requests to one fresh start of each target. */
static bool run_endurance_case(InterleavedRun *interleaved, double budget_s, Error *err) {
    const Case *spec = &interleaved->measurements->spec;
    bool timed = spec->endurance == ENDURANCE_TIMED;
    size_t most = timed ? MOST_ENDURANCE_REQUESTS : case_endurance_requests(spec);
    double limit_s = budget_s > 0 ? budget_s : INFINITY, spent_s = 0;
    if (timed)
        limit_s = spec->time_s;
    stop_all(interleaved);
    if (!start_and_warm_up(interleaved, spec, err))
        return false;
    int64_t began_ns = running_target_now_ns(interleaved->sides);
    for (size_t taken = 0; taken < most && (!taken || spent_s < limit_s); taken++) {
        double pause_s = timed ? plan_soak_pause_s(limit_s, spent_s, taken) : 0;
        interleaved->takes_windows = taken < USUAL_WINDOWS;
        if (!running_target_idle(interleaved->sides,
                                 running_target_now_ns(interleaved->sides) + s_to_ns(pause_s), err) ||
            !take_turns(interleaved, taken, err))
            return false;
        spent_s = ns_to_s(running_target_now_ns(interleaved->sides) - began_ns);
        double paced_s = spent_s * (double)most / (double)(taken + 1);
        interleaved->left_s = (timed ? limit_s : fmin(paced_s, limit_s)) - spent_s;
    }
    stop_all(interleaved);
    return true;
}

/* Adds starts for the load time's interval, if they fit in `room_s`. A start's load time is stored with its
 * samples, so this needs a case that has a warm-up. */
static bool add_starts(InterleavedRun *interleaved, const Case *rewarming, int64_t starts, double room_s,
                       Error *err) {
    bool began_cold = interleaved->measurements->results->samples->start == 0;
    int64_t more = STARTS_FOR_LOAD_TIME + (began_cold ? 1 : 0) - starts;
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
    InterleavedRun interleaved = {.sides = sides,
                                  .measurements = measurements,
                                  .count = count,
                                  .began_ns = running_target_now_ns(sides),
                                  .left_s = NAN};
    const Case *spec = &measurements->spec;
    const Case rewarming = case_for_rewarming(spec);
    for (size_t i = 0; i < count; i++)
        process_tree_reset_peak(&sides[i].target->child.tree);
    show_progress(&interleaved, "starting and warming up");
    if (spec->endurance)
        return run_endurance_case(&interleaved, budget_s, err);
    if (!start_and_warm_up(&interleaved, spec, err))
        return false;

    /* From here on, each time is that of one target. */
    double per_target = 1 / (double)count,
           time_s = budget_s > 0 ? fmin(spec->time_s, budget_s) : spec->time_s;
    double warmup_s = per_target * ns_to_s(interleaved.warmup_ns);
    bool starts_are_cheap = per_target * case_restart_s(spec, interleaved.load_ns, interleaved.warmup_ns) <=
                            fmax(time_s / 4, 0.5);
    int64_t sampling_ns = running_target_now_ns(sides), planned = spec->max_samples, starts = 1;
    for (int64_t taken = 0; taken < planned;) {
        bool restarts = starts_are_cheap && taken && taken * STARTS >= planned * starts;
        interleaved.takes_windows = starts_are_cheap ? restarts || !taken : taken < USUAL_WINDOWS;
        if (restarts) {
            starts++;
            stop_all(&interleaved);
            if (!start_and_warm_up(&interleaved, &rewarming, err))
                return false;
        }
        if (!take_turns(&interleaved, (size_t)taken, err))
            return false;
        taken++;
        /* The number of samples is planned anew from the pace so far, since the machine's speed drifts. */
        double spent_s = per_target * ns_to_s(running_target_now_ns(sides) - sampling_ns),
               pace_s = (spent_s - per_target * interleaved.lengthened_s) / (double)taken;
        planned = (int64_t)fmin(fmax(time_s / pace_s, (double)spec->min_samples), (double)spec->max_samples);
        interleaved.left_s = (double)count * fmin(pace_s * (double)(planned - taken),
                                                  budget_s > 0 ? budget_s - spent_s : INFINITY);
        if (budget_s > 0 && taken >= 2 && warmup_s + spent_s + pace_s > budget_s)
            break;
    }
    if (starts_are_cheap && !add_starts(&interleaved, &rewarming, starts, time_s / 2, err))
        return false;
    if (starts_are_cheap)
        stop_all(&interleaved);
    return true;
}
