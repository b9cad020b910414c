#include "results/store/merge.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "results/store/outcomes.h"
#include "results/store/sql.h"

/* Each table, with the rows that replace ours. Keys are unique across machines, so a row that both have is
 * the same one, at most from an earlier moment. */
static const char *const TABLES[][2] = {
    {"runs", "finished IS NOT NULL"},
    {"targets", NULL},
    {"cases", NULL},
    {"samples", NULL},
    {"attempts", NULL},
    {"figures", NULL},
    {"comparisons", NULL},
    {"findings", NULL},
    {"sensors", NULL},
    {"marks", NULL},
    {"bisections", "finished IS NOT NULL"},
    {"bisection_steps", NULL},
    /* Two machines may have tracked one version. The first to do so counts. */
    {"tracked",
     "(SELECT started || id FROM ours.runs WHERE id = theirs.run_id) <"
     " (SELECT started || id FROM ours.tracked AS held JOIN ours.runs ON id = held.run_id WHERE"
     " (held.series, held.version, held.metric) = (theirs.series, theirs.version, theirs.metric))"},
    {"outcomes", "result IS NOT NULL"},
};

static void add_statements(Buf *sql) {
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        const char *table = TABLES[i][0];
        buf_printf(sql, "INSERT OR IGNORE INTO ours.%s SELECT * FROM main.%s;\n", table, table);
        if (TABLES[i][1])
            buf_printf(sql, "REPLACE INTO ours.%s SELECT * FROM main.%s AS theirs WHERE %s;\n", table, table,
                       TABLES[i][1]);
    }
    buf_puts(sql, "INSERT INTO ours.timeline SELECT * FROM main.timeline EXCEPT"
                  " SELECT * FROM ours.timeline WHERE run_id IN (SELECT id FROM main.runs)");
}

bool store_merge(Store *store, const char *path, Strings *jobs, size_t *runs, Error *err) {
    Store source;
    char *ours = path_absolute(store->path);
    Buf sql = {0};
    add_statements(&sql);
    int64_t added = 0;
    bool ok =
        store_open_copy(&source, path, &STORE_SCHEMA, err) &&
        (jobs ? outcome_latest_job(&source, jobs, err) : sql_script(&source, "DELETE FROM outcomes", err)) &&
        sql_run(&source, "ATTACH ? AS ours", (const Field[]){field_text("path", ours), {0}}, NULL, err) &&
        sql_script(&source, "BEGIN IMMEDIATE", err) &&
        sql_end(&source,
                sql_run(&source, "SELECT count(*) FROM main.runs WHERE id NOT IN (SELECT id FROM ours.runs)",
                        NULL, &added, err) &&
                    sql_script(&source, sql.data, err),
                err);
    *runs += (size_t)added;
    store_close(&source);
    buf_release(&sql);
    free(ours);
    return ok || FAIL_IN(err, "merging into %s", store->path);
}
