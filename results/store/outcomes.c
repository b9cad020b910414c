#include "results/store/outcomes.h"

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
    return sql_end(store, sql_begin(store, err) && sql_insert(store, "outcomes", fields, err), err);
}

bool outcome_end(Store *store, const char *id, const cJSON *result, const char *accepted, Error *err) {
    char *text = json_print(result);
    const Field fields[] = {
        field_text("result", text), field_text("accepted", accepted), field_text("id", id), {0}};
    bool ok = sql_change(store, "UPDATE outcomes SET result = ?, accepted = ? WHERE id = ?", fields, err);
    free(text);
    return ok;
}

static void take_job(void *jobs, const char *const *cells) {
    if (cells[0] && !strings_contain(jobs, cells[0]))
        strings_add(jobs, cells[0]);
}

bool outcome_latest_job(Store *store, Strings *jobs, Error *err) {
    return sql_each(store, "SELECT job FROM outcomes ORDER BY started DESC LIMIT 1", NULL, take_job, jobs,
                    err);
}

static void take_result(void *results, const char *const *cells) {
    cJSON *result = cells[0] ? json_parse(cells[0], strlen(cells[0])) : NULL;
    cJSON_AddItemToArray(results, result ? result : cJSON_CreateNull());
}

cJSON *outcome_results(Store *store, const char *job, Error *err) {
    cJSON *results = cJSON_CreateArray();
    if (sql_each(store,
                 "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers"
                 "  WHERE n < (SELECT min(max(shards), ?2) FROM outcomes WHERE job = ?1)) "
                 "SELECT (SELECT result FROM outcomes WHERE job = ?1 AND shard = n ORDER BY started DESC, "
                 "id) FROM numbers",
                 (const Field[]){field_text("job", job), field_size("most", MOST_SHARDS), {0}}, take_result,
                 results, err))
        return results;
    cJSON_Delete(results);
    return NULL;
}
