/* Takes the paired profile of two sides that have been compared.
 *
 * As in the comparison, the independent unit is a block: a few pairs of each planned case, on fresh starts of
 * both sides. The blocks go on until every case is settled, or the budget is spent. */
#pragma once

#include "harness/measure/running_target.h"
#include "harness/profile/profile_plan.h"

#define DEFAULT_PROFILE_BUDGET_S 30.0

/* Fills in a zeroed `profile`, and leaves the sides stopped. It cannot fail: a refusal by the kernel, a
 * failure of a side or an interrupt ends it with a note, and the blocks that were finished still count. */
void profile_sides(RunningTarget sides[2], const ProfilePlan *plan, double budget_s, PairedProfile *profile);
