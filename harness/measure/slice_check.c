#include "harness/measure/slice_check.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"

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
/* A wait that both sides have cancels in their ratio, and a small difference is allowed for in the interval.
 * So slicing ends only if it hides this share of a side's stage, or this much more of one side's than the
 * other's. */
#define LARGE_HIDDEN_SHARE 0.15
#define LARGEST_BIAS 0.015
/* The chance that noise passes for such a difference, at one check. */
#define BIAS_ERROR 0.01
/* Two requests' times differ by less than this on all but the noisiest machines. */
#define SHRINKS_BY 0.3
#define GAP_NARROWS_BY 0.02

void slice_check_side(SliceCheck *check, size_t which, const RunningTarget *side) {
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
    while (sign != end && (sign->kind != key.kind || sign->side != key.side || sign->stage != key.stage))
        sign++;
    if (sign == end)
        *(sign = PUSH(check->signs, check->sign_count)) = key;
    sign->seen++;
    sign->sizes += size;
}

#define IDLE_TEXT                                                                                            \
    "%s is busy for only %.0f%% of a request, and a sleep, I/O or another process goes on while it is "      \
    "frozen"

void slice_check_whole(SliceCheck *check, const ThreadActivity whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = thread_activity_total_share(&whole[side]);
        if (!whole[side].at_stage[STAGE_DONE].count)
            snprintf(check->obstacle, sizeof check->obstacle,
                     "this system does not tell when threads wait, so slicing cannot be checked");
        else if (!check->checks && busy < PLAINLY_IDLE_BELOW)
            snprintf(check->obstacle, sizeof check->obstacle, IDLE_TEXT, side_name(side), 100 * busy);
    }
}

/* On a busy machine a thread also waits for another that has lost its CPU, and slicing changes how often. */
static double tolerated_ns(const ThreadActivity *whole, Stage stage, size_t place) {
    pid_t id = whole->at_stage[stage + 1].threads[place].id;
    return fmax(TOLERATED_SHARE * thread_activity_span_ns(whole, stage, stage + 1), TOLERATED_NS) +
           TOLERATED_OF_QUEUEING * thread_activity_others_queued_ns(whole, stage, stage + 1, id);
}

/* The share of the stage for which a working thread waited, or 0 if that is too little to matter. */
static double waiting_share(const ThreadActivity *whole, Stage stage, size_t place) {
    double waits =
        1 - thread_activity_busy_share(whole, stage, stage + 1, whole->at_stage[stage + 1].threads[place].id);
    return 1 - waits >= WORKING_FROM && waits * thread_activity_span_ns(whole, stage, stage + 1) >
                                            tolerated_ns(whole, stage, place)
               ? waits
               : 0;
}

bool slice_check_saw_waits(const ThreadActivity whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++)
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            for (size_t place = 0; place < whole[side].at_stage[stage + 1].count; place++)
                if (waiting_share(&whole[side], stage, place) > 0)
                    return true;
    return false;
}

/* The share of the stage that slicing hid. A thread that waits for the clock or a device is busier when
 * sliced, because part of the wait passes in the other side's turns. One that waits for its own side's
 * threads is not. */
static double hidden_share(Stage stage, const ThreadActivity *whole, const ThreadActivity *sliced) {
    Stage next = stage + 1;
    double whole_ns = thread_activity_span_ns(whole, stage, next),
           sliced_ns = thread_activity_span_ns(sliced, stage, next), hidden = 0;
    if (whole_ns < 5 * TOLERATED_NS || sliced_ns <= 0 || sliced->rough)
        return 0;
    const Activity *activity = &whole->at_stage[next];
    for (size_t place = 0; place < activity->count; place++) {
        double waits = waiting_share(whole, stage, place), waits_ns = waits * whole_ns;
        double still =
                   fmax(1 - thread_activity_busy_share(sliced, stage, next, activity->threads[place].id), 0),
               still_ns = still * sliced_ns;
        if (waits_ns - still_ns > tolerated_ns(whole, stage, place) &&
            still_ns < WAIT_TIME_FALLS_TO * waits_ns && still < WAIT_SHARE_FALLS_TO * waits)
            hidden = fmax(hidden, (waits_ns - still_ns) / whole_ns);
    }
    if (thread_activity_has_lasting_threads(whole))
        return hidden;
    /* Where work moves from thread to thread, as in Go, one thread's share says little. The whole process
     * must have become busier too, and the stage shorter. */
    double busier =
        thread_activity_cpu_share(sliced, stage, next) - thread_activity_cpu_share(whole, stage, next);
    return fmax(fmin(hidden, fmin(busier, 1 - sliced_ns / whole_ns)), 0);
}

/* A thread that spins through a wait is always busy, and shows only in the stage's time. Time that the whole
 * request lost in a CPU's queue is no such wait. */
static void check_time(SliceCheck *check, size_t side, Stage stage, const ThreadActivity *whole,
                       const ThreadActivity *sliced) {
    double whole_ns = thread_activity_span_ns(whole, stage, stage + 1),
           sliced_ns = thread_activity_span_ns(sliced, stage, stage + 1);
    if (whole_ns < 5 * TOLERATED_NS || sliced_ns <= 0)
        return;
    double shrink = 1 - sliced_ns / whole_ns,
           queued = thread_activity_others_queued_ns(whole, stage, stage + 1, 0) / whole_ns;
    note(check, (Sign){.kind = SIGN_TIME_SHRINKS, .side = side, .stage = stage}, shrink - queued > SHRINKS_BY,
         shrink);
}

static void check_waits(SliceCheck *check, Stage stage, const ThreadActivity whole[2],
                        const ThreadActivity sliced[2]) {
    double hidden[2];
    for (size_t side = BASE; side <= HEAD; side++) {
        hidden[side] = hidden_share(stage, &whole[side], &sliced[side]);
        note(check, (Sign){.kind = SIGN_THREAD_WAITS, .side = side, .stage = stage},
             hidden[side] > LARGE_HIDDEN_SHARE, hidden[side]);
    }
    size_t count = check->checks;
    *PUSH(check->excesses[stage - STAGE_PROMPT], count) = hidden[HEAD] - hidden[BASE];
}

/* If only one side spins through a wait, the two are closer when sliced. Noise does that half of the time
 * too. */
static void check_gap(SliceCheck *check, Stage stage, const ThreadActivity whole[2],
                      const ThreadActivity sliced[2]) {
    double shrinks[2];
    for (size_t side = BASE; side <= HEAD; side++)
        shrinks[side] = 1 - thread_activity_span_ns(&sliced[side], stage, stage + 1) /
                                thread_activity_span_ns(&whole[side], stage, stage + 1);
    for (size_t side = BASE; side <= HEAD; side++)
        note(check, (Sign){.kind = SIGN_GAP_NARROWS, .side = side, .stage = stage},
             thread_activity_span_ns(&whole[side], stage, stage + 1) >= 5 * TOLERATED_NS &&
                 shrinks[side] - shrinks[1 - side] > GAP_NARROWS_BY,
             shrinks[side] - shrinks[1 - side]);
}

void slice_check_sliced(SliceCheck *check, const ThreadActivity whole[2], const ThreadActivity sliced[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = thread_activity_total_share(&whole[side]);
        note(check, (Sign){.kind = SIGN_IDLE, .side = side}, busy < IDLE_BELOW, busy);
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            check_time(check, side, stage, &whole[side], &sliced[side]);
    }
    for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++) {
        check_waits(check, stage, whole, sliced);
        check_gap(check, stage, whole, sliced);
    }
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

static const char *stage_name(Stage stage) {
    return stage == STAGE_PROMPT ? "prompt" : "generation";
}

static void explain(const Sign *sign, Buf *why) {
    const char *side = side_name(sign->side), *stage = stage_name(sign->stage);
    double pct = 100 * sign->sizes / (double)sign->seen;
    if (sign->kind == SIGN_IDLE)
        buf_printf(why, IDLE_TEXT, side, pct);
    else if (sign->kind == SIGN_THREAD_WAITS)
        buf_printf(
            why, "a thread of %s waits: at least %.0f%% of its %s is a wait that goes on while it is frozen",
            side, pct, stage);
    else
        buf_printf(why, "%s's %s took %.0f%% less time when sliced, so its work goes on while it is frozen",
                   side, stage, pct);
}

static MeanEstimate excess_of(const SliceCheck *check, Stage stage) {
    return estimate_mean(check->excesses[stage - STAGE_PROMPT], check->checks);
}

double slice_check_bias(const SliceCheck *check, Stage stage) {
    MeanEstimate excess = excess_of(check, stage);
    return check->checks < CLEAN_CHECKS
               ? 0
               : copysign(fmax(fabs(excess.mean) - excess.standard_error, 0), excess.mean);
}

/* Whether slicing hides more of one side's time than the interval can allow for. */
static SlicingState state_of_bias(const SliceCheck *check, Stage stage, Buf *why) {
    MeanEstimate excess = excess_of(check, stage);
    if (fabs(slice_check_bias(check, stage)) <= LARGEST_BIAS)
        return SLICING_VALID;
    if (why)
        buf_printf(why,
                   "a thread of %s waits: at least %.0f%% more of its %s than of %s's is a wait that goes on "
                   "while it is frozen",
                   side_name(excess.mean > 0), 100 * fabs(excess.mean), stage_name(stage),
                   side_name(excess.mean <= 0));
    bool proven = check->checks >= FEW_CHECKS &&
                  fabs(excess.mean) > t_upper_quantile(BIAS_ERROR, excess.df) * excess.standard_error;
    return proven || check->checks >= 2 * MANY_CHECKS ? SLICING_INVALID : SLICING_DOUBTFUL;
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
    Stage biased = STAGE_DONE;
    for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
        if (state_of_bias(check, stage, NULL) > state) {
            biased = stage;
            state = state_of_bias(check, stage, NULL);
        }
    if (biased != STAGE_DONE)
        state_of_bias(check, biased, why);
    else if (worst && why)
        explain(worst, why);
    return state;
}

void slice_check_release(SliceCheck *check) {
    free(check->signs);
    free(check->excesses[0]);
    free(check->excesses[1]);
    *check = (SliceCheck){0};
}
