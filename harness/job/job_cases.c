/* Adds cases to a job's run, compares them, and saves each one when it is finished. */
#include "common/util/alloc.h"
#include "harness/explain/live/collect_facts.h"
#include "harness/job/job_steps.h"
#include "harness/measure/measurement_warnings.h"
#include "results/stats/compare/noise.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/summary.h"

#define DEFAULT_BUDGET_S 120.0

Measurement *job_add_case(Job *job, const Case *spec, size_t first, size_t count) {
    Measurement *measurement = PUSH(job->run.measurements, job->run.measurement_count);
    measurement->spec = *spec;
    measurement->result_count = count;
    for (size_t i = 0; i < count; i++)
        measurement->results[i].target_index = first + i;
    return measurement;
}

bool job_save_case(Job *job, Measurement *measurement, Error *err) {
    measurement->complete = true;
    summary_figures(measurement);
    warn_about_measurement(&job->run, measurement);
    if (!job_store_case(job, measurement, err))
        return false;
    for (size_t i = 0; job->options->require_gpu && !*measurement->lack && i < measurement->result_count;
         i++) {
        const Result *result = &measurement->results[i];
        if (!window_shows_gpu(result->window_summary, err))
            return FAIL_IN(err, "--require-gpu: %s in %s", job->run.targets[result->target_index].label,
                           measurement->spec.name);
    }
    return true;
}

static bool save_compared(void *job, Measurement *measurement, Error *err) {
    return job_save_case(job, measurement, err);
}

bool job_compare(Job *job, const Case *cases, size_t count, ComparisonPolicy policy, Error *err) {
    bool limited = job->settings.budget_s > 0;
    job->run.budget_s = limited ? job->settings.budget_s : DEFAULT_BUDGET_S;
    policy.pairing = job->pairing;
    policy.gated_rows = job->rows_elsewhere;
    policy.budget = (Budget){job->run.budget_s, !limited};
    for (size_t i = 0; i < count; i++)
        policy.gated_rows += verdicts_gated_rows(&job_add_case(job, &cases[i], 0, 2)->spec);
    if (job->no_endurance)
        strings_adopt(&job->run.unchecked, xprintf("stalls, ageing and leaks, since %s", job->no_endurance));
    bool ok = measure_comparison(
        job->sides, &policy, (ComparisonHooks){save_compared, job, host_available_bytes, placement_from_log},
        err);
    for (size_t i = 0; job->run.kind == RUN_CALIBRATION && i < count; i++)
        noise_assess(&job->run.measurements[i], policy.gated_rows, job->run.budget_s);
    return ok;
}
