/* The state of a comparison in progress, which comparison.c and comparison_pass.c have in common. No other
 * file needs it.
 *
 * Cases are measured in groups. A pass is one block of each unfinished case in the group, all on the same
 * starts of the two sides. A group is usually one case, and holds all the remaining cases where starting is
 * slow. An endurance case, or a guard case, is always a group by itself. */
#pragma once

#include "harness/measure/comparison.h"

typedef struct {
    RunningTarget *sides; /* base and head */
    const ComparisonPolicy *policy;
    ComparisonHooks hooks;
    CaseComparison *cases;
    size_t case_count;
    Verdict worst; /* among the cases that have finished */

    size_t group_first, group_end;  /* the group is this range of `cases`, without its endurance cases */
    CaseComparison *endurance_case; /* unless this is not NULL, in which case it is the group */
    size_t passes;                  /* that the group has finished */
    uint64_t available_bytes;       /* of memory when the group began; 0 if that is not known */

    Rng order;               /* draws which side starts first */
    size_t leader;           /* the side that started first in the latest pass; the other is the follower */
    CaseComparison *current; /* the case whose request was sent last */
    bool is_restarting;      /* only one side is loaded at a time */
    Placement alone[2];      /* what each side gets of the GPU while the other is not loaded */
} Comparison;

/* Steps through the group's unfinished cases: sets `*cursor` to the next one, or to the first if it is NULL.
 * Returns false when there are no more. */
bool comparison_next_open(const Comparison *comparison, CaseComparison **cursor);
size_t comparison_open_cases(const Comparison *comparison);

/* How long loading both sides takes. A side that has not loaded yet is assumed to be like the other. */
double comparison_load_both_s(const Comparison *comparison);
/* The same, divided among the group's unfinished cases. */
double comparison_load_per_case_s(const Comparison *comparison);
void comparison_stop_both(Comparison *comparison);
/* Records whether the sides should give equally good replies. That is known only once both have started and
 * described themselves. */
void comparison_record_whether_alike(Comparison *comparison);
/* The side that has failed, or BASE if neither has. */
size_t comparison_failed_side(const Comparison *comparison);
