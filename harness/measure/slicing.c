#include "harness/measure/slicing.h"

#include "common/util/alloc.h"

/* The shorter the turns, the more of the noise is common to both sides. But every turn costs tokpace a few
 * system calls for each of the target's threads. So turns are shortened until tokpace uses this fraction of a
 * core, which keeps its total use under 1% even with the restarts. */
#define OWN_CPU_FRACTION 0.007
#define SHORTEST_TURN_NS (5 * NS_PER_MS)
#define FIRST_TURN_NS (16 * NS_PER_MS)
#define LONGEST_TURN_NS (30 * NS_PER_MS)

/* A check of slicing uses shorter turns than any other pair. Those hide more of a short wait, so a wait that
 * a check cannot see does little harm to the other pairs. */
#define CHECK_TURN_NS (4 * NS_PER_MS)

void slicer_init(Slicer *slicer, uint64_t seed) {
    *slicer = (Slicer){.order = {seed}, .turn_ns = FIRST_TURN_NS};
}

/* Moves the turn's length a limited step towards the one at which tokpace would use OWN_CPU_FRACTION. */
static void adapt_turn(Slicer *slicer, int64_t cpu_ns, int64_t elapsed_ns) {
    double overuse = (double)cpu_ns / (double)MAX(elapsed_ns, 1) / OWN_CPU_FRACTION;
    slicer->turn_ns = (int64_t)((double)slicer->turn_ns * MIN(MAX(overuse, 0.7), 1.4));
    slicer->turn_ns = MIN(MAX(slicer->turn_ns, SHORTEST_TURN_NS), LONGEST_TURN_NS);
}

/* Gives the sides turns until both are through the stage. The side that finishes first stays frozen until the
 * other has finished too, so that they also run the next stage together. */
static bool run_stage(TimedRequest pair[2], Stage stage, int64_t turn_ns, size_t first, Error *err) {
    for (size_t side = first; pair[BASE].stage == stage || pair[HEAD].stage == stage; side = 1 - side) {
        if (pair[side].stage != stage)
            continue;
        if (!timed_request_run(&pair[side], pair[1 - side].stage == stage ? turn_ns : 0, err))
            return false;
        timed_request_pause(&pair[side]);
    }
    return true;
}

bool slicer_run(Slicer *slicer, RunningTarget sides[2], const Request *request, size_t block,
                ThreadActivity *activities, Result results[2], Error *err) {
    bool reads_threads = activities && !activities->times_only;
    int64_t turn_ns = reads_threads ? CHECK_TURN_NS : slicer->turn_ns;
    Clock *clock = sides->target->clock;
    int64_t began_ns = running_target_now_ns(sides), cpu_before_ns = clock->own_cpu_ns(clock);
    TimedRequest pair[2];
    for (size_t side = BASE; side <= HEAD; side++) {
        running_target_freeze(&sides[side], reads_threads);
        timed_request_init(&pair[side], &sides[side], request, (Sample){.sliced = true, .block = block});
        pair[side].activity = activities ? &activities[side] : NULL;
    }
    bool ok = true;
    /* Filling the context is not timed, so each side does that without turns. */
    for (Stage stage = STAGE_FILL; ok && stage < STAGE_DONE; stage++)
        ok = run_stage(pair, stage, stage == STAGE_FILL ? 0 : turn_ns, rng_below(&slicer->order, 2), err);
    for (size_t side = BASE; side <= HEAD; side++) {
        if (ok)
            timed_request_finish(&pair[side], &results[side]);
        timed_request_release(&pair[side]);
    }
    if (!reads_threads)
        adapt_turn(slicer, clock->own_cpu_ns(clock) - cpu_before_ns, running_target_now_ns(sides) - began_ns);
    return ok;
}
