#include "harness/measure/stopping.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/next_action.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/timecourse.h"

/* This limit on a case bounds memory when requests are instant. No real difference needs more pairs. */
enum { MOST_PAIRS = 8000 };

static double limit_before_overtime_s(const CaseComparison *comparison) {
    const Case *spec = &comparison->measurement->spec;
    const ComparisonPolicy *policy = comparison->policy;
    if (spec->endurance == ENDURANCE_TIMED)
        return spec->time_s;
    if (policy->fixed_s > 0)
        return spec->endurance ? OVERTIME_BUDGETS * policy->fixed_s : policy->fixed_s;
    return fmax(policy->budget.seconds, comparison->extended_s);
}

double stopping_limit_s(const CaseComparison *comparison) {
    return limit_before_overtime_s(comparison) *
           (comparison->measurement->method.overtime ? OVERTIME_BUDGETS : 1);
}

/* The worst verdict among the gated rows, whether or not the case is complete. */
static Verdict verdict_so_far(const Measurement *measurement) {
    Verdict verdict = VERDICT_SAME;
    for (size_t i = 0; i < measurement->row_count; i++)
        if (measurement->rows[i].gated)
            verdict = MAX(verdict, measurement->rows[i].verdict);
    return verdict;
}

/* The number of pairs that the latest start of each side has served. */
static size_t pairs_since_start(const CaseComparison *comparison) {
    const Result *base = &comparison->measurement->results[BASE];
    size_t pairs = 0;
    for (size_t i = base->sample_count; i > 0; i--) {
        const Sample *sample = &base->samples[i - 1];
        if (sample->start != base->samples[base->sample_count - 1].start)
            break;
        if (!sample->warmup)
            pairs++;
    }
    return pairs;
}

/* Whether a gated row's estimate is over twice its threshold, proven or not. This computes the rows. */
static bool looks_far_slower(CaseComparison *comparison) {
    Measurement *measurement = comparison->measurement;
    verdicts_compute(measurement, comparison->policy->gated_rows);
    for (size_t i = 0; i < measurement->row_count; i++) {
        const MetricComparison *row = &measurement->rows[i];
        if (row->gated && row->pairs && row->slowdown.pct > 2 * row->threshold_pct)
            return true;
    }
    return false;
}

/* `next_block_s` is what another block like the last would take. */
static CaseProgress gather_progress(CaseComparison *comparison, double next_block_s) {
    const ComparisonPolicy *policy = comparison->policy;
    const Case *spec = &comparison->measurement->spec;
    const Method *method = &comparison->measurement->method;
    CaseProgress progress = {.endurance = spec->endurance,
                             .is_fixed = policy_is_fixed(policy),
                             .fixed_blocks = policy->fixed_blocks,
                             .thorough = policy->thorough,
                             .blocks = comparison->blocks,
                             .most_blocks = method->analyses,
                             .budget_s = policy->budget.seconds,
                             .limit_s = limit_before_overtime_s(comparison),
                             .spent_s = method->spent_s,
                             .next_s = next_block_s,
                             .in_overtime = method->overtime};
    if (!spec->endurance) {
        progress.has_most_pairs = comparison->pairs >= MOST_PAIRS;
        if (comparison->blocks < USEFUL_BLOCKS)
            progress.may_exceed_limit = (policy->budget.may_extend && !spec->is_guard) ||
                                        (policy->extends_if_far_slower && looks_far_slower(comparison));
        return progress;
    }
    size_t planned = case_endurance_requests(spec);
    size_t most_pairs =
        spec->endurance == ENDURANCE_TIMED ? MOST_ENDURANCE_REQUESTS : MAX(MOST_PAIRS, 2 * planned);
    progress.has_most_pairs = comparison->pairs >= most_pairs;
    /* Under a fixed number of blocks, each of them stands for half of the planned requests. */
    progress.has_planned_requests =
        pairs_since_start(comparison) >= planned && 2 * comparison->pairs >= policy->fixed_blocks * planned;
    /* With both sides loaded, a block is cut to the time that is left, so it needs room for only one pair. */
    if (method->pairing != PAIRING_RESTARTING)
        progress.next_s = comparison->latest_pair_s;
    return progress;
}

/* The sequential test must know beforehand how many analyses there can be. For an ordinary case that is
 * settled once, as soon as its pace is known. `usual_block_s` is what most of its blocks will take. */
static size_t planned_analyses(const CaseComparison *comparison, const CaseProgress *progress,
                               double usual_block_s) {
    if (progress->endurance) {
        double most_pairs = progress->endurance == ENDURANCE_TIMED ? MOST_ENDURANCE_REQUESTS : MOST_PAIRS;
        return MAX(progress->most_blocks, sequential_analyses_for(most_pairs / ENDURANCE_BLOCK_PAIRS));
    }
    bool must_settle = progress->blocks == FEWEST_ANALYSES || analysis_due(progress) == ANALYSIS_FINAL;
    if (progress->most_blocks || !must_settle)
        return progress->most_blocks;
    double pairs_per_block = (double)divide_up(MAX(comparison->pairs, 1), progress->blocks);
    double more_blocks =
        fmin((progress->budget_s - progress->spent_s) / usual_block_s, MOST_PAIRS / pairs_per_block);
    more_blocks = fmax(more_blocks, progress->may_exceed_limit ? 1 : 0);
    return sequential_analyses_for((double)progress->blocks + more_blocks);
}

/* When there is no time left to settle a doubt about slicing, the sliced pairs are not trusted, and the rows
 * are computed from the whole pairs. If the output is broken, the times do not matter. */
static void settle_slicing(CaseComparison *comparison) {
    if (verdict_so_far(comparison->measurement) != VERDICT_BROKEN)
        case_comparison_end_slicing_if(comparison, SLICING_DOUBTFUL);
    verdicts_compute(comparison->measurement, comparison->policy->gated_rows);
}

/* Whether a slow target's endurance case has too few pairs to show a trend, and overtime would give it
 * enough. A budget that the user set is not exceeded for this. */
static bool needs_pairs_for_trend(const CaseComparison *comparison) {
    const Case *spec = &comparison->measurement->spec;
    const Method *method = &comparison->measurement->method;
    if (!spec->endurance || !comparison->policy->budget.may_extend || method->pairing == PAIRING_RESTARTING)
        return false;
    size_t pairs = pairs_since_start(comparison);
    double overtime_limit_s = OVERTIME_BUDGETS * limit_before_overtime_s(comparison);
    return pairs < MIN(FEWEST_TREND_REQUESTS, case_endurance_requests(spec)) &&
           method->spent_s * FEWEST_TREND_REQUESTS < overtime_limit_s * (double)pairs;
}

/* Stalls are rare, so proving that they exceed their threshold can take longer than ruling out a large
 * slowdown. A row of stalls whose estimate is past its threshold therefore deserves overtime too. */
static bool seems_to_stall(const MetricComparison *row) {
    return row->gated && (STALL_METRICS & METRIC_BIT(row->metric)) && row->verdict == VERDICT_UNSURE &&
           row->slowdown.pct > row->threshold_pct;
}

/* Computes the case's rows, and sums up what they mean for stopping. */
static AnalysisResult analyse(CaseComparison *comparison, const CaseProgress *progress,
                              Verdict worst_elsewhere) {
    Measurement *measurement = comparison->measurement;
    verdicts_compute(measurement, comparison->policy->gated_rows);
    if (analysis_due(progress) == ANALYSIS_FINAL && !progress->endurance)
        settle_slicing(comparison);
    AnalysisResult result = {.verdict = verdict_so_far(measurement),
                             .worst_elsewhere = worst_elsewhere,
                             .could_be_large = needs_pairs_for_trend(comparison),
                             .slicing_is_unproven =
                                 case_comparison_is_sliced(comparison) && !comparison->policy->pairing &&
                                 slice_check_state(&comparison->check, NULL) != SLICING_VALID};
    for (size_t i = 0; i < measurement->row_count; i++) {
        const MetricComparison *row = &measurement->rows[i];
        /* A row that still has no pairs after the first few blocks will never get any. */
        bool can_get_pairs = row->pairs || comparison->blocks <= USEFUL_BLOCKS;
        result.has_open_row |= row->gated && row_is_open(row) && can_get_pairs;
        result.has_imprecise_row |= row->gated && row_is_imprecise(row);
        result.could_be_large |= (row->pairs && row_could_be_large(row)) || seems_to_stall(row);
    }
    /* The time limit for open rows is set when a slowdown is first proven. It lapses if the verdict weakens
     * again while the slowdown's size is measured. */
    if (!result.slicing_is_unproven) {
        if (result.verdict != VERDICT_SLOWER)
            comparison->give_up_s = 0;
        else if (comparison->give_up_s == 0)
            comparison->give_up_s = give_up_after_slowdown_s(progress);
    }
    result.give_up_s = comparison->give_up_s;
    return result;
}

static void begin_overtime(CaseComparison *comparison, const CaseProgress *progress) {
    Method *method = &comparison->measurement->method;
    method->overtime = true;
    method->out_of_budget = false;
    double block_s = fmin(progress->next_s, progress->spent_s / (double)progress->blocks);
    double more_blocks = fmin(overtime_left_s(progress) / block_s, MOST_PAIRS);
    method->analyses = MAX(method->analyses, sequential_analyses_for((double)progress->blocks + more_blocks));
}

/* Slicing that the user asked for is kept even where its checks speak against it. */
static void warn_if_slicing_is_doubtful(const CaseComparison *comparison) {
    Buf why = {0};
    if (case_comparison_is_sliced(comparison) && comparison->policy->pairing &&
        slice_check_state(&comparison->check, &why) >= SLICING_DOUBTFUL)
        run_add_finding(comparison->sides->measuring->run, "slicing-invalid",
                        "Leave --pairing out, and tokpace alternates whole requests.",
                        "the sliced times of %s may be too short: %s", comparison->measurement->spec.name,
                        buf_text(&why));
    buf_release(&why);
}

static void finish(CaseComparison *comparison) {
    Measurement *measurement = comparison->measurement;
    settle_slicing(comparison);
    warn_if_slicing_is_doubtful(comparison);
    verdicts_finish(measurement, comparison->policy->gated_rows);
    /* A larger budget would not help a case that already has the most pairs. */
    if (comparison->pairs >= MOST_PAIRS)
        for (size_t i = 0; i < measurement->row_count; i++)
            if (!isnan(measurement->rows[i].more_s))
                measurement->rows[i].more_s = INFINITY;
    measurement->complete = true;
}

void stopping_end_block(CaseComparison *comparison, double overhead_s, double load_s,
                        Verdict worst_elsewhere) {
    Method *method = &comparison->measurement->method;
    double restart_s = case_comparison_restart_s(comparison, load_s);
    double next_block_s = comparison->pairs_s + (method->one_start ? 0 : restart_s);
    /* The first sliced blocks include a check, which takes about one pair more than later blocks do. */
    double usual_block_s = next_block_s;
    if (case_comparison_is_sliced(comparison))
        usual_block_s -= fmin(comparison->latest_pair_s, comparison->pairs_s / 2);

    comparison->blocks++;
    /* This updates the running mean of a block's time. */
    method->block_s += (restart_s + comparison->pairs_s - method->block_s) / (double)comparison->blocks;
    case_comparison_begin_block(comparison);
    comparison->fewest_pairs = 0;
    method->spent_s += overhead_s;
    if (comparison->policy->budget.may_extend && comparison->blocks == USEFUL_BLOCKS &&
        !comparison->measurement->spec.endurance)
        comparison->extended_s = method->spent_s;

    CaseProgress progress = gather_progress(comparison, next_block_s);
    method->analyses = planned_analyses(comparison, &progress, usual_block_s);
    progress.most_blocks = method->analyses;
    AnalysisKind analysis = analysis_due(&progress);
    method->out_of_budget = analysis == ANALYSIS_FINAL;
    AnalysisResult result = {0};
    if (analysis != ANALYSIS_NONE)
        result = analyse(comparison, &progress, worst_elsewhere);

    NextAction action = next_action(&progress, &result);
    if (action == NEXT_OVERTIME)
        begin_overtime(comparison, &progress);
    else if (action == NEXT_FINISH)
        finish(comparison);
}
