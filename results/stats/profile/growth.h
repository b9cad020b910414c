/* Turns profiles into each function's growth, with intervals that hold for all of them together.
 *
 * Each function gets a sequential paired t-test over the blocks. The chance of error is divided among the
 * functions that are large enough to matter, in all the profiles. These are pure functions, and may be called
 * after every block. */
#pragma once

#include "results/record/paired_profile.h"

/* A growth matters if it is at least this part of base's time in the phase. */
#define LEAST_GROWTH_FRACTION 0.01

/* `final` says that the budget, and not the data, has made this analysis the last. Release the result. */
Growths profile_growths(const Profile *profiles, size_t count, bool final);

/* Whether more blocks are unlikely to change what is said about this profile. Either what surely grew
 * accounts for much of the slowdown and has no close rival, or nothing can have grown by enough. `slowdown`
 * is the fraction by which the comparison found the phase slower. */
bool profile_is_settled(const Profile *profile, const Growths *growths, double slowdown);
