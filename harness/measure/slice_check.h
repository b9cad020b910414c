/* Checks that slicing is valid. It is not if some of a side's work goes on while that side is frozen, such as
 * a sleep, I/O or a GPU's work, because the side's clock would miss that time. One check compares a whole
 * request with a sliced one to the same processes. See "When slicing is invalid" in docs/internals/method.md.
 *
 * A zeroed SliceCheck has made no checks. */
#pragma once

#include "harness/measure/timed_request.h"

/* In rising order of doubt. */
typedef enum {
    SLICING_VALID,
    SLICING_UNPROVEN, /* there have been too few checks to tell */
    SLICING_DOUBTFUL, /* there is some evidence against it */
    SLICING_INVALID,
} SlicingState;

/* The ways in which work that goes on in a frozen side can show. */
typedef enum {
    SYMPTOM_IDLE,         /* the side's threads are idle for much of a whole request */
    SYMPTOM_THREAD_WAITS, /* a thread waits much less when it is sliced */
    SYMPTOM_TIME_SHRINKS, /* a stage takes much less time when it is sliced */
    SYMPTOM_GAP_NARROWS,  /* the side gains on the other side when they are sliced */
} SymptomKind;

/* One symptom in one stage of one side, and how often it has been seen. */
typedef struct {
    SymptomKind kind;
    size_t side;
    Stage stage;
    size_t seen;       /* in this many checks */
    double total_size; /* summed over those checks, each as a fraction of the time */
} Symptom;

typedef struct {
    Symptom *symptoms;
    size_t symptom_count;
    size_t checks;
    /* For the prompt and for generation, a value from each check: the fraction of head's time that slicing
     * hid, less the fraction of base's. */
    double *excesses[2];
    char obstacle[200]; /* a reason that rules slicing out at once, or "" */
} SliceCheck;

/* Looks for an obstacle in the side itself, before any request. `which` is BASE or HEAD. */
void slice_check_side(SliceCheck *check, size_t which, const RunningTarget *side);
/* The first half of a check, after the whole pair. It may be enough to rule slicing out. */
void slice_check_whole(SliceCheck *check, const ThreadActivity whole[2]);
/* Whether any thread waited for long enough to matter. If none did, the sliced pair needs only its times. */
bool slice_check_saw_waits(const ThreadActivity whole[2]);
/* The second half of a check, after the sliced pair. */
void slice_check_sliced(SliceCheck *check, const ThreadActivity whole[2], const ThreadActivity sliced[2]);
/* If the state is SLICING_DOUBTFUL or worse, the evidence is appended to `why`, which may be NULL. */
SlicingState slice_check_state(const SliceCheck *check, Buf *why);
/* The fraction of a stage's time by which slicing has favoured head, or base if it is negative. The estimate
 * is moved towards 0 by its standard error, so that noise alone seldom gives a bias. */
double slice_check_bias(const SliceCheck *check, Stage stage);
void slice_check_release(SliceCheck *check);
