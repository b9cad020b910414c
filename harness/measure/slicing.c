#include "harness/measure/slicing.h"

#include "common/util/alloc.h"

/* Shorter turns share more of the noise, and each costs this process a few system calls for every thread. So
 * they are as short as this share of a core pays for, which leaves room under 1% for the restarts. */
#define OWN_CPU_SHARE 0.007
#define SHORTEST_TURN_NS (5 * NS_PER_MS)
#define FIRST_TURN_NS (16 * NS_PER_MS)
#define LONGEST_TURN_NS (30 * NS_PER_MS)

/* Shorter than the others, so it hides more of a short wait, and what a check misses does little harm. */
#define CHECK_TURN_NS (4 * NS_PER_MS)

static void adapt_turn(Slicer *slicer, int64_t cpu_ns, int64_t elapsed_ns) {
    double excess = (double)cpu_ns / (double)MAX(elapsed_ns, 1) / OWN_CPU_SHARE;
    slicer->turn_ns = (int64_t)((double)slicer->turn_ns * MIN(MAX(excess, 0.7), 1.4));
    slicer->turn_ns = MIN(MAX(slicer->turn_ns, SHORTEST_TURN_NS), LONGEST_TURN_NS);
}

/* The side that gets through the stage first is held, which keeps the next stage paired too. */
static bool run_stage(TimedRequest pair[2], Stage stage, int64_t turn_ns, size_t first, Error *err) {
    for (size_t which = first; pair[BASE].stage == stage || pair[HEAD].stage == stage; which = 1 - which) {
        if (pair[which].stage != stage)
            continue;
        if (!timed_request_run(&pair[which], pair[1 - which].stage == stage ? turn_ns : 0, err))
            return false;
        timed_request_pause(&pair[which]);
    }
    return true;
}

bool slicer_run(Slicer *slicer, RunningTarget sides[2], const Request *request, size_t block,
                ThreadActivity *activities, Result results[2], Error *err) {
    slicer->turn_ns = slicer->turn_ns ? slicer->turn_ns : FIRST_TURN_NS;

    bool checks = activities && !activities->rough;
    int64_t turn_ns = checks ? CHECK_TURN_NS : slicer->turn_ns;
    Clock *clock = sides->target->clock;
    int64_t began_ns = running_target_now_ns(sides), cpu_before_ns = clock->own_cpu_ns(clock);
    TimedRequest pair[2];
    for (size_t side = BASE; side <= HEAD; side++) {
        running_target_freeze(&sides[side], checks);
        timed_request_init(&pair[side], &sides[side], request, (Sample){.sliced = true, .block = block});
        pair[side].activity = activities ? &activities[side] : NULL;
    }
    bool ok = true;
    for (Stage stage = STAGE_FILL; ok && stage < STAGE_DONE; stage++)
        ok = run_stage(pair, stage, stage == STAGE_FILL ? 0 : turn_ns, rng_below(&slicer->order, 2), err);
    for (size_t side = BASE; side <= HEAD; side++) {
        if (ok)
            timed_request_finish(&pair[side], &results[side]);
        timed_request_release(&pair[side]);
    }
    if (!checks)
        adapt_turn(slicer, clock->own_cpu_ns(clock) - cpu_before_ns, running_target_now_ns(sides) - began_ns);
    return ok;
}
