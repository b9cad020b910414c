#include "harness/measure/slice_check.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"

/* A symptom makes slicing invalid if all of the first FEW_CHECKS show it, or most of MANY_CHECKS. Times are
 * much noisier than busy fractions, so a symptom in the time needs more checks. With no symptom, CLEAN_CHECKS
 * are enough to call slicing valid. */
enum { CLEAN_CHECKS = 2, FEW_CHECKS = 3, FEW_CHECKS_OF_TIME = 5, MANY_CHECKS = 7 };

/* A side is idle if its threads together are busy for less than this fraction of a whole request. Below the
 * second fraction, the first check alone rules slicing out. */
#define IDLE_BELOW 0.7
#define PLAINLY_IDLE_BELOW 0.3
/* A thread that is busy for less than this fraction of a stage is ignored, since most of what it does is a
 * reaction to being frozen. */
#define WORKING_FROM 0.1
/* Slicing may hide a little of a wait: this fraction of the stage or this much time, whichever is more, plus
 * a fraction of the time that another thread was queued for a CPU. */
#define TOLERATED_FRACTION 0.0075
#define TOLERATED_NS 400000
#define TOLERATED_OF_QUEUEING 0.2
/* A stage that is shorter than this is not checked. */
#define SHORTEST_STAGE_NS (5 * TOLERATED_NS)
/* Slicing hides about half of a sleep. A wait for the side's other threads is harmless, and although its
 * length changes with the machine's speed, its fraction of the stage does not. So a wait counts as hidden
 * only if both its length and its fraction fall when sliced, to less than these multiples of what they were.
 */
#define WAIT_TIME_FALLS_TO 0.85
#define WAIT_FRACTION_FALLS_TO 0.93
/* A wait that both sides have cancels in their ratio, and the interval allows for a small difference between
 * them. So slicing ends only if it hides LARGE_HIDDEN_FRACTION of one side's stage, or LARGEST_BIAS more of
 * one side's stage than of the other's. */
#define LARGE_HIDDEN_FRACTION 0.15
#define LARGEST_BIAS 0.015
/* The chance, at one check, that noise is taken for such a bias. */
#define BIAS_ALPHA 0.01
/* A stage's time is a symptom if slicing shortens it by this fraction. Two requests differ by less than that
 * on all but the noisiest machines. */
#define SHRINKS_BY 0.3
/* It is also a symptom if slicing shortens one side's stage by this fraction more than the other side's. */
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

static void record_symptom(SliceCheck *check, SymptomKind kind, size_t side, Stage stage, double size) {
    for (size_t i = 0; i < check->symptom_count; i++) {
        Symptom *symptom = &check->symptoms[i];
        if (symptom->kind == kind && symptom->side == side && symptom->stage == stage) {
            symptom->seen++;
            symptom->total_size += size;
            return;
        }
    }
    *PUSH(check->symptoms, check->symptom_count) =
        (Symptom){.kind = kind, .side = side, .stage = stage, .seen = 1, .total_size = size};
}

static double stage_ns(const ThreadActivity *activity, Stage stage) {
    return thread_activity_span_ns(activity, stage, stage + 1);
}

#define IDLE_TEXT                                                                                            \
    "%s is busy for only %.0f%% of a request, and a sleep, I/O or another process goes on while it is "      \
    "frozen"

void slice_check_whole(SliceCheck *check, const ThreadActivity whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = thread_activity_total_fraction(&whole[side]);
        if (!whole[side].at_stage[STAGE_DONE].count)
            snprintf(check->obstacle, sizeof check->obstacle,
                     "this system does not tell when threads wait, so slicing cannot be checked");
        else if (!check->checks && busy < PLAINLY_IDLE_BELOW)
            snprintf(check->obstacle, sizeof check->obstacle, IDLE_TEXT, side_name(side), 100 * busy);
    }
}

/* How much of a thread's wait slicing may hide. On a busy machine a thread also waits for another thread that
 * has lost its CPU, and slicing changes how often that happens. */
static double tolerated_ns(const ThreadActivity *whole, Stage stage, pid_t thread) {
    return fmax(TOLERATED_FRACTION * stage_ns(whole, stage), TOLERATED_NS) +
           TOLERATED_OF_QUEUEING * thread_activity_others_queued_ns(whole, stage, stage + 1, thread);
}

/* The fraction of the stage for which a working thread waited, or 0 if that is too little to matter. */
static double waiting_fraction(const ThreadActivity *whole, Stage stage, pid_t thread) {
    double waiting = 1 - thread_activity_busy_fraction(whole, stage, stage + 1, thread);
    bool is_working = 1 - waiting >= WORKING_FROM;
    return is_working && waiting * stage_ns(whole, stage) > tolerated_ns(whole, stage, thread) ? waiting : 0;
}

bool slice_check_saw_waits(const ThreadActivity whole[2]) {
    for (size_t side = BASE; side <= HEAD; side++)
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++) {
            const Activity *at_end = &whole[side].at_stage[stage + 1];
            for (size_t i = 0; i < at_end->count; i++)
                if (waiting_fraction(&whole[side], stage, at_end->threads[i].id) > 0)
                    return true;
        }
    return false;
}

/* The fraction of the stage that slicing hid. A thread that sleeps or waits for a device seems busier when it
 * is sliced, because part of its wait passes in the other side's turns. A thread that waits for other threads
 * of its own side does not. */
static double hidden_fraction(Stage stage, const ThreadActivity *whole, const ThreadActivity *sliced) {
    Stage next = stage + 1;
    double whole_ns = stage_ns(whole, stage), sliced_ns = stage_ns(sliced, stage), hidden = 0;
    if (whole_ns < SHORTEST_STAGE_NS || sliced_ns <= 0 || sliced->times_only)
        return 0;
    const Activity *at_end = &whole->at_stage[next];
    for (size_t i = 0; i < at_end->count; i++) {
        pid_t thread = at_end->threads[i].id;
        double whole_wait = waiting_fraction(whole, stage, thread);
        double sliced_wait = fmax(1 - thread_activity_busy_fraction(sliced, stage, next, thread), 0);
        double whole_wait_ns = whole_wait * whole_ns, sliced_wait_ns = sliced_wait * sliced_ns;
        if (whole_wait_ns - sliced_wait_ns > tolerated_ns(whole, stage, thread) &&
            sliced_wait_ns < WAIT_TIME_FALLS_TO * whole_wait_ns &&
            sliced_wait < WAIT_FRACTION_FALLS_TO * whole_wait)
            hidden = fmax(hidden, (whole_wait_ns - sliced_wait_ns) / whole_ns);
    }
    if (thread_activity_has_lasting_threads(whole))
        return hidden;
    /* Where work moves from thread to thread, as it does in Go, one thread's waiting says little. The whole
     * process must then have become busier too, and the stage shorter. */
    double busier =
        thread_activity_cpu_fraction(sliced, stage, next) - thread_activity_cpu_fraction(whole, stage, next);
    return fmax(fmin(hidden, fmin(busier, 1 - sliced_ns / whole_ns)), 0);
}

/* A thread that spins through a wait is always busy, so that wait shows only as a shorter stage. Time that
 * the whole request spent queued for a CPU is not such a wait, and is subtracted. */
static void check_time(SliceCheck *check, size_t side, Stage stage, const ThreadActivity *whole,
                       const ThreadActivity *sliced) {
    double whole_ns = stage_ns(whole, stage), sliced_ns = stage_ns(sliced, stage);
    if (whole_ns < SHORTEST_STAGE_NS || sliced_ns <= 0)
        return;
    double shrink = 1 - sliced_ns / whole_ns;
    double queued = thread_activity_others_queued_ns(whole, stage, stage + 1, 0) / whole_ns;
    if (shrink - queued > SHRINKS_BY)
        record_symptom(check, SYMPTOM_TIME_SHRINKS, side, stage, shrink);
}

static void check_waits(SliceCheck *check, Stage stage, const ThreadActivity whole[2],
                        const ThreadActivity sliced[2]) {
    double hidden[2];
    for (size_t side = BASE; side <= HEAD; side++) {
        hidden[side] = hidden_fraction(stage, &whole[side], &sliced[side]);
        if (hidden[side] > LARGE_HIDDEN_FRACTION)
            record_symptom(check, SYMPTOM_THREAD_WAITS, side, stage, hidden[side]);
    }
    /* PUSH counts this copy up. The caller counts the check itself, once for both stages. */
    size_t count = check->checks;
    *PUSH(check->excesses[stage - STAGE_PROMPT], count) = hidden[HEAD] - hidden[BASE];
}

/* If only one side spins through a wait, slicing shortens that side's stage more than the other's. Noise
 * often does that too, so this symptom counts only if every check shows it. */
static void check_gap(SliceCheck *check, Stage stage, const ThreadActivity whole[2],
                      const ThreadActivity sliced[2]) {
    double shrinks[2];
    for (size_t side = BASE; side <= HEAD; side++)
        shrinks[side] = 1 - stage_ns(&sliced[side], stage) / stage_ns(&whole[side], stage);
    for (size_t side = BASE; side <= HEAD; side++) {
        double gain = shrinks[side] - shrinks[1 - side];
        if (stage_ns(&whole[side], stage) >= SHORTEST_STAGE_NS && gain > GAP_NARROWS_BY)
            record_symptom(check, SYMPTOM_GAP_NARROWS, side, stage, gain);
    }
}

void slice_check_sliced(SliceCheck *check, const ThreadActivity whole[2], const ThreadActivity sliced[2]) {
    for (size_t side = BASE; side <= HEAD; side++) {
        double busy = thread_activity_total_fraction(&whole[side]);
        /* This symptom belongs to the whole request, and not to one stage. */
        if (busy < IDLE_BELOW)
            record_symptom(check, SYMPTOM_IDLE, side, STAGE_DONE, busy);
        for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++)
            check_time(check, side, stage, &whole[side], &sliced[side]);
    }
    for (Stage stage = STAGE_PROMPT; stage < STAGE_DONE; stage++) {
        check_waits(check, stage, whole, sliced);
        check_gap(check, stage, whole, sliced);
    }
    check->checks++;
}

static SlicingState state_of_symptom(const Symptom *symptom, size_t checks) {
    if (symptom->kind == SYMPTOM_GAP_NARROWS) {
        if (symptom->seen < checks)
            return SLICING_VALID;
        return checks > MANY_CHECKS ? SLICING_INVALID : SLICING_UNPROVEN;
    }
    if (checks >= MANY_CHECKS)
        return 2 * symptom->seen > checks ? SLICING_INVALID : SLICING_VALID;
    size_t needed = symptom->kind == SYMPTOM_TIME_SHRINKS ? FEW_CHECKS_OF_TIME : FEW_CHECKS;
    if (checks >= needed && symptom->seen == checks)
        return SLICING_INVALID;
    return 2 * symptom->seen >= checks ? SLICING_DOUBTFUL : SLICING_VALID;
}

static const char *stage_name(Stage stage) {
    return stage == STAGE_PROMPT ? "prompt" : "generation";
}

static void describe_symptom(const Symptom *symptom, Buf *why) {
    const char *side = side_name(symptom->side), *stage = stage_name(symptom->stage);
    double pct = 100 * symptom->total_size / (double)symptom->seen;
    if (symptom->kind == SYMPTOM_IDLE)
        buf_printf(why, IDLE_TEXT, side, pct);
    else if (symptom->kind == SYMPTOM_THREAD_WAITS)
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
    if (check->checks < CLEAN_CHECKS)
        return 0;
    return copysign(fmax(fabs(excess.mean) - excess.standard_error, 0), excess.mean);
}

/* Slicing is in doubt if it favours one side by more than the interval can allow for. It is invalid once a
 * t-test proves a bias, or if the doubt outlasts many checks. */
static SlicingState state_of_bias(const SliceCheck *check, Stage stage, Buf *why) {
    MeanEstimate excess = excess_of(check, stage);
    if (fabs(slice_check_bias(check, stage)) <= LARGEST_BIAS)
        return SLICING_VALID;
    size_t favoured = excess.mean > 0 ? HEAD : BASE;
    if (why)
        buf_printf(why,
                   "a thread of %s waits: at least %.0f%% more of its %s than of %s's is a wait that goes on "
                   "while it is frozen",
                   side_name(favoured), 100 * fabs(excess.mean), stage_name(stage), side_name(1 - favoured));
    bool proven = check->checks >= FEW_CHECKS &&
                  fabs(excess.mean) > t_upper_quantile(BIAS_ALPHA, excess.df) * excess.standard_error;
    return proven || check->checks >= 2 * MANY_CHECKS ? SLICING_INVALID : SLICING_DOUBTFUL;
}

SlicingState slice_check_state(const SliceCheck *check, Buf *why) {
    if (*check->obstacle) {
        if (why)
            buf_puts(why, check->obstacle);
        return SLICING_INVALID;
    }
    SlicingState state = check->checks < CLEAN_CHECKS ? SLICING_UNPROVEN : SLICING_VALID;
    const Symptom *worst = NULL;
    for (size_t i = 0; i < check->symptom_count; i++)
        if (state_of_symptom(&check->symptoms[i], check->checks) > state) {
            worst = &check->symptoms[i];
            state = state_of_symptom(worst, check->checks);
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
        describe_symptom(worst, why);
    return state;
}

void slice_check_release(SliceCheck *check) {
    free(check->symptoms);
    free(check->excesses[0]);
    free(check->excesses[1]);
    *check = (SliceCheck){0};
}
