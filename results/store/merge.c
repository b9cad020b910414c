#include "results/store/merge.h"

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "results/store/outcomes.h"
#include "results/store/rescue.h"
#include "results/store/sql.h"

/* Keys are unique across machines, so two rows with one key are nearly always one row at two moments. The one
 * that sorts first stays: by `first`, in which '@' is the row, and then by all its columns, with NULL last.
 * Since that order is total, no order of merges can change the result. */
static const struct {
    const char *name, *first;
} TABLES[] = {
    {"runs", "@.finished IS NULL"},
    /* An import's commit is known better where the repository has it. */
    {"targets", "@.git_parents IS NULL"},
    {"cases", NULL},
    {"samples", NULL},
    {"attempts", NULL},
    {"figures", NULL},
    {"comparisons", NULL},
    {"findings", NULL},
    {"sensors", NULL},
    {"marks", NULL},
    {"bisections", "@.finished IS NULL"},
    /* A resumed bisection may have taken a step again. */
    {"bisection_steps", "ifnull((SELECT -julianday(started) FROM ours.runs WHERE id = @.run_id), 0)"},
    /* Two machines may have tracked one version. The first to do so counts. */
    {"tracked", "ifnull((SELECT started || id FROM ours.runs WHERE id = @.run_id), x'')"},
    {"outcomes", "@.result IS NULL"},
};

/* Its rows have no key, and never change. */
static const char ADD_TIMELINE[] = "INSERT INTO ours.timeline SELECT * FROM main.timeline EXCEPT"
                                   " SELECT * FROM ours.timeline WHERE run_id IN (SELECT id FROM main.runs)";

/* Of a rescued run, the store may have all but the last case or the ending. */
static const char COUNT_GAINED_RUNS[] =
    "SELECT count(*) FROM main.runs AS new LEFT JOIN ours.runs AS held USING (id)"
    " WHERE held.id IS NULL OR (held.finished IS NULL AND new.finished IS NOT NULL) OR id IN (SELECT run_id"
    " FROM (SELECT run_id, case_no FROM main.cases EXCEPT SELECT run_id, case_no FROM ours.cases))";

typedef struct {
    Strings key, others;
} Columns;

static void take_column(void *context, const char *const *cells) {
    Columns *columns = context;
    strings_add(*cells[1] == '0' ? &columns->others : &columns->key, cells[0]);
}

/* Appends `pattern` once, with `name` for each '@'. */
static void add_with(Buf *sql, const char *pattern, const char *name) {
    for (; *pattern; pattern++)
        if (*pattern == '@')
            buf_puts(sql, name);
        else
            buf_putc(sql, *pattern);
}

static void add_list(Buf *sql, const char *pattern, const Strings *names) {
    for (size_t i = 0; i < names->count; i++) {
        buf_puts(sql, i ? ", " : "");
        add_with(sql, pattern, names->items[i]);
    }
}

/* A blob sorts after all other values. */
static void add_rank(Buf *sql, const char *row, const char *first, const Strings *columns) {
    buf_putc(sql, '(');
    add_with(sql, first ? first : "0", row);
    for (size_t i = 0; i < columns->count; i++)
        buf_printf(sql, ", ifnull(%s.%s, x'')", row, columns->items[i]);
    buf_putc(sql, ')');
}

/* The columns are those of `store`, since a source's names for them must not become SQL. */
static bool add_table(Store *store, const char *table, const char *first, Buf *sql, Error *err) {
    Columns columns = {0};
    bool ok = sql_each(store, "SELECT printf('\"%w\"', name), pk FROM pragma_table_info(?)",
                       (const Field[]){field_text("table", table), {0}}, take_column, &columns, err);
    buf_printf(sql, "INSERT INTO ours.%s AS held SELECT * FROM main.%s WHERE true ON CONFLICT (", table,
               table);
    add_list(sql, "@", &columns.key);
    buf_puts(sql, ") DO UPDATE SET ");
    add_list(sql, "@ = excluded.@", &columns.others);
    buf_puts(sql, " WHERE ");
    add_rank(sql, "excluded", first, &columns.others);
    buf_puts(sql, " < ");
    add_rank(sql, "held", first, &columns.others);
    buf_puts(sql, ";\n");
    strings_release(&columns.key);
    strings_release(&columns.others);
    return ok;
}

typedef struct {
    Store *store;
    const char *path;
    Strings *jobs;
    size_t runs;
} Merge;

/* `joined` is a source's connection, with the store attached as "ours". */
static bool copy_rows(Store *store, Store *joined, int64_t *runs, Error *err) {
    Buf sql = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(TABLES); i++)
        ok = add_table(store, TABLES[i].name, TABLES[i].first, &sql, err);
    buf_puts(&sql, ADD_TIMELINE);
    int64_t version = 0;
    ok = ok && sql_script(joined, "BEGIN IMMEDIATE", err) &&
         sql_run(joined, "PRAGMA ours.user_version", NULL, &version, err) &&
         store_check_version(store, version, err) && sql_run(joined, COUNT_GAINED_RUNS, NULL, runs, err) &&
         sql_script(joined, sql.data, err);
    buf_release(&sql);
    return sql_end(joined, ok, err);
}

/* `source` is a copy. */
static bool merge_source(Merge *merge, Store *source, Error *err) {
    Store joined = {.db = source->db, .path = merge->store->path};
    char *ours = path_absolute(merge->store->path);
    int64_t runs = 0;
    bool ok =
        (merge->jobs ? outcome_latest_job(source, merge->jobs, err)
                     : sql_script(source, "DELETE FROM outcomes", err)) &&
        sql_run(&joined, "ATTACH ? AS ours", (const Field[]){field_text("path", ours), {0}}, NULL, err) &&
        (copy_rows(merge->store, &joined, &runs, err) || FAIL_IN(err, "adding %s", merge->path));
    merge->runs += ok ? (size_t)runs : 0;
    free(ours);
    return ok;
}

static bool merge_image(void *context, const Buf *image, Error *err) {
    Merge *merge = context;
    Store source;
    bool ok = store_open_image(&source, merge->path, image, &STORE_SCHEMA, err) &&
              merge_source(merge, &source, err);
    store_close(&source);
    return ok;
}

bool store_merge(Store *store, const char *path, Strings *jobs, size_t *runs, Error *err) {
    Merge merge = {store, path, jobs, 0};
    Store source = {0};
    size_t rescued = 0;
    bool ok = rescue_scan(path, merge_image, &merge, &rescued, err) &&
              (rescued ||
               (store_open_copy(&source, path, &STORE_SCHEMA, err) && merge_source(&merge, &source, err)));
    store_close(&source);
    *runs += merge.runs;
    return ok || FAIL_IN(err, "merging into %s", store->path);
}
