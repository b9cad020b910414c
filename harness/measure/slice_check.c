#include "harness/measure/slice_check.h"

#include <math.h>
#include <stdio.h>

#include "common/base/alloc.h"

/* A sign counts if all of the first few checks show it, or most of many. With no sign, fewer are enough. */
enum { CLEAN_CHECKS = 2, FEW_CHECKS = 3, MANY_CHECKS = 7 };

/* Shares of a whole request in which a side's threads are busy, all added up. */
#define IDLE_BELOW 0.7
#define PLAINLY_IDLE_BELOW 0.3
/* A thread that is busy for less than this share is mostly seen reacting to the freezing. */
#define WORKING_FROM 0.1
/* A wait is allowed to lose this share of a stage, or this much time, to slicing. */
#define TOLERATED_SHARE 0.0075
#define TOLERATED_NS 400000
#define TOLERATED_OF_QUEUEING 0.2
/* Slicing hides about half of a wait for the clock. A wait for the side's other threads changes its length
 * with the machine's speed, and keeps its share of the stage. So both must fall, to under these parts. */
#define WAIT_TIME_FALLS_TO 0.85
#define WAIT_SHARE_FALLS_TO 0.93
/* Two requests' times differ by less than this on all but the noisiest machines. */
#define SHRINKS_BY 0.3
#define GAP_NARROWS_BY 0.02

void slice_check_side(SliceCheck *check, size_t which, const Side *side) {
    static const char *const ACCELERATORS[] = {"/dev/nvidia", "/dev/kfd",    "/dev/dri/",
                                               "/dev/dxg",    "/dev/accel/", NULL};
    char *device = process_tree_open_file(&side->target->child.tree, ACCELERATORS);
    if (side->target->detached)
        snprintf(check->obstacle, sizeof check->obstacle, "%s %s", side_name(which), side->target->detached);
    else if (!side->target->kind->freezer)
        snprintf(check->obstacle, sizeof check->obstacle, "%s cannot be frozen", side_name(which));
    else if (device)
        snprintf(check->obstacle, sizeof check->obstacle,
                 "%s has %.80s open, and a GPU works on while it is frozen", side_name(which), device);
    free(device);
}

static void note(SliceCheck *check, Sign key, bool seen, double size) {
    if (!seen)
        return;
    Sign *sign = check->signs, *end = sign ? sign + check->sign_count : NULL;
    while (sign != end && (sign->kind != key.kind || sign->side != key.side || sign->stage != key.stage ||
                           sign->thread != key.thread))
        sign++;
    if (sign == end)
        *(sign = PUSH(check->signs, check->sign_count)) = key;
    sign->seen++;
    sign->sizes += size;
}

#define IDLE_TEXT                                                                                            \
    "%s is busy for only %.0f%% of a request, and a sleep, I/O or another process goes on while it is "      \
    "frozen"

void slice_check_whole(SliceCheck *check, const Watch whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = watch_total_share(&whole[side]);
        if (!whole[side].activity[STAGE_DONE].count)
            snprintf(check->obstacle, sizeof check->obstacle,
                     "this system does not tell when threads wait, so slicing cannot be checked");
        else if (!check->checks && busy < PLAINLY_IDLE_BELOW)
            snprintf(check->obstacle, sizeof check->obstacle, IDLE_TEXT, side_name(side), 100 * busy);
    }
}

/* On a busy machine a thread also waits for another that has lost its CPU, and slicing changes how often. */
static double tolerated_ns(const Watch *whole, Stage stage, size_t place) {
    pid_t id = whole->activity[stage + 1].threads[place].id;
    return fmax(TOLERATED_SHARE * watch_span_ns(whole, stage, stage + 1), TOLERATED_NS) +
           TOLERATED_OF_QUEUEING * watch_others_queued_ns(whole, stage, stage + 1, id);
}

/* The share of the stage for which a working thread waited, or 0 if that is too little to matter. */
static double waiting_share(const Watch *whole, Stage stage, size_t place) {
    double waits =
        1 - watch_busy_share(whole, stage, stage + 1, whole->activity[stage + 1].threads[place].id);
    return 1 - waits >= WORKING_FROM &&
                   waits * watch_span_ns(whole, stage, stage + 1) > tolerated_ns(whole, stage, place)
               ? waits
               : 0;
}

bool slice_check_saw_waits(const Watch whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++)
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            for (size_t place = 0; place < whole[side].activity[stage + 1].count; place++)
                if (waiting_share(&whole[side], stage, place) > 0)
                    return true;
    return false;
}

/* A thread that waits for the clock or a device is busier when sliced, because part of the wait passes in the
 * other side's turns. One that waits for its own side's threads is not. A thread that spins through such a
 * wait is always busy, and shows only in the stage's time. */
static void check_stage(SliceCheck *check, size_t side, Stage stage, const Watch *whole,
                        const Watch *sliced) {
    Stage next = stage + 1;
    double whole_ns = watch_span_ns(whole, stage, next), sliced_ns = watch_span_ns(sliced, stage, next);
    if (whole_ns < 5 * TOLERATED_NS || sliced_ns <= 0)
        return;
    double shrink = 1 - sliced_ns / whole_ns;
    note(check, (Sign){.kind = SIGN_TIME_SHRINKS, .side = side, .stage = stage}, shrink > SHRINKS_BY, shrink);
    const Activity *activity = &whole->activity[next];
    /* A thread's id changes with each start, and its place among the others does not. */
    for (size_t place = 0; place < activity->count; place++) {
        double waits = waiting_share(whole, stage, place), waits_ns = waits * whole_ns;
        double still = fmax(1 - watch_busy_share(sliced, stage, next, activity->threads[place].id), 0),
               still_ns = still * sliced_ns;
        note(check, (Sign){.kind = SIGN_THREAD_WAITS, .side = side, .stage = stage, .thread = place},
             waits_ns - still_ns > tolerated_ns(whole, stage, place) &&
                 still_ns < WAIT_TIME_FALLS_TO * waits_ns && still < WAIT_SHARE_FALLS_TO * waits,
             waits);
    }
}

/* If only one side spins through a wait, the two are closer when sliced. Noise does that half of the time
 * too. */
static void check_gap(SliceCheck *check, Stage stage, const Watch whole[2], const Watch sliced[2]) {
    double shrinks[2];
    for (size_t side = BASE; side <= HEAD; side++)
        shrinks[side] = 1 - watch_span_ns(&sliced[side], stage, stage + 1) /
                                watch_span_ns(&whole[side], stage, stage + 1);
    for (size_t side = BASE; side <= HEAD; side++)
        note(check, (Sign){.kind = SIGN_GAP_NARROWS, .side = side, .stage = stage},
             watch_span_ns(&whole[side], stage, stage + 1) >= 5 * TOLERATED_NS &&
                 shrinks[side] - shrinks[1 - side] > GAP_NARROWS_BY,
             shrinks[side] - shrinks[1 - side]);
}

void slice_check_sliced(SliceCheck *check, const Watch whole[2], const Watch sliced[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = watch_total_share(&whole[side]);
        note(check, (Sign){.kind = SIGN_IDLE, .side = side}, busy < IDLE_BELOW, busy);
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            check_stage(check, side, stage, &whole[side], &sliced[side]);
    }
    for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
        check_gap(check, stage, whole, sliced);
    check->checks++;
}

static SlicingState state_of(const Sign *sign, size_t checks) {
    if (sign->kind == SIGN_GAP_NARROWS)
        return sign->seen < checks    ? SLICING_VALID
               : checks > MANY_CHECKS ? SLICING_INVALID
                                      : SLICING_UNPROVEN;
    if (checks >= MANY_CHECKS)
        return 2 * sign->seen > checks ? SLICING_INVALID : SLICING_VALID;
    /* Times are much noisier than shares. */
    if (checks >= FEW_CHECKS + (sign->kind == SIGN_TIME_SHRINKS ? 2U : 0U) && sign->seen == checks)
        return SLICING_INVALID;
    return 2 * sign->seen >= checks ? SLICING_DOUBTFUL : SLICING_VALID;
}

static void explain(const Sign *sign, Buf *why) {
    const char *side = side_name(sign->side), *stage = sign->stage == STAGE_PROMPT ? "prompt" : "generation";
    double pct = 100 * sign->sizes / (double)sign->seen;
    if (sign->kind == SIGN_IDLE)
        buf_printf(why, IDLE_TEXT, side, pct);
    else if (sign->kind == SIGN_THREAD_WAITS)
        buf_printf(why, "a thread of %s waits for %.0f%% of the %s, and that wait goes on while it is frozen",
                   side, pct, stage);
    else
        buf_printf(why, "%s's %s took %.0f%% less time when sliced, so its work goes on while it is frozen",
                   side, stage, pct);
}

SlicingState slice_check_state(const SliceCheck *check, Buf *why) {
    if (*check->obstacle) {
        if (why)
            buf_puts(why, check->obstacle);
        return SLICING_INVALID;
    }
    SlicingState state = check->checks < CLEAN_CHECKS ? SLICING_UNPROVEN : SLICING_VALID;
    const Sign *worst = NULL;
    for (size_t i = 0; i < check->sign_count; i++)
        if (state_of(&check->signs[i], check->checks) > state) {
            worst = &check->signs[i];
            state = state_of(worst, check->checks);
        }
    if (worst && why)
        explain(worst, why);
    return state;
}

void slice_check_release(SliceCheck *check) {
    free(check->signs);
    *check = (SliceCheck){0};
}
