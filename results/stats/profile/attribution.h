/* Decides which function, or which kind of time that is not work, each stack of a profile is charged to.
 *
 * A stack belongs to its innermost frame that is not part of a language's runtime. A function that only one
 * side ever ran may have been renamed, inlined or split off, so it is judged together with its nearest caller
 * that both sides ran. If that caller and all such functions under it together grew by what the new ones
 * took, the new ones are charged by themselves, each against the vanished function that is nearest in time.
 * Otherwise the time has only moved, and all of it is charged to the caller. */
#pragma once

#include "results/record/paired_profile.h"
#include "results/stats/basic/interval.h"

/* The function of the stacks that have no caller to be charged to. */
#define OTHER_CODE "[other code]"

/* Where a stack's time goes. The names point into the profile. */
typedef struct {
    TimeKind kind;
    const char *function; /* NULL unless the kind is TIME_FUNCTION */
    const char *replaces; /* set on the stacks of a vanished function that `function` takes the place of */
    size_t own_frames;    /* how many of the stack's frames lead up to the function, including itself */
} Charge;

/* One charge for each stack. The caller frees the array. */
Charge *profile_charges(const Profile *profile);

/* The time of some stacks for a token, in each block. A zeroed value is no time. */
typedef struct {
    double ms[2][MOST_PROFILE_BLOCKS];
} BlockTimes;

void block_times_add(BlockTimes *times, const Profile *profile, const ProfileStack *stack);
double block_times_mean(const BlockTimes *times, const Profile *profile, size_t side);
/* Head minus base. */
MeanEstimate block_times_growth(const BlockTimes *times, const Profile *profile);
