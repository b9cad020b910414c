#include "results/store/merge.h"

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "results/store/gate_outcomes.h"
#include "results/store/sql.h"
#include "results/store/unsaved_run.h"

/* Keys are unique across machines, so two rows with one key are nearly always the same row at two moments.
 * The row that sorts first stays. Rows sort by the table's `preference`, an SQL expression in which '@'
 * stands for the row, and then by all their columns, with NULL last. Since that order is total, the order of
 * the merges cannot change the result. */
static const struct {
    const char *name, *preference;
} TABLES[] = {
    {"runs", "@.finished IS NULL"},
    /* An import knows its commit's parents only if it was made in a repository that has the commit. */
    {"targets", "@.git_parents IS NULL"},
    {"cases", NULL},
    {"samples", NULL},
    {"attempts", NULL},
    {"figures", NULL},
    {"comparisons", NULL},
    {"findings", NULL},
    {"capacities", NULL},
    {"rankings", NULL},
    {"profiles", NULL},
    {"profile_stacks", NULL},
    {"sensors", NULL},
    {"marks", NULL},
    {"bisections", "@.finished IS NULL"},
    /* A resumed bisection may have measured a step again. The later measurement stays. */
    {"bisection_steps", "ifnull((SELECT -julianday(started) FROM ours.runs WHERE id = @.run_id), 0)"},
    /* Two machines may have tracked one version. The first to do so counts. */
    {"tracked", "ifnull((SELECT started || id FROM ours.runs WHERE id = @.run_id), x'')"},
    {"outcomes", "@.result IS NULL"},
};

/* The quoted names of a table's columns. */
typedef struct {
    Strings key, others;
} TableColumns;

static void take_column(void *context, const SqlRow *row) {
    TableColumns *columns = context;
    strings_add(column_flag(row, "pk") ? &columns->key : &columns->others, column_text(row, "quoted"));
}

/* Appends `pattern` with `name` in place of each '@'. */
static void add_filled(Buf *sql, const char *pattern, const char *name) {
    for (; *pattern; pattern++)
        if (*pattern == '@')
            buf_puts(sql, name);
        else
            buf_putc(sql, *pattern);
}

static void add_list(Buf *sql, const char *pattern, const Strings *names) {
    for (size_t i = 0; i < names->count; i++) {
        buf_puts(sql, i ? ", " : "");
        add_filled(sql, pattern, names->items[i]);
    }
}

/* Appends the tuple by which `row` sorts. NULL becomes an empty blob, which sorts after all other values. */
static void add_sort_key(Buf *sql, const char *row, const char *preference, const Strings *columns) {
    buf_putc(sql, '(');
    add_filled(sql, preference ? preference : "0", row);
    for (size_t i = 0; i < columns->count; i++)
        buf_printf(sql, ", ifnull(%s.%s, x'')", row, columns->items[i]);
    buf_putc(sql, ')');
}

/* Appends the statement that merges one table. The names of the columns come from our own store, since a
 * source's names must not become SQL. */
static bool add_upsert(Store *store, const char *table, const char *preference, Buf *sql, Error *err) {
    TableColumns columns = {0};
    bool ok = sql_each(store, "SELECT printf('\"%w\"', name) AS quoted, pk FROM pragma_table_info(:table)",
                       FIELDS(field_text("table", table)), take_column, &columns, err);
    buf_printf(sql, "INSERT INTO ours.%s AS held SELECT * FROM main.%s WHERE true ON CONFLICT (", table,
               table);
    add_list(sql, "@", &columns.key);
    buf_puts(sql, ") DO UPDATE SET ");
    add_list(sql, "@ = excluded.@", &columns.others);
    buf_puts(sql, " WHERE ");
    add_sort_key(sql, "excluded", preference, &columns.others);
    buf_puts(sql, " < ");
    add_sort_key(sql, "held", preference, &columns.others);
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
        ok = add_upsert(store, TABLES[i].name, TABLES[i].preference, &sql, err);
    buf_puts(&sql, sql_file("merge_timeline"));
    int64_t format = 0;
    ok = ok && sql_script(joined, "BEGIN IMMEDIATE", err) &&
         sql_integer(joined, "PRAGMA ours.user_version", NULL, &format, err) &&
         store_check_format(store, format, err) &&
         sql_integer(joined, sql_file("merge_count_runs"), NULL, runs, err) &&
         sql_script(joined, sql.data, err);
    buf_release(&sql);
    return sql_end(joined, ok, err);
}

/* `source` is a temporary copy, and may be changed. */
static bool merge_source(Merge *merge, Store *source, Error *err) {
    Store joined = {.db = source->db, .path = merge->store->path};
    char *ours = path_absolute(merge->store->path);
    int64_t runs = 0;
    bool ok = merge->jobs ? outcome_latest_job(source, merge->jobs, err)
                          : sql_script(source, "DELETE FROM outcomes", err);
    ok = ok && sql_run(&joined, "ATTACH :path AS ours", FIELDS(field_text("path", ours)), err);
    if (ok && !copy_rows(merge->store, &joined, &runs, err))
        ok = FAIL_IN(err, "adding %s", merge->path);
    if (ok)
        merge->runs += (size_t)runs;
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
    bool ok = rescue_scan(path, merge_image, &merge, &rescued, err);
    if (ok && !rescued)
        ok = store_open_copy(&source, path, &STORE_SCHEMA, err) && merge_source(&merge, &source, err);
    store_close(&source);
    *runs += merge.runs;
    return ok || FAIL_IN(err, "merging into %s", store->path);
}
