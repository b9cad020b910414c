/* The option --shard, the choice of a shard's work, and its record in the store. */
#include "harness/job/shard.h"

#include <string.h>

#include "ci/environment.h"
#include "common/os/file.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/job/store_locator.h"
#include "results/gate/decision.h"
#include "results/stats/compare/verdicts.h"

const Option SHARD_OPTIONS[] = {
    {"shard", "I/N", OPTION_TEXT, offsetof(JobOptions, shard),
     "do only part I of N (I counts from 1); 'merge' joins the parts", 0, 0},
    {0},
};

bool shard_read(Job *job, Error *err) {
    const char *text = job->options->shard;
    if (!text)
        return true;
    char *first = xstrndup(text, strcspn(text, "/"));
    const char *second = text_after(text + strlen(first), "/");
    int64_t index = 0, count = 0;
    bool ok = second && text_to_integer(first, &index) && text_to_integer(second, &count) && index >= 1 &&
              index <= count && count <= MOST_SHARDS;
    free(first);
    job->shard = ok ? (Shard){(size_t)index, (size_t)count} : (Shard){0};
    return ok || FAIL(err, "--shard takes I/N with I from 1 to N, as in 2/4, and not '%s'", text);
}

bool shard_takes(const Job *job, size_t index) {
    return !job->shard.count || index % job->shard.count == job->shard.index - 1;
}

/* A hash that all the shards of one job have in common. Machines keep models in different folders, so only
 * the last part of a model's path counts. */
static Hash identity_of(const Job *job, const char *work) {
    Buf text = {0};
    buf_printf(&text, "%s\n%zu\n%s\n%s\n%s\n%s", job->run.command, job->shard.count, ci_run_identity(),
               work ? work : "", job->run.suite_text ? job->run.suite_text : "",
               path_name(job->settings.model ? job->settings.model : ""));
    job_describe_cases(job, &text);
    for (const TargetSpec *spec = job->specs.items; spec < job->specs.items + job->specs.count; spec++)
        buf_printf(&text, "\n%s %s", spec->label, spec->version ? spec->version : "");
    Hash hash = hash_bytes(text.data, text.length);
    buf_release(&text);
    return hash;
}

bool shard_begin(Job *job, const char *work, Error *err) {
    if (!job->shard.count && !work)
        return true;
    memcpy(job->outcome_id, job->run.id, sizeof job->outcome_id);
    return outcome_begin(&job->store, job->outcome_id, job->run.command, identity_of(job, work).hex,
                         job->shard, err);
}

bool shard_begin_cases(Job *job, const char *work, Error *err) {
    bool ok = shard_begin(job, work, err);
    Suite *suite = &job->suite;
    size_t kept = 0;
    for (size_t i = 0; i < suite->case_count; i++)
        if (shard_takes(job, i))
            suite->cases[kept++] = suite->cases[i];
        else
            job->rows_elsewhere += verdicts_gated_rows(&suite->cases[i]);
    suite->case_count = kept;
    if (!kept)
        progress_notice(&PROGRESS_STDERR, "There are more shards than cases, and this one has none.");
    return ok;
}

/* Records a shard that failed before shard_begin. Otherwise `merge` would take the store's previous result
 * for this shard's. */
static void record_early_failure(Job *job) {
    const char *db = job->options->settings.db;
    Error ignored;
    bool is_open = job->store.db != NULL;
    bool was_tried = job->store.path != NULL;
    if (!is_open && !was_tried && (db || job->project.folder))
        is_open = store_locate_and_open(&job->store, &job->project, db, true, &ignored);
    if (is_open)
        shard_begin(job, "failed", &ignored);
}

bool shard_end(Job *job, cJSON *json, bool ok, Error *err) {
    if (job->shard.count && !*job->outcome_id)
        record_early_failure(job);
    GateResult result = gate_result_read(json);
    const char *accept_reason = gate_outcome(&result) == GATE_ACCEPTED ? result.gate.accept_reason : NULL;
    /* If the job has failed already, `err` keeps that first failure. */
    Error ignored;
    bool saved = !*job->outcome_id ||
                 outcome_end(&job->store, job->outcome_id, result.json, accept_reason, ok ? err : &ignored);
    gate_result_release(&result);
    return ok && saved;
}
