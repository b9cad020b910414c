#include "harness/cli/job.h"

#include <math.h>
#include <unistd.h>

#include "ci/environment.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/interrupt.h"
#include "common/base/secrets.h"
#include "common/base/suspend.h"
#include "common/base/text.h"
#include "harness/cli/archive.h"
#include "harness/cli/share.h"
#include "harness/explain/live/observe.h"
#include "harness/explain/rules/diagnosis.h"
#include "harness/measure/review.h"
#include "harness/measure/sensing.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/snapshot.h"
#include "results/stats/judge.h"
#include "results/stats/noise.h"
#include "results/stats/summary.h"

#define DEFAULT_BUDGET_S 120.0
/* The exporter's own default. */
#define DEFAULT_DCGM_PERIOD_S 30.0

const Option JOB_OPTIONS[] = {
    {"case", "NAME", OPTION_LIST, offsetof(JobOptions, cases),
     "only this case, such as pp512 or tg64@d4096; may be repeated", 0, 0},
    {"seed", "N", OPTION_INTEGER, offsetof(JobOptions, seed),
     "repeat an earlier run's prompts (default: fresh ones)", 0, 0x1p53},
    {"format", "F", OPTION_TEXT, offsetof(JobOptions, format), "table (default), json or md", 0, 0},
    {"kind", "KIND", OPTION_TEXT, offsetof(JobOptions, kind),
     "a URL's API, openai or ollama (default: detected)", 0, 0},
    {"api", "NAME", OPTION_TEXT, offsetof(JobOptions, api), "an openai server's route, chat or completions",
     0, 0},
    {"require_gpu", NULL, OPTION_FLAG, offsetof(JobOptions, require_gpu),
     "fail if a target's work does not reach the GPU", 0, 0},
    {"dcgm", "URL", OPTION_TEXT, offsetof(JobOptions, dcgm), "read a URL's GPUs from this DCGM exporter", 0,
     0},
    {"dcgm_period", "TIME", OPTION_SECONDS, offsetof(JobOptions, dcgm_period_s),
     "how often that collects (30s)", 1e-3, 1e4},
    {"pin", "COMMAND", OPTION_TEXT, offsetof(JobOptions, pin), "pins a dependency to {rev}, before a build",
     0, 0},
    {"config", "FILE", OPTION_TEXT, offsetof(JobOptions, config), "read this in place of " PROJECT_FILE, 0,
     0},
    {0},
};

static bool settle_thresholds(Job *job, Error *err) {
    const Settings *given = &job->options->settings;
    Thresholds asked;
    if (!thresholds_from_options(&asked, &given->thresholds, &given->floors, err))
        return false;
    for (Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++)
        spec->thresholds =
            thresholds_overlay(thresholds_overlay(job->project.thresholds, &spec->thresholds), &asked);
    Thresholds general = thresholds_overlay(
        thresholds_overlay(job->project.thresholds, &job->suite.defaults.thresholds), &asked);
    if (job->run.kind != RUN_FIGURES)
        job->run.threshold_pct = thresholds_general_pct(&general);
    return true;
}

bool job_read(Job *job, const char *command, RunKind kind, const JobOptions *options,
              const char *default_suite, Error *err) {
    *job = (Job){.options = options};
    run_init(&job->run, command);
    job->run.kind = kind;
    job->run.threshold_pct = job->run.budget_s = NAN;
    if (!share_read(job, err) || !(job->format = report_format(options->format, err)) ||
        !project_load_at(&job->project, options->config, options->rules_at, err))
        return false;
    job->settings = project_settings(&job->project, options->settings);
    const char *suite = job->settings.suite ? job->settings.suite : default_suite;
    if (!suite_load_at(&job->suite, suite, job->project.suite_folder, options->rules_at, err))
        return false;
    job->run.suite = xstrdup(suite);
    job->run.suite_text = xstrdup(job->suite.ini.text);
    Strings names = {0};
    for (size_t i = 0; i < options->cases.count; i++)
        strings_split(&names, options->cases.items[i], ",");
    bool ok = !options->cases.count ||
              ((names.count || FAIL(err, "--case needs a name")) && suite_select(&job->suite, &names, err));
    strings_release(&names);
    return ok && settle_thresholds(job, err) &&
           (pairing_parse(job->settings.pairing, &job->pairing, err) || FAIL_IN(err, "--pairing"));
}

void job_add_options(const JobOptions *options, Buf *command) {
    shell_add_option(command, "suite", options->settings.suite);
    shell_add_option(command, "model", options->settings.model);
    shell_add_option(command, "config", options->config);
    shell_add_option(command, "pairing", options->settings.pairing);
    for (size_t i = 0; i < options->settings.floors.count; i++)
        shell_add_option(command, "floor", options->settings.floors.items[i]);
    for (size_t i = 0; i < options->settings.thresholds.count; i++)
        shell_add_option(command, "threshold", options->settings.thresholds.items[i]);
}

void job_describe_cases(const Job *job, Buf *text) {
    for (const Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++)
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            buf_printf(text, "\n%s %g %g", spec->name, thresholds_pct(&spec->thresholds, metric, 0),
                       thresholds_floor_pct(&spec->thresholds, metric, 1));
}

int machine_lock(void) {
    char *path = path_in_machine_cache("machine.lock");
    if (file_is_locked(path))
        progress_notice(&PROGRESS_STDERR, "Waiting for another tokpace to finish building or measuring.");
    Error ignored;
    int fd = file_lock(path, &ignored);
    free(path);
    return fd;
}

/* Such a command may need the forge's token to download a release. */
static bool fetches_versions(const Project *project) {
    bool fetches = false;
    for (size_t i = 0; i < project->target_count; i++)
        fetches |= project->targets[i].fetch != NULL;
    return fetches;
}

bool job_open(Job *job, Error *err) {
    if (!archive_open(&job->store, &job->project, job->settings.db, true, err))
        return false;
    job->lock_fd = machine_lock();
    if (ci_forge() && !fetches_versions(&job->project))
        ci_withdraw_tokens();
    /* For commands that run in another version's folder. */
    char *project = path_absolute(job->project.folder);
    setenv("TOKPACE_PROJECT", project, 1);
    free(project);
    prompts_init(&job->prompts);
    int64_t cache_mb = job->settings.cache_mb ? job->settings.cache_mb : DEFAULT_CACHE_MB;
    job->builder = (Builder){.project = &job->project,
                             .progress = &PROGRESS_STDERR,
                             .limit_bytes = cache_mb * 1000000,
                             .pin_command = job->options->pin};
    job->preparer = (Preparer){.run = &job->run,
                               .project = &job->project,
                               .model = job->options->settings.model,
                               .kind = job->options->kind,
                               .api = job->options->api,
                               .progress = &PROGRESS_STDERR,
                               .make_version = builder_make,
                               .maker_context = &job->builder};
    return true;
}

static bool is_all_under_load(const Suite *suite) {
    bool all = true;
    for (size_t i = 0; i < suite->case_count; i++)
        all &= case_is_under_load(&suite->cases[i]);
    return all;
}

static bool add_exporter(Job *job, size_t index, Error *err) {
    ServerSetup *server = &job->targets[index].server;
    if (!server->dcgm && target_is_url(&job->targets[index]))
        server->dcgm = job->options->dcgm;
    double period_s = job->options->dcgm_period_s > 0 ? job->options->dcgm_period_s : server->dcgm_period_s;
    server->dcgm_period_s = !server->dcgm ? 0 : period_s > 0 ? period_s : DEFAULT_DCGM_PERIOD_S;
    return !server->dcgm ||
           telemetry_add_exporter(job->bench.telemetry, server->dcgm, server->dcgm_period_s, index, err);
}

/* After the builds and before any target starts, so that the GPUs' idle levels are read on a quiet machine.
 */
static bool start_telemetry(Job *job, Error *err) {
    job->bench.telemetry = telemetry_open();
    bool exports = false;
    for (size_t i = 0; i < job->prepared; i++) {
        if (!add_exporter(job, i, err))
            return false;
        Site site = sensing_site(&job->sides[i]);
        const char *lacks = telemetry_lacks_gpu(job->bench.telemetry, &site);
        if (lacks && job->options->require_gpu)
            return FAIL(err, "--require-gpu: the GPU use of %s cannot be read: %s",
                        job->run.subjects[i].label, lacks);
        exports |= site.has_exporter;
    }
    return (exports || !job->options->dcgm || FAIL(err, "--dcgm is for a target that is a URL")) &&
           telemetry_start(job->bench.telemetry, err);
}

bool job_start_run(Job *job, Error *err) {
    job->run.seed = job->options->seed >= 0 ? job->options->seed : prompts_fresh_seed(&job->prompts);
    job->bench = (Bench){&job->run,
                         &job->prompts,
                         0,
                         job->settings.timeout_s,
                         &PROGRESS_STDERR,
                         .requires_gpu = job->options->require_gpu};
    job->targets = xcalloc(job->specs.count, sizeof *job->targets);
    job->bench.sides = job->sides = xcalloc(job->specs.count, sizeof *job->sides);
    bool ok = true;
    for (size_t i = 0; ok && i < job->specs.count; i++, job->prepared++) {
        job->sides[i] = (Side){.bench = &job->bench, .target = &job->targets[i], .subject = i};
        if (is_all_under_load(&job->suite))
            target_spec_serve(&job->specs.items[i]);
        ok = preparer_prepare(&job->preparer, &job->specs.items[i], &job->targets[i], err);
        for (size_t j = 0; ok && j < job->suite.case_count; j++)
            ok = side_check_case(&job->sides[i], &job->suite.cases[j], err);
    }
    ok = ok && start_telemetry(job, err);
    host_trim_memory();
    host_prefer_quick_wakeups();
    /* Until here a signal may simply end the program: downloads resume, and files appear only when whole. */
    interrupt_catch();
    suspend_catch();
    return ok;
}

/* Beside another revision, the work tree is built as that one is, and so stays untouched. */
static bool snapshot_work_tree(Job *job, Error *err) {
    bool revisions = false;
    for (const TargetSpec *spec = job->specs.items; spec < job->specs.items + job->specs.count; spec++)
        revisions |= spec->version && !(spec->definition && spec->definition->fetch);
    for (size_t i = 0; revisions && i < job->specs.count; i++)
        if (!snapshot_take(&job->specs.items[i], &job->project, err))
            return false;
    return true;
}

bool job_prepare(Job *job, Error *err) {
    return job_open(job, err) && share_begin_cases(job, NULL, err) && snapshot_work_tree(job, err) &&
           job_start_run(job, err);
}

Measurement *job_add_case(Job *job, const Case *spec, size_t first, size_t count) {
    Measurement *measurement = PUSH(job->run.measurements, job->run.measurement_count);
    measurement->spec = *spec;
    measurement->result_count = count;
    for (size_t i = 0; i < count; i++)
        measurement->results[i].subject = first + i;

    return measurement;
}

static bool save(Job *job, const Measurement *measurement, Error *err) {
    prompts_remember(&job->prompts, job->run.seed, job->bench.requests);
    telemetry_drain(job->bench.telemetry, &job->run.timeline);
    if (!store_save(&job->store, &job->run, (size_t)(measurement - job->run.measurements), err))
        return false;
    job->run.timeline.point_count = 0;
    return true;
}

bool job_save_case(Job *job, Measurement *measurement, Error *err) {
    measurement->complete = true;
    summary_figures(measurement);
    review_measurement(&job->run, measurement);
    bool ok = save(job, measurement, err);
    for (const Result *result = measurement->results;
         ok && job->options->require_gpu && result < measurement->results + measurement->result_count;
         result++)
        ok = window_shows_gpu(result->sensed, err) ||
             FAIL_IN(err, "--require-gpu: %s in %s", job->run.subjects[result->subject].label,
                     measurement->spec.name);
    return ok;
}

static bool save_compared(void *job, Measurement *measurement, Error *err) {
    return job_save_case(job, measurement, err);
}

bool job_compare(Job *job, const Case *cases, size_t count, Rules rules, Error *err) {
    bool limited = job->settings.budget_s > 0;
    job->run.budget_s = limited ? job->settings.budget_s : DEFAULT_BUDGET_S;
    rules.pairing = job->pairing;
    rules.gated_rows = job->rows_elsewhere;
    rules.budget = (Budget){job->run.budget_s, !limited};
    for (size_t i = 0; i < count; i++)
        rules.gated_rows += judge_gated_rows(&job_add_case(job, &cases[i], 0, 2)->spec);
    bool ok = measure_comparison(job->sides, &rules,
                                 (ComparisonHooks){save_compared, job, host_available_bytes}, err);
    for (size_t i = 0; job->run.kind == RUN_CALIBRATION && i < count; i++)
        noise_assess(&job->run.measurements[i], rules.gated_rows, job->run.budget_s);
    return ok;
}

static void save_unfinished(Job *job, Error *err) {
    for (size_t i = 0; i < job->run.measurement_count; i++) {
        const Measurement *each = &job->run.measurements[i];
        Error unsaved;
        if (!each->complete && each->results[BASE].sample_count + each->results[HEAD].sample_count &&
            !save(job, each, &unsaved))
            error_append(err, "\nAlso, %s", unsaved.message);
    }
}

static void redact_error(Error *err) {
    char *redacted = secrets_redact(err->message);
    error_set(err, "%s", redacted);
    free(redacted);
}

void job_observe(const Job *job, size_t side, Facts *facts) {
    const char *path = NULL;
    for (size_t i = 0; i < job->preparer.model_count; i++)
        if (text_equal(job->preparer.models[i].hash.hex, job->run.subjects[side].model_hash))
            path = job->preparer.models[i].resolved.path;
    observe(facts, &job->sides[side], path);
    facts->in_turns = job->cases_take_turns;
}

static void find_causes(Job *job) {
    Facts *facts = xcalloc(job->prepared, sizeof *facts);
    for (size_t i = 0; i < job->prepared; i++)
        job_observe(job, i, &facts[i]);
    if (job->run.kind == RUN_FIGURES)
        for (size_t i = 0; i < job->prepared; i++)
            diagnose(&facts[i], &job->run.findings, &job->ruled_out);
    else
        diagnose_pair(facts, &job->run.findings, &job->ruled_out);
    for (size_t i = 0; i < job->prepared; i++)
        facts_release(&facts[i]);
    free(facts);
}

bool job_end_run(Job *job, bool ok, Error *err) {
    for (size_t i = 0; i < job->prepared; i++)
        side_stop(&job->sides[i]);
    if (!ok) {
        save_unfinished(job, err);
        redact_error(err);
    }
    if (run_has_results(&job->run))
        find_causes(job);
    telemetry_close(job->bench.telemetry);
    job->bench.telemetry = NULL;
    const char *status = ok ? "complete" : interrupt_pending() ? "interrupted" : "failed";
    Error later;
    ok = store_finish(&job->store, &job->run, status, ok ? NULL : err->message, ok ? err : &later) && ok;
    findings_sort(&job->run.findings);
    return ok;
}

static void release_run(Job *job) {
    for (; job->prepared; job->prepared--)
        target_release(&job->targets[job->prepared - 1]);
    free(job->targets);
    free(job->sides);
    job->targets = NULL;
    job->sides = NULL;
    builder_forget(&job->builder);
    strings_release(&job->ruled_out);
    target_specs_release(&job->specs);
    run_release(&job->run);
}

void job_next_run(Job *job) {
    Run next;
    run_init(&next, job->run.command);
    next.kind = job->run.kind;
    next.threshold_pct = job->run.threshold_pct;
    next.suite = xstrdup(job->run.suite);
    next.suite_text = xstrdup(job->run.suite_text);
    release_run(job);
    job->run = next;
}

void job_release(Job *job) {
    release_run(job);
    preparer_release(&job->preparer);
    prompts_release(&job->prompts);
    store_close(&job->store);
    suite_release(&job->suite);
    project_release(&job->project);
    if (job->lock_fd > 0)
        close(job->lock_fd);
}

Report job_report(const Job *job, bool ok, const Error *err) {
    return (Report){&job->run, *job->store.saved_run ? job->store.path : NULL, ok ? NULL : err->message};
}

int job_finish(Job *job, bool ok, Call *call) {
    static const int STATUSES[] = {[VERDICT_SAME] = STATUS_OK,
                                   [VERDICT_FASTER] = STATUS_OK,
                                   [VERDICT_UNSURE] = STATUS_UNSURE,
                                   [VERDICT_SLOWER] = STATUS_REGRESSION};
    Error *err = &call->error;
    ok = job_end_run(job, ok, err);
    Report report = job_report(job, ok, err);
    ok = share_end(job, report_json(&report), ok, err);
    if (run_has_results(&job->run) || (ok && !job->format->lay_out))
        report_run(job->format, &report, &call->output);
    int exit_status = ok && job->run.kind == RUN_COMPARISON && job->suite.case_count
                          ? STATUSES[run_verdict(&job->run)]
                          : status_of(ok);
    job_release(job);
    return exit_status;
}
