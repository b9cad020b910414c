/* `tokpace tune`: races the combinations of a sweep, and names the best. */
#include "harness/tune/tune.h"

#include <math.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "harness/cli/commands.h"
#include "harness/explain/live/collect_facts.h"
#include "harness/job/job.h"
#include "harness/target/params.h"
#include "harness/target/placeholders.h"
#include "harness/tune/objective.h"
#include "reports/commands/tuning.h"
#include "results/store/rankings.h"

typedef struct {
    JobOptions job;
    const char *metric;
} Options;

static const Option OWN[] = {
    {"metric", "METRIC", OPTION_TEXT, offsetof(Options, metric),
     "what to optimise (e2e_ms; total_tps for @cN, task_ms for a conversation)", 0, 0},
    {0},
};

static bool read_targets(Job *job, const Strings *operands, Error *err) {
    for (size_t i = 0; i < operands->count; i++)
        if (!target_specs_add(&job->specs, operands->items[i], &job->project, err))
            return false;
    if (job->specs.count > LARGEST_SWEEP)
        return FAIL(err, "tune takes at most %d combinations, and these sweep to %zu", LARGEST_SWEEP,
                    job->specs.count);
    return job->specs.count > 1 ||
           FAIL(err, "tune needs several targets or a sweep, as in engine,threads=2/4 or "
                     "engine,model=[a.gguf|b.gguf], and this is one target");
}

/* Chooses each case's metric, and takes the cases that cannot be raced on it out of the suite. */
static bool choose_cases(Job *job, const char *metric_name, Tuning *tuning, Error *err) {
    Metric asked = METRIC_COUNT;
    if (metric_name && !objective_parse_metric(metric_name, &asked, err))
        return false;
    bool own_rates = false;
    for (size_t i = 0; i < job->specs.count; i++)
        own_rates |= job->specs.items[i].kind->one_shot;
    Suite *suite = &job->suite;
    tuning->metrics = xcalloc(suite->case_count, sizeof *tuning->metrics);
    tuning->threshold_pct = INFINITY;
    for (size_t i = 0; i < suite->case_count; i++) {
        Case spec = suite->cases[i];
        Metric metric = metric_name ? asked : objective_usual_metric(&spec, own_rates);
        const char *lacks = spec.endurance ? "it is an endurance case" : case_lacks(&spec, metric);
        if (lacks) {
            progress_notice(&PROGRESS_STDERR, "Note: %s is left out of a race on %s, since %s.", spec.name,
                            METRICS[metric].name, lacks);
            continue;
        }
        /* A gated metric is stored, and gets telemetry windows that are long enough to compare. */
        spec.gate = METRIC_BIT(metric);
        tuning->threshold_pct = fmin(tuning->threshold_pct, thresholds_pct(&spec.thresholds, metric, 0));
        tuning->metrics[tuning->case_count] = metric;
        suite->cases[tuning->case_count++] = spec;
    }
    suite->case_count = tuning->case_count;
    job->run.threshold_pct = tuning->threshold_pct;
    return suite->case_count || FAIL(err, "no case is left to race on; choose another --case or --metric");
}

/* A combination that was skipped keeps its samples, and gets no figures. The skipped come last, so if saving
 * any other fails, job_end_run stores none twice. */
static bool save(Job *job, const Tuning *tuning, Error *err) {
    for (const RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++) {
        Measurement *measurements = tuning_measurements(tuning, &job->run, each->target_index);
        if (each->reason)
            run_add_finding(&job->run, "combination-skipped", "It is left out of the ranking.", "%s",
                            each->reason);
        for (Measurement *one = measurements; one < measurements + tuning->case_count; one++)
            if (store_keeps(one) &&
                !(each->reason ? job_store_case(job, one, err) : job_save_case(job, one, err)))
                return false;
    }
    return !*job->store.saved_run || rankings_add(&job->store, &job->run, tuning, err);
}

static bool race(Job *job, Tuning *tuning, Error *err) {
    for (size_t side = 0; side < job->specs.count; side++)
        for (size_t i = 0; i < job->suite.case_count; i++)
            job_add_case(job, &job->suite.cases[i], side, 1);
    /* The project's budget is sized for comparing two targets, so only the command line's counts. */
    double budget_s = job->options->settings.budget_s;
    job->run.budget_s = budget_s > 0 ? budget_s : NAN;
    TuneConfig config = {budget_s * (double)tuning->case_count, job->build_errors, host_available_bytes(),
                         process_tree_peak_bytes, placement_from_log};
    bool ok = tune_race(job->sides, &config, tuning, err);
    for (RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++)
        each->model =
            secrets_redact(placeholder_value(&job->specs.items[each->target_index].params, "model"));
    return ok && save(job, tuning, err);
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Job job;
    Tuning tuning = {0};
    bool ok = job_read(&job, "tune", RUN_FIGURES, &options->job, "tune", err) &&
              read_targets(&job, &call->operands, err) && choose_cases(&job, options->metric, &tuning, err);
    job.build_errors = ok ? xcalloc(job.specs.count, sizeof(Error)) : NULL;
    ok = job_end_run(&job, ok && job_prepare(&job, err) && race(&job, &tuning, err), err);
    RunReport report = job_report(&job, ok, err);
    if (tuning.ranked_count)
        report_tuning(job.format, &report, &tuning, &call->output);
    tuning_release(&tuning);
    free(job.build_errors);
    job_release(&job);
    return status_of(ok);
}

const Command TUNE_COMMAND = {
    .name = "tune",
    .summary = "find the best settings, by a race that drops clear losers early",
    .operands = "TARGET...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .description =
        "Races the combinations of a sweep, such as threads=2/4,fa=on/off, on a suite ('tune' by default).\n"
        "Targets are written as for 'run'. In each round, every combination that is left is started afresh\n"
        "and serves the same requests. One that is proven slower than another is dropped. One that fails\n"
        "or breaks the output is reported and skipped.\n\n"
        "The race ends when nothing can beat the leader by more than --threshold, or after about eight\n"
        "starts for each combination. --budget replaces that limit with a time for each case, which all\n"
        "the combinations share. With several cases, their geometric mean is optimised.\n\n"
        "It prints a ranking with intervals, the ties, and the command that starts the best combination.\n"
        "Exit status: 0 if there is a best combination, 2 if none works.",
    .example = "  tokpace tune 'engine,threads=1/2,kv_type=f16/q8_0' --case pp512 --metric ttft_ms",
    .options = (const OptionGroup[]){{SETTINGS_OPTIONS, offsetof(Options, job.settings)},
                                     {JOB_OPTIONS, offsetof(Options, job)},
                                     {OWN, 0},
                                     {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
