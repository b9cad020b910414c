/* `tokpace merge`: copies stores into one, and publishes the combined result if they are a job's shards. */
#include "harness/cli/merge.h"

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "results/gate/combine.h"
#include "results/store/gate_outcomes.h"
#include "results/store/merge.h"

const Option MERGE_OPTIONS[] = {
    REPORT_FORMAT_OPTION(MergeOptions),
    {0},
};

/* Combines the shards of each job, and keeps the result with the worst outcome. With no job, the result is
 * empty. Release `worst` afterwards, even on failure. */
static bool read_worst_result(Store *store, const Strings *jobs, GateResult *worst, Error *err) {
    *worst = gate_result_read(cJSON_CreateObject());
    for (size_t i = 0; i < jobs->count; i++) {
        cJSON *shards = outcome_results(store, jobs->items[i], err);
        if (!shards)
            return false;
        GateResult result = gate_combine_shards(shards);
        if (i == 0 || gate_outcome(&result) > gate_outcome(worst)) {
            gate_result_release(worst);
            *worst = result;
        } else {
            gate_result_release(&result);
        }
    }
    return true;
}

/* A store that cannot be read does not keep the others out. `err` gets the first failure. */
static bool merge_all(Store *store, const Strings *paths, Strings *jobs, size_t *runs, Error *err) {
    bool ok = true;
    Error later;
    for (size_t i = 0; i < paths->count; i++)
        if (!store_merge(store, paths->items[i], jobs, runs, ok ? err : &later))
            ok = false;
    return ok;
}

/* Old stores, such as cached ones, must not give a verdict on this CI job's commit. */
static bool check_commit(const GateResult *result, const Ci *ci, Error *err) {
    const char *change = result->gate.change;
    if (*change && ci->head && !text_equal(change, ci->head))
        return FAIL(err, "the shards are of the commit %.12s, and this job is of %.12s", change, ci->head);
    return true;
}

/* Makes the result an error. If a shard has made it one already, the merge's failure is only printed. */
static void report_failure(GateResult *result, const Error *err) {
    if (result->has_error) {
        progress_notice(&PROGRESS_STDERR, "%s", err->message);
        return;
    }
    gate_result_drop_verdict(result);
    gate_result_set_error(result, err->message);
}

/* Says what was merged: as the result's summary, or on standard error if the result has a summary already. */
static void report_success(GateResult *result, size_t stores, const char *path, size_t runs) {
    char *sentence = xprintf("Merged %zu stores into %s, which gained %zu runs.", stores, path, runs);
    if (*result->summary)
        progress_notice(&PROGRESS_STDERR, "%s", sentence);
    else
        gate_result_set_summary(result, sentence);
    free(sentence);
}

int merge_stores(const MergeOptions *options, const Project *project, const Ci *ci, const Strings *paths,
                 bool sharded, Call *call) {
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->format, err);
    if (!format || !publish_check(&options->publishing, err))
        return STATUS_ERROR;
    Store store;
    if (!store_locate_and_open(&store, project, options->store_options.db, true, err)) {
        store_close(&store);
        return STATUS_ERROR;
    }
    Strings jobs = {0};
    size_t runs = 0;
    bool merged = merge_all(&store, paths, &jobs, &runs, err);
    if (merged && sharded && !jobs.count)
        merged = FAIL(err, "no shard began its work");
    /* A failed merge is published too, so that the pull request gets a status. */
    GateResult result;
    int status = STATUS_ERROR;
    if (read_worst_result(&store, &jobs, &result, err)) {
        if (merged && check_commit(&result, ci, err))
            report_success(&result, paths->count, store.path, runs);
        else
            report_failure(&result, err);
        json_add_size(result.json, "added_runs", runs);
        publish_record_outcome(&result);
        status = publish(&result, &options->publishing, ci, format, call);
    }
    gate_result_release(&result);
    strings_release(&jobs);
    store_close(&store);
    return status;
}

static int run(Call *call) {
    const MergeOptions *options = call->options;
    Ci ci;
    ci_read(&ci);
    ci_withdraw_tokens();
    Project project;
    bool loaded = project_load(&project, options->store_options.config, &call->error);
    int status = STATUS_ERROR;
    /* With --db, tokpace.ini is not needed. A mistake in it may be the very error that the shards report. */
    if (loaded || options->store_options.db)
        status = merge_stores(options, &project, &ci, &call->operands, false, call);
    project_release(&project);
    ci_release(&ci);
    return status;
}

const Command MERGE_COMMAND = {
    .name = "merge",
    .summary = "join stores, and give the verdict of a job's shards",
    .operands = "STORE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .description =
        "Copies the stores into --db. Their order does not matter, and adding one twice changes nothing.\n"
        "If they come from a command that was split with --shard, every shard must be among them. Then\n"
        "merge prints the report, and exits with the status, that the unsplit command would have had.",
    .example = "  tokpace merge shards/*.db",
    .options = (const OptionGroup[]){MERGE_GROUPS(0), {0}},
    .options_size = sizeof(MergeOptions),
    .run = run,
};
