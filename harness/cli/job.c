#include "harness/cli/job.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/interrupt.h"
#include "common/base/secrets.h"
#include "harness/measure/review.h"
#include "harness/target/prepare.h"
#include "results/stats/summary.h"

const Option JOB_OPTIONS[] = {
    {"case", "NAME", OPTION_LIST, offsetof(JobOptions, cases),
     "only this case, such as pp512 or tg64@d4096; may be repeated", 0, 0},
    {"seed", "N", OPTION_INTEGER, offsetof(JobOptions, seed),
     "repeat an earlier run's prompts (default: fresh ones)", 0, 0x1p53},
    {"format", "F", OPTION_TEXT, offsetof(JobOptions, format), "table (default), json or md", 0, 0},
    {"config", "FILE", OPTION_TEXT, offsetof(JobOptions, config), "read this in place of " PROJECT_FILE, 0,
     0},
    {0},
};

bool job_read(Job *job, const char *command, const JobOptions *options, const char *default_suite,
              Error *err) {
    *job = (Job){.options = options};
    run_init(&job->run, command);
    job->run.threshold_pct = job->run.budget_s = NAN;
    if (!(job->format = report_format(options->format, err)) ||
        !project_load(&job->project, options->config, err))
        return false;
    job->settings = project_settings(&job->project, options->settings);
    const char *suite = job->settings.suite ? job->settings.suite : default_suite;
    if (!suite_load(&job->suite, suite, job->project.suite_folder, err))
        return false;
    job->run.suite = xstrdup(suite);
    job->run.suite_text = xstrdup(job->suite.ini.text);
    Strings names = {0};
    for (size_t i = 0; i < options->cases.count; i++)
        strings_split(&names, options->cases.items[i], ",");
    bool ok = !options->cases.count ||
              ((names.count || FAIL(err, "--case needs a name")) && suite_select(&job->suite, &names, err));
    strings_release(&names);
    return ok;
}

static bool open_store(Job *job, Error *err) {
    if (job->settings.db)
        return store_open(&job->store, job->settings.db, &STORE_SCHEMA, err);
    char *folder = path_join(job->project.folder, ".tokpace"), *path = path_join(folder, "results.db");
    char *ignore = path_join(folder, ".gitignore");
    /* A new folder ignores itself, so that measuring leaves `git status` clean. */
    bool ok = (file_exists(folder) || file_write(ignore, "*\n", err)) &&
              store_open(&job->store, path, &STORE_SCHEMA, err);
    free(ignore);
    free(path);
    free(folder);
    return ok;
}

bool job_prepare(Job *job, Error *err) {
    if (!open_store(job, err))
        return false;
    prompts_init(&job->prompts);
    job->run.seed = job->options->seed >= 0 ? job->options->seed : prompts_fresh_seed(&job->prompts);
    job->bench = (Bench){&job->run, &job->prompts, 0, job->settings.timeout_s, &PROGRESS_STDERR};
    job->targets = xcalloc(job->specs.count, sizeof *job->targets);
    job->sides = xcalloc(job->specs.count, sizeof *job->sides);
    Preparer preparer = {.run = &job->run,
                         .project = &job->project,
                         .model = job->options->settings.model,
                         .progress = &PROGRESS_STDERR};
    bool ok = true;
    for (size_t i = 0; ok && i < job->specs.count; i++, job->prepared++) {
        job->sides[i] = (Side){.bench = &job->bench, .target = &job->targets[i], .subject = i};
        ok = preparer_prepare(&preparer, &job->specs.items[i], &job->targets[i], err);
    }
    preparer_release(&preparer);
    host_trim_memory();
    host_prefer_quick_wakeups();
    /* Until here a signal may simply end the program: downloads resume, and files appear only when whole. */
    interrupt_catch();
    return ok;
}

Measurement *job_begin_case(Job *job, const Case *spec, size_t first, size_t count) {
    Measurement *measurement = PUSH(job->run.measurements, job->run.measurement_count);
    measurement->spec = *spec;
    measurement->result_count = count;
    for (size_t i = 0; i < count; i++)
        measurement->results[i].subject = first + i;
    job->case_began_ns = clock_now_ns();
    return measurement;
}

bool job_end_case(Job *job, bool measured, Error *err) {
    size_t index = job->run.measurement_count - 1;
    Measurement *measurement = &job->run.measurements[index];
    prompts_remember(&job->prompts, job->run.seed, job->bench.requests);
    measurement->complete = measured;
    measurement->elapsed_s = ns_to_s(clock_now_ns() - job->case_began_ns);
    if (measured) {
        summary_figures(measurement);
        review_measurement(&job->run, measurement);
        return store_save(&job->store, &job->run, index, err);
    }
    if (job->sides[measurement->results[0].subject].starts || interrupt_pending())
        error_wrap(err, "case %s", measurement->spec.name);
    Error unsaved;
    if (measurement->results[BASE].sample_count && !store_save(&job->store, &job->run, index, &unsaved))
        error_append(err, "\nAlso, %s", unsaved.message);
    return false;
}

static void redact_error(Error *err) {
    char *redacted = secrets_redact(err->message);
    error_set(err, "%s", redacted);
    free(redacted);
}

static void job_release(Job *job) {
    for (size_t i = 0; i < job->prepared; i++)
        target_release(&job->targets[i]);
    free(job->targets);
    free(job->sides);
    run_release(&job->run);
    prompts_release(&job->prompts);
    store_close(&job->store);
    target_specs_release(&job->specs);
    suite_release(&job->suite);
    project_release(&job->project);
}

int job_finish(Job *job, bool ok, bool compared, Call *call) {
    static const int STATUSES[] = {[VERDICT_SAME] = STATUS_OK,
                                   [VERDICT_FASTER] = STATUS_OK,
                                   [VERDICT_UNSURE] = STATUS_UNSURE,
                                   [VERDICT_SLOWER] = STATUS_REGRESSION};
    Error *err = &call->error, later;
    for (size_t i = 0; i < job->prepared; i++)
        side_stop(&job->sides[i]);
    if (!ok)
        redact_error(err);
    const char *status = ok ? "complete" : interrupt_pending() ? "interrupted" : "failed";
    ok = store_finish(&job->store, &job->run, status, ok ? NULL : err->message, ok ? err : &later) && ok;
    if (job->run.measurement_count && job->run.measurements[0].complete) {
        Report report = {&job->run, compared, *job->store.saved_run ? job->store.path : NULL,
                         ok ? NULL : err->message};
        job->format->write(&report, &call->output);
    }
    int exit_status = ok && compared ? STATUSES[run_verdict(&job->run)] : status_of(ok);
    job_release(job);
    return exit_status;
}
