/* The stopping rule of a comparison, as pure functions. After each block of a case, stopping.c gathers the
 * facts, asks which analysis is due, runs it, and asks what to do next. See "The test" in
 * docs/internals/method.md. */
#pragma once

#include "results/record/case.h"
#include "results/record/verdict.h"

/* How far a case has come after a block, and what limits it. */
typedef struct {
    Endurance endurance;
    bool is_fixed;       /* the policy sets a time or a number of blocks, whatever the verdicts are */
    size_t fixed_blocks; /* that number, or 0 */
    bool thorough;       /* as in ComparisonPolicy */

    size_t blocks;             /* finished so far */
    size_t most_blocks;        /* that the sequential test allows for; 0 until that is planned */
    bool has_most_pairs;       /* no more pairs may be stored */
    bool has_planned_requests; /* an endurance case has served as many requests as it asks for */

    double budget_s;        /* the policy's budget for one case */
    double limit_s;         /* how long this case may take, before any overtime */
    double spent_s, next_s; /* the time used so far, and the time that going on needs at least */
    bool may_exceed_limit;  /* the case gets another block even if there is no time for it */
    bool in_overtime;
} CaseProgress;

/* What an analysis found in the case's gated rows. */
typedef struct {
    Verdict verdict;         /* the worst among those rows */
    Verdict worst_elsewhere; /* the worst among the cases that have finished */
    bool has_open_row;       /* a row's verdict could still change */
    bool has_imprecise_row;  /* a row has changed, but by how much is only roughly known */
    bool
        could_be_large; /* a large slowdown, stalls or ageing are not ruled out, and more pairs could do it */
    bool slicing_is_unproven; /* the case is sliced, and its checks have not yet shown that to be valid */
    double give_up_s;         /* if the verdict is "slower": the time spent at which open rows are given up */
} AnalysisResult;

typedef enum {
    ANALYSIS_NONE, /* run another block without analysing */
    ANALYSIS_INTERIM,
    ANALYSIS_FINAL, /* there is no room for another block, so this analysis spends the rest of alpha */
} AnalysisKind;

typedef enum { NEXT_BLOCK, NEXT_OVERTIME, NEXT_FINISH } NextAction;

/* This is decided before the analysis, and without its verdicts. The final analysis has a looser bound, so
 * choosing it by its outcome would raise the chance of a false alarm. */
AnalysisKind analysis_due(const CaseProgress *progress);
/* What follows the analysis that was due. `result` is not read if none was. */
NextAction next_action(const CaseProgress *progress, const AnalysisResult *result);

/* The AnalysisResult's `give_up_s` for a case that has just been found slower. */
double give_up_after_slowdown_s(const CaseProgress *progress);
/* The time that would be left if the case went into overtime. */
double overtime_left_s(const CaseProgress *progress);
