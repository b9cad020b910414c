#include "results/store/gate_outcomes.h"

#include <string.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"

bool outcome_begin(Store *store, const char *id, const char *command, const char *job, Shard shard,
                   Error *err) {
    Timestamp now = clock_timestamp();
    const Field fields[] = {field_text("id", id),
                            field_text("command", command),
                            field_text("started", now.text),
                            field_text("job", shard.count ? job : NULL),
                            field_positive("shard", (int64_t)shard.index),
                            field_positive("shards", (int64_t)shard.count),
                            {0}};
    return sql_insert_and_commit(store, "outcomes", fields, err);
}

bool outcome_end(Store *store, const char *id, const cJSON *result, const char *accepted, Error *err) {
    char *text = json_print(result);
    const Field fields[] = {
        field_text("result", text), field_text("accepted", accepted), field_text("id", id), {0}};
    bool ok = sql_run_and_commit(
        store, "UPDATE outcomes SET result = :result, accepted = :accepted WHERE id = :id", fields, err);
    free(text);
    return ok;
}

static void take_job(void *jobs, const SqlRow *row) {
    const char *job = column_text_or_null(row, "job");
    if (job && !strings_contain(jobs, job))
        strings_add(jobs, job);
}

bool outcome_latest_job(Store *store, Strings *jobs, Error *err) {
    return sql_each(store, "SELECT job FROM outcomes ORDER BY started DESC LIMIT 1", NULL, take_job, jobs,
                    err);
}

static void take_result(void *results, const SqlRow *row) {
    const char *text = column_text(row, "result");
    cJSON *result = json_parse(text, strlen(text));
    cJSON_AddItemToArray(results, result ? result : cJSON_CreateNull());
}

cJSON *outcome_results(Store *store, const char *job, Error *err) {
    cJSON *results = cJSON_CreateArray();
    const Field *fields = FIELDS(field_text("job", job), field_size("most_shards", MOST_SHARDS));
    if (sql_each(store, sql_file("shard_results"), fields, take_result, results, err))
        return results;
    cJSON_Delete(results);
    return NULL;
}
