/* Opens and releases a job, and starts and ends each of its runs. */
#include "harness/job/job.h"

#include "ci/environment.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/os/suspend_signal.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/job/job_steps.h"
#include "harness/job/shard.h"
#include "harness/job/store_locator.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/snapshot.h"
#include "reports/history/history.h"
#include "reports/html/html.h"

/* Whether any target has a 'fetch' command, which may need the forge's token to download a release. */
static bool fetches_versions(const Project *project) {
    bool fetches = false;
    for (size_t i = 0; i < project->target_count; i++)
        fetches |= !version_source_of(&project->targets[i])->is_repository;
    return fetches;
}

bool job_open(Job *job, Error *err) {
    if (!store_locate_and_open(&job->store, &job->project, job->settings.db, true, err))
        return false;
    job->machine_lock = machine_lock();
    job->cache_lock = interrupt_pending() ? -1 : build_cache_lock();
    if (interrupt_pending())
        return FAIL_INTERRUPTED(err);
    if (ci_forge() && !fetches_versions(&job->project))
        ci_withdraw_tokens();
    /* A target's commands may run in another version's folder, and find the project's through
     * this variable. */
    char *project = path_absolute(job->project.folder);
    setenv("TOKPACE_PROJECT", project, 1);
    free(project);
    prompts_init(&job->prompts);
    int64_t cache_mb = job->settings.cache_mb ? job->settings.cache_mb : DEFAULT_CACHE_MB;
    BuilderConfig building = {.project = &job->project,
                              .progress = &PROGRESS_STDERR,
                              .limit_bytes = cache_mb * 1000000,
                              .pin_command = job->options->pin};
    builder_init(&job->builder, building);
    PreparerConfig preparing = {.run = &job->run,
                                .project = &job->project,
                                .model = job->options->settings.model,
                                .kind = job->options->kind,
                                .api = job->options->api,
                                .build_timeout_s = job->settings.build_timeout_s,
                                .progress = &PROGRESS_STDERR,
                                .make_version = builder_make,
                                .maker_context = &job->builder};
    preparer_init(&job->preparer, preparing);
    return true;
}

/* Endurance cases do not count either way, but at least one other case must be under load. */
static bool is_all_under_load(const Suite *suite) {
    size_t under_load = 0, endurance = 0;
    for (size_t i = 0; i < suite->case_count; i++) {
        if (case_is_under_load(&suite->cases[i]))
            under_load++;
        if (suite->cases[i].endurance != ENDURANCE_NONE)
            endurance++;
    }
    return under_load && under_load + endurance == suite->case_count;
}

bool job_start_run(Job *job, Error *err) {
    job->run.seed = job->options->seed >= 0 ? job->options->seed : prompts_fresh_seed(&job->prompts);
    measure_context_init(&job->measuring, &job->run, &job->prompts, job->settings.timeout_s,
                         &PROGRESS_STDERR);
    job->measuring.requires_gpu = job->options->require_gpu;
    job->targets = xcalloc(job->specs.count, sizeof *job->targets);
    job->sides = xcalloc(job->specs.count, sizeof *job->sides);
    job->measuring.sides = job->sides;
    bool ok = true;
    for (size_t i = 0; ok && i < job->specs.count; i++, job->prepared++) {
        running_target_init(&job->sides[i], &job->measuring, &job->targets[i], i);
        if (is_all_under_load(&job->suite))
            target_spec_serve(&job->specs.items[i]);
        ok = preparer_prepare(&job->preparer, &job->specs.items[i], &job->targets[i], err);
        job->targets[i].server.only_embeds = suite_only_embeds(&job->suite);
        /* A target has joined the run by the time that it is built, and not before. */
        if (!ok && job->build_errors && job->run.target_count > i && !interrupt_pending()) {
            job->build_errors[i] = *err;
            ok = true;
        }
        for (size_t j = 0; ok && j < job->suite.case_count; j++)
            ok = running_target_check_case(&job->sides[i], &job->suite.cases[j], err);
    }
    ok = ok && job_start_telemetry(job, err);
    host_trim_memory();
    host_prefer_quick_wakeups();
    /* From here on a signal must let the run save its samples. Before this point, unless a build has begun, a
     * signal can simply end the program: downloads resume, and files get their names only when they are
     * whole. */
    interrupt_catch();
    suspend_catch();
    return ok;
}

/* If any target is a git revision, the work tree is snapshotted and built in the cache too. Both are then
 * built in the same way, and the work tree stays untouched. A target may ask for that always, so that a later
 * comparison finds its objects. */
static bool snapshot_work_tree(Job *job, Error *err) {
    bool revisions = false;
    for (const TargetSpec *spec = job->specs.items; spec < job->specs.items + job->specs.count; spec++)
        revisions |= spec->version && version_source_of(spec->definition)->is_repository;
    for (TargetSpec *spec = job->specs.items; spec < job->specs.items + job->specs.count; spec++) {
        bool in_cache =
            revisions ||
            (spec->definition &&
             text_same_name(spec->definition->build_in ? spec->definition->build_in : "", "cache"));
        if (in_cache && !snapshot_take(spec, &job->project, err))
            return false;
    }
    return true;
}

bool job_prepare(Job *job, Error *err) {
    return job_open(job, err) && shard_begin_cases(job, NULL, err) && snapshot_work_tree(job, err) &&
           job_start_run(job, err);
}

bool job_end_run(Job *job, bool ok, Error *err) {
    for (size_t i = 0; i < job->prepared; i++)
        running_target_stop(&job->sides[i]);
    if (!ok) {
        job_store_unfinished(job, err);
        secrets_redact_error(err);
    }
    if (run_has_results(&job->run))
        job_find_causes(job);
    telemetry_close(job->measuring.telemetry);
    job->measuring.telemetry = NULL;
    ok = job_store_ending(job, ok, err);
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
    job->unstored = false;
}

void job_release(Job *job) {
    release_run(job);
    preparer_release(&job->preparer);
    prompts_release(&job->prompts);
    store_close(&job->store);
    suite_release(&job->suite);
    project_release(&job->project);
    lock_release(job->cache_lock);
    lock_release(job->machine_lock);
}

RunReport job_report(const Job *job, bool ok, const Error *err) {
    bool stored = *job->store.saved_run && !job->unstored;
    return (RunReport){
        .run = &job->run, .store_path = stored ? job->store.path : NULL, .failure = ok ? NULL : err->message};
}

/* The page is made from the store. If that could not take the run, the page is the plain report. */
static bool write_html(Job *job, const RunReport *report, Error *err) {
    Page page = {0};
    Buf text = {0};
    bool ok = !report->store_path || comparison_page(&page, &job->store, report, err);
    if (report->store_path)
        page_emit(&page, &HTML_FORMAT, &text);
    else
        report_run(&HTML_FORMAT, report, &text);
    ok = ok && file_write(job->options->html, buf_text(&text), err);
    if (ok)
        progress_notice(&PROGRESS_STDERR, "Wrote %s.", job->options->html);
    buf_release(&text);
    return ok;
}

int job_finish(Job *job, bool ok, Call *call) {
    Error *err = &call->error;
    ok = job_end_run(job, ok, err);
    RunReport report = job_report(job, ok, err);
    ok = shard_end(job, report_run_json(&report), ok, err);
    if (run_has_results(&job->run) || run_has_skipped_case(&job->run) || (ok && !job->format->lay_out))
        report_run(job->format, &report, &call->output);
    if (job->options->html && run_has_results(&job->run))
        ok = write_html(job, &report, ok ? err : &(Error){0}) && ok;
    /* A shard that got no case has no verdict. */
    bool has_verdict = ok && job->run.kind == RUN_COMPARISON && job->suite.case_count;
    int exit_status = has_verdict ? verdict_status(run_verdict(&job->run)) : status_of(ok);
    job_release(job);
    return exit_status;
}
