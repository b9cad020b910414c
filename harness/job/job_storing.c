/* Writes a run to the store. If the store cannot take it, the run is rescued to a file or to the log. */
#include "ci/environment.h"
#include "common/os/interrupt.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "harness/job/job_steps.h"
#include "results/store/unsaved_run.h"

bool job_store_case(Job *job, const Measurement *measurement, Error *err) {
    prompts_remember(&job->prompts, job->run.seed, job->measuring.requests);
    telemetry_drain(job->measuring.telemetry, &job->run.timeline);
    if (!store_save(&job->store, &job->run, (size_t)(measurement - job->run.measurements), err)) {
        job->unstored = true;
        return false;
    }
    job->run.timeline.point_count = 0;
    return true;
}

void job_store_unfinished(Job *job, Error *err) {
    for (size_t i = 0; !job->unstored && i < job->run.measurement_count; i++) {
        const Measurement *each = &job->run.measurements[i];
        Error unsaved;
        if (!each->complete && store_keeps(each) && !job_store_case(job, each, &unsaved))
            error_append(err, "\nAlso, %s", unsaved.message);
    }
}

static void tell_how_to_merge(const Job *job, const char *where, const char *source) {
    Buf command = {0};
    buf_puts(&command, "tokpace merge ");
    shell_quote(&command, source);
    shell_add_option(&command, "db", job->store.path);
    progress_notice(&PROGRESS_STDERR, "The store could not take this run. %s, and this adds it:\n  %s", where,
                    command.data);
    buf_release(&command);
}

/* In CI the run is printed even if a file was written, since a job's files vanish with its machine and its
 * log stays. */
static void rescue(const Job *job, const char *status, const char *failure) {
    Buf image = {0};
    Error err;
    if (!rescue_image(&job->run, status, failure, &image, &err)) {
        progress_notice(&PROGRESS_STDERR, "Warning: %s", err.message);
        return;
    }
    char *path = rescue_write(&image, job->run.id);
    if (path)
        tell_how_to_merge(job, "It is in a file of its own", path);
    if (!path || ci_forge()) {
        Strings lines = {0};
        rescue_print(&image, &lines);
        for (size_t i = 0; i < lines.count; i++)
            progress_notice(&PROGRESS_STDERR, "%s", lines.items[i]);
        tell_how_to_merge(job, "It is in the lines above. Keep them, or the whole log, in a file", "FILE");
        strings_release(&lines);
    }
    free(path);
    buf_release(&image);
}

bool job_store_ending(Job *job, bool ok, Error *err) {
    const char *status = "complete";
    if (!ok)
        status = interrupt_pending() ? "interrupted" : "failed";
    const char *failure = ok ? NULL : err->message;
    Error later;
    bool finished = store_finish(&job->store, &job->run, status, failure, ok ? err : &later);
    job->unstored |= !finished;
    if (job->unstored)
        rescue(job, status, failure);
    return ok && finished;
}
