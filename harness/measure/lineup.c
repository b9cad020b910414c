#include "harness/measure/lineup.h"

#include <math.h>

#include "common/base/alloc.h"
#include "harness/measure/plan.h"
#include "harness/measure/sensing.h"

/* The samples are spread over the first number of starts. Where that is cheap, more starts follow, for the
 * interval of the load time: that needs six, and a target's very first does not count. */
enum { STARTS = 3, STARTS_FOR_LOAD_TIME = 6 };

typedef struct {
    Side *sides;
    Measurement *measurements;
    size_t count;
    int64_t load_ns, warmup_ns; /* of the latest start, over all sides */
    bool senses;                /* in this turn */
    double lengthened_s;
} Lineup;

/* A request that a suspension has spoiled is followed by another. */
static bool take(Lineup *lineup, size_t index, const Case *spec, Sample sample, Error *err) {
    Side *side = &lineup->sides[index];
    Result *result = lineup->measurements[index].results;
    sample.block = side->starts - 1;
    bool ok = true;
    for (bool again = false; ok && (!again || result->samples[result->sample_count - 1].suspended);
         again = true) {
        sample.prompt = again ? bench_next(side->bench, spec) : sample.prompt;
        ok = lineup->senses && !sample.warmup
                 ? sensing_exchange(side, spec, sample, NULL, result, &lineup->lengthened_s, err)
                 : exchange_whole(side, spec, sample, NULL, result, err);
    }
    if (lineup->count > 1)
        side_freeze(side, false);
    return ok;
}

/* The next is taken to be as large as the largest so far. */
static bool check_room(const Lineup *lineup, size_t index, Error *err) {
    int64_t largest = 0;
    for (size_t i = 0; i < index && !lineup->sides[index].running; i++)
        largest = MAX(largest, process_tree_peak_bytes(&lineup->sides[i].target->child.tree));
    uint64_t available = largest ? host_available_bytes() : 0;
    return !available || (double)largest <= 0.9 * (double)available ||
           FAIL(err, "a target takes %.0f MB, and only %.0f MB are left for the next", (double)largest / 1e6,
                (double)available / 1e6);
}

static bool start_and_warm_up(Lineup *lineup, const Case *spec, Error *err) {
    lineup->load_ns = lineup->warmup_ns = 0;
    for (size_t i = 0; i < lineup->count; i++) {
        Side *side = &lineup->sides[i];
        if (!check_room(lineup, i, err) || !side_start(side, err))
            return false;
        int64_t ready_ns = side_now_ns(side);
        for (int64_t taken = 0; taken < spec->warmup; taken++)
            if (!take(lineup, i, spec, (Sample){.warmup = true, .prompt = bench_next(side->bench, spec)},
                      err))
                return false;
        if (lineup->count > 1)
            side_freeze(side, false);
        lineup->load_ns += side->load_ns;
        lineup->warmup_ns += side_now_ns(side) - ready_ns;
    }
    return true;
}

static void stop_all(const Lineup *lineup) {
    for (size_t i = 0; i < lineup->count; i++)
        side_stop(&lineup->sides[i]);
}

static bool take_turns(Lineup *lineup, size_t turn, Error *err) {
    const Case *spec = &lineup->measurements->spec;
    Bench *bench = lineup->sides->bench;
    Sample sample = {.prompt = bench_next(bench, spec)};
    bool ok = true;
    for (size_t i = 0; ok && i < lineup->count; i++) {
        size_t index = (turn + i) % lineup->count;
        progress_status(bench->progress, "%s: sample %zu of %s", spec->name, turn + 1,
                        bench->run->subjects[lineup->sides[index].subject].label);
        ok = take(lineup, index, spec, sample, err);
    }
    return ok;
}

/* All of the case's requests go to one fresh start of each side. */
static bool endure(Lineup *lineup, double budget_s, Error *err) {
    const Case *spec = &lineup->measurements->spec;
    bool timed = spec->endurance == ENDURANCE_TIMED;
    size_t most = timed ? MOST_ENDURANCE_REQUESTS : case_endurance_requests(spec);
    double limit_s = timed ? spec->time_s : budget_s > 0 ? budget_s : INFINITY, spent_s = 0;
    stop_all(lineup);
    if (!start_and_warm_up(lineup, spec, err))
        return false;
    int64_t began_ns = side_now_ns(lineup->sides);
    for (size_t taken = 0; taken < most && (!taken || spent_s < limit_s); taken++) {
        double pause_s = timed ? plan_soak_pause_s(limit_s, spent_s, taken) : 0;
        lineup->senses = taken < USUAL_WINDOWS;
        if (!side_idle(lineup->sides, side_now_ns(lineup->sides) + s_to_ns(pause_s), err) ||
            !take_turns(lineup, taken, err))
            return false;
        spent_s = ns_to_s(side_now_ns(lineup->sides) - began_ns);
    }
    stop_all(lineup);
    return true;
}

/* Each start is recorded by its warm-up. */
static bool add_starts(Lineup *lineup, const Case *rewarming, int64_t starts, double room_s, Error *err) {
    bool began_cold = lineup->measurements->results->samples->start == 0;
    int64_t more = STARTS_FOR_LOAD_TIME + began_cold - starts;
    double start_s = ns_to_s(lineup->load_ns + lineup->warmup_ns) / (double)lineup->count;
    if (starts < STARTS || !rewarming->warmup || !lineup->load_ns || (double)more * start_s > room_s)
        return true;
    for (; more > 0; more--) {
        stop_all(lineup);
        if (!start_and_warm_up(lineup, rewarming, err))
            return false;
    }
    return true;
}

bool measure_lineup(Side *sides, Measurement *measurements, size_t count, double budget_s, Error *err) {
    Lineup lineup = {.sides = sides, .measurements = measurements, .count = count};
    const Case *spec = &measurements->spec;
    const Case rewarming = case_for_rewarming(spec);
    for (size_t i = 0; i < count; i++)
        process_tree_reset_peak(&sides[i].target->child.tree);
    progress_status(sides->bench->progress, "%s: starting and warming up", spec->name);
    if (spec->endurance)
        return endure(&lineup, budget_s, err);
    if (!start_and_warm_up(&lineup, spec, err))
        return false;

    /* From here on, times are for one side. */
    double share = 1 / (double)count, time_s = budget_s > 0 ? fmin(spec->time_s, budget_s) : spec->time_s;
    double warmup_s = share * ns_to_s(lineup.warmup_ns);
    bool cheap = share * case_restart_s(spec, lineup.load_ns, lineup.warmup_ns) <= fmax(time_s / 4, 0.5);
    int64_t sampling_ns = side_now_ns(sides), planned = spec->max_samples, starts = 1;
    for (int64_t taken = 0; taken < planned;) {
        bool restarts = cheap && taken && taken * STARTS >= planned * starts;
        lineup.senses = cheap ? restarts || !taken : taken < USUAL_WINDOWS;
        if (restarts) {
            starts++;
            stop_all(&lineup);
            if (!start_and_warm_up(&lineup, &rewarming, err))
                return false;
        }
        if (!take_turns(&lineup, (size_t)taken++, err))
            return false;
        /* Planned anew from the pace so far, since the machine's speed drifts. */
        double spent_s = share * ns_to_s(side_now_ns(sides) - sampling_ns),
               pace_s = (spent_s - share * lineup.lengthened_s) / (double)taken;
        planned = (int64_t)fmin(fmax(time_s / pace_s, (double)spec->min_samples), (double)spec->max_samples);
        if (budget_s > 0 && taken >= 2 && warmup_s + spent_s + pace_s > budget_s)
            break;
    }
    if (cheap && !add_starts(&lineup, &rewarming, starts, time_s / 2, err))
        return false;
    if (cheap)
        stop_all(&lineup);
    return true;
}
