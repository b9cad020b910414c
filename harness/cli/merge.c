#include "harness/cli/merge.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "results/store/merge.h"
#include "results/store/outcomes.h"

const Option MERGE_OPTIONS[] = {
    REPORT_FORMAT_OPTION(MergeOptions),
    {0},
};

/* The worst of the jobs' results; an empty one if there is no job. NULL on failure. */
static cJSON *judge_jobs(Store *store, const Strings *jobs, Error *err) {
    cJSON *worst = cJSON_CreateObject();
    for (size_t i = 0; worst && i < jobs->count; i++) {
        cJSON *parts = outcome_results(store, jobs->items[i], err),
              *whole = parts ? outcome_combine(parts) : NULL;
        bool replaces = !i || !whole || outcome_of(whole) > outcome_of(worst);
        cJSON_Delete(replaces ? worst : whole);
        worst = replaces ? whole : worst;
        cJSON_Delete(parts);
    }
    return worst;
}

/* A store that cannot be read does not keep the others out. */
static bool merge_all(Store *store, const Strings *paths, Strings *jobs, size_t *runs, Error *err) {
    bool ok = true;
    for (size_t i = 0; i < paths->count; i++)
        ok = store_merge(store, paths->items[i], jobs, runs, ok ? err : &(Error){0}) && ok;
    return ok;
}

int merge_stores(const MergeOptions *options, const Project *project, const Ci *ci, const Strings *paths,
                 bool sharded, Call *call) {
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->format, err);
    Store store = {0};
    Strings jobs = {0};
    size_t runs = 0;
    bool opened = format && publish_check(&options->publishing, err) &&
                  store_locate_and_open(&store, project, options->store_options.db, true, err);
    bool whole = opened && merge_all(&store, paths, &jobs, &runs, err) &&
                 (jobs.count || !sharded || FAIL(err, "no shard began its work"));
    cJSON *result = opened ? judge_jobs(&store, &jobs, err) : NULL;
    int status = STATUS_ERROR;
    const char *change = cJSON_GetStringValue(json_find(result, "gate.change"));
    if (whole && change && ci->head && !text_equal(change, ci->head))
        whole = FAIL(err, "the shards are of the commit %.12s, and this job is of %.12s", change, ci->head);
    if (result) {
        char *sentence =
            xprintf("Merged %zu stores into %s, which gained %zu runs.", paths->count, store.path, runs);
        if (!whole && !json_get(result, "error")) {
            cJSON_DeleteItemFromObjectCaseSensitive(result, "verdict");
            json_add_text(result, "error", err->message);
        } else if (!whole || json_get(result, "summary")) {
            progress_notice(&PROGRESS_STDERR, "%s", whole ? sentence : err->message);
        } else {
            json_add_text(result, "summary", sentence);
        }
        json_add_size(result, "added_runs", runs);
        publish_settle(result);
        status = publish(result, &options->publishing, ci, format, call);
        free(sentence);
    }
    cJSON_Delete(result);
    strings_release(&jobs);
    store_close(&store);
    return status;
}

static int run(Call *call) {
    const MergeOptions *options = call->options;
    Project project;
    Ci ci;
    ci_read(&ci);
    ci_withdraw_tokens();
    /* With --db the file is not needed, and may be what the shards failed on. */
    int status =
        project_load(&project, options->store_options.config, &call->error) || options->store_options.db
            ? merge_stores(options, &project, &ci, &call->operands, false, call)
            : STATUS_ERROR;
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
        "Adds the stores to --db, in any order; adding one twice changes nothing. If they are shards of a\n"
        "job, all must be there, and it reports and exits as the whole job would have.",
    .example = "  tokpace merge shards/*.db",
    .options = (const OptionGroup[]){MERGE_GROUPS(0), {0}},
    .options_size = sizeof(MergeOptions),
    .run = run,
};
