#include "harness/measure/next_action.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/plan.h"
#include "results/stats/basic/sequential.h"

/* One regression settles the overall verdict, so rows that are still open then get only a fraction of the
 * budget: the first in the case that has the regression, and the second in later cases. A thorough comparison
 * gives later cases the first fraction too. */
#define FRACTION_AFTER_OWN_REGRESSION (1.0 / 4)
#define FRACTION_AFTER_OTHER_REGRESSION (1.0 / 20)

static bool has_room_for_block(const CaseProgress *progress) {
    double limit_s = progress->limit_s * (progress->in_overtime ? OVERTIME_BUDGETS : 1);
    bool out_of_time = progress->spent_s + progress->next_s > limit_s;
    if (progress->has_most_pairs || (out_of_time && !progress->may_exceed_limit))
        return false;
    if (progress->endurance == ENDURANCE_TIMED)
        return true;
    if (progress->endurance == ENDURANCE_COUNTED)
        return !(progress->is_fixed && progress->has_planned_requests);
    return progress->blocks != (progress->is_fixed ? progress->fixed_blocks : progress->most_blocks);
}

AnalysisKind analysis_due(const CaseProgress *progress) {
    if (!has_room_for_block(progress))
        return ANALYSIS_FINAL;
    /* An analysis reads every sample, so a long case is analysed only each time that it has grown by 3%. */
    size_t blocks_apart = progress->blocks / 32 + 1;
    return progress->blocks % blocks_apart == 0 ? ANALYSIS_INTERIM : ANALYSIS_NONE;
}

double give_up_after_slowdown_s(const CaseProgress *progress) {
    return fmin(2 * progress->spent_s, FRACTION_AFTER_OWN_REGRESSION * progress->budget_s);
}

double overtime_left_s(const CaseProgress *progress) {
    return OVERTIME_BUDGETS * progress->limit_s - progress->spent_s;
}

/* Overtime is for a large slowdown that would otherwise leave the comparison unsure, or go unseen. It cannot
 * change the overall verdict once there is a regression. */
static bool needs_overtime(const AnalysisResult *result) {
    return result->could_be_large && !verdict_is_regression(MAX(result->verdict, result->worst_elsewhere));
}

/* A fixed comparison and a soak last as long as the user asked, whatever their verdicts are. */
static bool has_set_length(const CaseProgress *progress) {
    return progress->is_fixed || progress->endurance == ENDURANCE_TIMED;
}

static bool may_begin_overtime(const CaseProgress *progress) {
    return !progress->in_overtime && !has_set_length(progress) && !progress->has_most_pairs &&
           overtime_left_s(progress) >= progress->next_s;
}

/* Whether a row is still open or imprecise, and is still worth the time. */
static bool rows_need_block(const CaseProgress *progress, const AnalysisResult *result) {
    double open_until_s = result->verdict == VERDICT_SLOWER ? result->give_up_s : INFINITY;
    double imprecise_until_s = INFINITY;
    if (verdict_is_regression(result->worst_elsewhere)) {
        if (progress->thorough) {
            open_until_s = fmin(open_until_s, FRACTION_AFTER_OWN_REGRESSION * progress->budget_s);
        } else {
            imprecise_until_s = FRACTION_AFTER_OTHER_REGRESSION * progress->budget_s;
            open_until_s = fmin(open_until_s, imprecise_until_s);
        }
    }
    /* However little time is left to it, an open row gets enough blocks for its first interval. */
    bool awaits_first_interval = progress->blocks < sequential_first_analysis(progress->most_blocks);
    if (result->has_open_row && (awaits_first_interval || progress->spent_s < open_until_s))
        return true;
    return result->has_imprecise_row && progress->spent_s < imprecise_until_s;
}

static bool ordinary_case_needs_block(const CaseProgress *progress, const AnalysisResult *result) {
    if (result->verdict == VERDICT_BROKEN)
        return false;
    if (result->slicing_is_unproven)
        return true;
    return progress->in_overtime ? needs_overtime(result) : rows_need_block(progress, result);
}

static bool endurance_case_needs_block(const CaseProgress *progress, const AnalysisResult *result) {
    if (progress->in_overtime)
        return needs_overtime(result);
    if (verdict_is_regression(result->verdict))
        return progress->thorough && !progress->has_planned_requests;
    return !progress->has_planned_requests || result->verdict == VERDICT_UNSURE;
}

NextAction next_action(const CaseProgress *progress, const AnalysisResult *result) {
    AnalysisKind analysis = analysis_due(progress);
    if (analysis == ANALYSIS_FINAL)
        return may_begin_overtime(progress) && needs_overtime(result) ? NEXT_OVERTIME : NEXT_FINISH;
    if (analysis == ANALYSIS_NONE || has_set_length(progress))
        return NEXT_BLOCK;
    bool needs_block = progress->endurance ? endurance_case_needs_block(progress, result)
                                           : ordinary_case_needs_block(progress, result);
    return needs_block ? NEXT_BLOCK : NEXT_FINISH;
}
