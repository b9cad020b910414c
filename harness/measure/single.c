#include "harness/measure/single.h"

#include <math.h>

#include "common/base/alloc.h"

enum { STARTS = 3 };

static bool take(Side *side, const Case *spec, bool warmup, Result *result, Error *err) {
    Request request = bench_request(side->bench, spec);
    bool ok = side_measure(side, &request, warmup, side->starts - 1, result, err);
    request_release(&request);
    return ok;
}

static bool start_warm(Side *side, const Case *spec, Result *result, Error *err) {
    progress_status(side->bench->progress, "%s: starting and warming up", spec->name);
    bool ok = side_start(side, err);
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
    int64_t began_ns = side_now_ns(side);
    bool was_running = side->running;
    if (!start_warm(side, spec, result, err))
        return false;
    began_ns += was_running ? 0 : side->load_ns;

    double time_s = budget_s > 0 ? fmin(spec->time_s, budget_s) : spec->time_s;
    int64_t restart_ns = side->load_ns + (spec->warmup > 1 ? side_now_ns(side) - began_ns : 0);
    bool cheap = ns_to_s(restart_ns) <= fmax(time_s / 4, 0.5);
    int64_t sampling_ns = side_now_ns(side), planned = spec->max_samples, starts = 1;
    for (int64_t taken = 0; taken < planned;) {
        if (cheap && taken && taken * STARTS >= planned * starts) {
            starts++;
            side_stop(side);
            if (!start_warm(side, &rewarming, result, err))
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
