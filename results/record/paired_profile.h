/* What a paired profile found: how much each function's time grew, and the time that is not work.
 * docs/profile.md describes it for users.
 *
 * A rule of `explain` reads it as `facts->run->profile`. An item is a cause only if it is `sure`, and is
 * ruled out only if its `high` is small. Every profiled phase has an item for spinning and for the kernel,
 * and one for time off the CPU unless its sides were sliced. No item at all means that there is no evidence.
 * A GPU's kernel is a function. Where kernels were traced, there is an item for the GPU's idle time, the
 * CPU's items count only that time, and they are absent if the CPU could not be sampled.
 */
#pragma once

#include "common/formats/json.h"
#include "results/record/profile.h"

typedef enum {
    TIME_FUNCTION,
    TIME_SPINNING,
    TIME_KERNEL,
    TIME_OFF_CPU,
    TIME_GPU_IDLE,
    TIME_KIND_COUNT
} TimeKind;

/* One function, or one kind of time that is not work, in one phase of one case. It owns its texts. Times are
 * in ms for a token of the phase, and are summed over the threads. */
typedef struct {
    TimeKind kind;
    char *name; /* of the function; for spinning, of the busy wait that grew most; otherwise of the kind */
    char *case_name;
    ProfilePhase phase;
    double base_ms, head_ms, growth_ms;
    /* Bounds on the growth, which hold for all the items together with 95% confidence. They may be infinite.
     */
    double low, high;
    bool sure;     /* `low` is above 0, and the growth is a part of the phase's time that matters */
    double tokens; /* of the phase, in one request */

    /* These texts may be NULL. */
    char *replaces;  /* the function that base calls in its place, and whose time `base_ms` is */
    char *mostly_in; /* what it calls, and is charged for, that has most of the growth */
    Strings callers; /* on the stack that grew most, the nearest first */
    /* The changed line that the growth leads to: its file within the repository, and the function there. */
    char *file, *changed_function;
    size_t line;
} Growth;

typedef struct {
    Growth *items;
    size_t count;
} Growths;

/* A zeroed value is that of a run that was not profiled. */
typedef struct {
    Profile *profiles; /* none in a value that was read from JSON or from the store */
    size_t profile_count;
    Growths growths; /* the largest first, whether sure or not */
    Strings notes;   /* sentences on how it was taken, or why it was not */
} PairedProfile;

const char *time_kind_name(TimeKind kind);
/* The item of that kind that grew most in the phase of the case, or NULL. */
const Growth *paired_profile_find(const PairedProfile *profile, const char *case_name, ProfilePhase phase,
                                  TimeKind kind);
/* The sum of the growths of that kind in the phase of the case: of the sure ones, or of all. */
double paired_profile_sum_ms(const PairedProfile *profile, const char *case_name, ProfilePhase phase,
                             TimeKind kind, bool only_sure);
/* Adds the sure items as the members "functions" and "waits", and the notes as "profile_notes". */
void paired_profile_to_json(const PairedProfile *profile, cJSON *object);
/* Adds what those members hold. `object` may be a stranger's, or NULL. */
void paired_profile_read_json(PairedProfile *profile, const cJSON *object);
void paired_profile_release(PairedProfile *profile);

void growths_sort(Growths *growths);
void growths_release(Growths *growths);
