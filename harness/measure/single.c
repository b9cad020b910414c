#include "harness/measure/single.h"

#include <math.h>

#include "common/base/alloc.h"
#include "harness/measure/exchange.h"

enum { STARTS = 3 };

/* A request that a suspension has spoiled is followed by another. */
static bool take(Side *side, const Case *spec, bool warmup, Result *result, Error *err) {
    bool ok = true;
    do {
        Request request = bench_request(side->bench, spec);
        ok = exchange_whole(side, &request, (Sample){.warmup = warmup, .block = side->starts - 1}, NULL,
                            result, err);
        request_release(&request);
    } while (ok && result->samples[result->sample_count - 1].suspended);
    return ok;
}

static bool warm_up(Side *side, const Case *spec, Result *result, Error *err) {
    bool ok = true;
    for (int64_t i = 0; ok && i < spec->warmup; i++)
        ok = take(side, spec, true, result, err);
    return ok;
}

bool measure_single(Side *side, Measurement *measurement, double budget_s, Error *err) {
    const Case *spec = &measurement->spec;
    const Progress *progress = side->bench->progress;
    const char *label = side->bench->run->subjects[side->subject].label;
    Result *result = &measurement->results[0];
    const Case rewarming = case_for_rewarming(spec);
    process_tree_reset_peak(&side->target->child.tree);
    progress_status(progress, "%s: starting and warming up", spec->name);
    if (!side_start(side, err))
        return false;
    int64_t began_ns = side_now_ns(side);
    if (!warm_up(side, spec, result, err))
        return false;

    double time_s = budget_s > 0 ? fmin(spec->time_s, budget_s) : spec->time_s;
    bool cheap = case_restart_s(spec, side->load_ns, side_now_ns(side) - began_ns) <= fmax(time_s / 4, 0.5);
    int64_t sampling_ns = side_now_ns(side), planned = spec->max_samples, starts = 1;
    for (int64_t taken = 0; taken < planned;) {
        if (cheap && taken && taken * STARTS >= planned * starts) {
            starts++;
            side_stop(side);
            if (!side_start(side, err) || !warm_up(side, &rewarming, result, err))
                return false;
        }
        progress_status(progress, "%s: sample %d of %s", spec->name, (int)taken + 1, label);
        if (!take(side, spec, false, result, err))
            return false;
        taken++;
        /* Planned anew from the pace so far, since the machine's speed drifts. */
        double pace_s = ns_to_s(side_now_ns(side) - sampling_ns) / (double)taken;
        planned = (int64_t)fmin(fmax(time_s / pace_s, (double)spec->min_samples), (double)spec->max_samples);
        if (budget_s > 0 && taken >= 2 && ns_to_s(side_now_ns(side) - began_ns) + pace_s > budget_s)
            break;
    }
    if (cheap)
        side_stop(side);
    return true;
}
