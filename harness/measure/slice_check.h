/* Finds work that goes on while a side is frozen, and that slicing would therefore leave uncounted. A check
 * sets a whole request beside a sliced one to the same processes. A zeroed SliceCheck has seen nothing. */
#pragma once

#include "harness/measure/timed_request.h"

/* In rising order of doubt. */
typedef enum { SLICING_VALID, SLICING_UNPROVEN, SLICING_DOUBTFUL, SLICING_INVALID } SlicingState;

/* One way in which one side could show such work, and how often it has. */
typedef struct {
    enum { SIGN_IDLE, SIGN_THREAD_WAITS, SIGN_TIME_SHRINKS, SIGN_GAP_NARROWS } kind;
    size_t side;
    Stage stage;
    size_t seen;
    double sizes; /* the sum of the shares of time in which it was seen */
} Sign;

typedef struct {
    Sign *signs;
    size_t sign_count;
    size_t checks;
    /* For the prompt and for generation: how much more of head's time than of base's each check found hidden.
     */
    double *excesses[2];
    char obstacle[200]; /* what rules slicing out at once */
} SliceCheck;

/* Looks at a side before any request is watched. */
void slice_check_side(SliceCheck *check, size_t which, const RunningTarget *side);
/* The first half of a check, which may be enough to rule slicing out. */
void slice_check_whole(SliceCheck *check, const ThreadActivity whole[2]);
/* Whether any thread waited for long enough to matter. If none did, the sliced watches may be rough. */
bool slice_check_saw_waits(const ThreadActivity whole[2]);
void slice_check_sliced(SliceCheck *check, const ThreadActivity whole[2], const ThreadActivity sliced[2]);
/* If it is doubtful or worse, `why` (which may be NULL) gets the evidence. */
SlicingState slice_check_state(const SliceCheck *check, Buf *why);
/* For a stage: the share of time by which slicing has surely favoured head, or base if it is negative. */
double slice_check_bias(const SliceCheck *check, Stage stage);
void slice_check_release(SliceCheck *check);
