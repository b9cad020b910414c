#include "harness/measure/comparison_support.h"

#include <stdio.h>

#include "common/util/alloc.h"
#include "harness/measure/support.h"
#include "results/stats/compare/defects.h"

/* Why the side cannot serve the case, for the caller to free; NULL if nothing is known against it. */
static char *known_lack(const RunningTarget *side, const Case *spec) {
    Error why;
    return support_check(side, spec, &why) ? NULL : xstrdup(why.message);
}

/* Sends the side one sample of the case on a fresh start, so that a failure cannot be the other side's doing.
 */
static bool try_alone(RunningTarget *side, const Case *spec, char **lack, Error *err) {
    if (!running_target_start(side, err))
        return false;
    Result result = {0};
    Sample sample = {.warmup = true, .prompt = measure_context_reserve(side->measuring, spec)};
    if (timed_request_whole(side, spec, sample, NULL, &result, err)) {
        sample_release(result.samples);
        free(result.samples);
        running_target_stop(side);
        return true;
    }
    if (!support_explains_failure(spec, &result, err))
        return false;
    *lack = support_reason(side, err);
    running_target_clear_failure(side);
    return true;
}

/* A different engine has lost nothing by lacking what a guard case tries, so that only skips the case. */
static bool head_must_serve(Comparison *comparison, const Measurement *measurement) {
    comparison_record_whether_alike(comparison);
    return !measurement->spec.is_guard || measurement->method.alike;
}

static bool fail_head(Comparison *comparison, Measurement *measurement, const char *lack, Error *err) {
    snprintf(measurement->lack, sizeof measurement->lack, "%.380s", lack);
    measurement->rows[0] = defects_row_for_lack();
    measurement->row_count = 1;
    measurement->method.block_s = 1;
    measurement->complete = true;
    comparison->worst = VERDICT_BROKEN;
    return comparison->hooks.finished(comparison->hooks.context, measurement, err);
}

bool comparison_settle_known_lack(Comparison *comparison, CaseComparison *compared, Error *err) {
    Measurement *measurement = compared->measurement;
    Run *run = comparison->sides->measuring->run;
    char *base = known_lack(&comparison->sides[BASE], &measurement->spec);
    char *head = known_lack(&comparison->sides[HEAD], &measurement->spec);
    bool ok = true;
    if (base) {
        run_skip_case(run, measurement, "base", base);
    } else if (head && !head_must_serve(comparison, measurement)) {
        run_skip_case(run, measurement, "head", head);
    } else if (head) {
        comparison_stop_both(comparison);
        ok = comparison_settle_lack(comparison, compared, err);
    }
    free(base);
    free(head);
    return ok;
}

bool comparison_settle_lack(Comparison *comparison, CaseComparison *compared, Error *err) {
    Measurement *measurement = compared->measurement;
    Run *run = comparison->sides->measuring->run;
    char *lacks[2] = {NULL, NULL};
    bool ok = true;
    for (size_t side = BASE; ok && side <= HEAD && !lacks[BASE]; side++) {
        lacks[side] = known_lack(&comparison->sides[side], &measurement->spec);
        ok = lacks[side] || try_alone(&comparison->sides[side], &measurement->spec, &lacks[side], err);
    }
    if (lacks[BASE])
        run_skip_case(run, measurement, "base", lacks[BASE]);
    else if (lacks[HEAD] && !head_must_serve(comparison, measurement))
        run_skip_case(run, measurement, "head", lacks[HEAD]);
    else if (lacks[HEAD])
        ok = fail_head(comparison, measurement, lacks[HEAD], err);
    compared->is_served = !lacks[BASE] && !lacks[HEAD];
    free(lacks[BASE]);
    free(lacks[HEAD]);
    return ok;
}
