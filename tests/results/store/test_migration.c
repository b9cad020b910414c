/* Moving a store from one format to the next, and what a failure leaves. */
#include "common/util/text.h"
#include "results/store/sql.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

static Store store;

static bool reopen(const char *name, const Schema *schema) {
    store_close(&store);
    return store_open(&store, scratch(name), schema, &err);
}

static int64_t ask(const char *sql) {
    int64_t value = -1;
    assert_ok(sql_integer(&store, sql, NULL, &value, &err));
    return value;
}

/* Newest first, so that each older schema is a tail of the list. */
static const EmbeddedFile SCRIPTS[] = {
    {"results/store/migrations/7.sql", "DELETE FROM t; this is not SQL"},
    {"results/store/migrations/6.sql", "ALTER TABLE t ADD b DEFAULT 8"},
    {"results/store/schema.sql", "CREATE TABLE t (a); INSERT INTO t VALUES (7)"},
    {0},
};
static const Schema FAULTY_FORMAT_7 = {SCRIPTS}, FORMAT_6 = {SCRIPTS + 1}, FORMAT_5 = {SCRIPTS + 2};

TEST(an_older_store_gets_only_the_migrations_that_it_lacks) {
    assert_ok(reopen("old.db", &FORMAT_5));
    assert_int_equal(ask("PRAGMA user_version"), 5);
    assert_ok(reopen("old.db", &FORMAT_6));
    assert_ok(reopen("old.db", &FORMAT_6));
    assert_int_equal(ask("SELECT sum(a * 10 + b) FROM t"), 78);
    assert_int_equal(ask("PRAGMA user_version"), 6);
    assert_int_equal(ask("PRAGMA application_id"), 0x544B5043);
    assert_refused(reopen("old.db", &FORMAT_5), "newer tokpace");
}

TEST(a_migration_that_fails_changes_nothing) {
    assert_ok(reopen("kept.db", &FORMAT_5));
    assert_refused(reopen("kept.db", &FAULTY_FORMAT_7), "moving to format version 7");
    assert_ok(reopen("kept.db", &FORMAT_5));
    assert_int_equal(ask("SELECT a FROM t"), 7);
    assert_int_equal(ask("SELECT count(*) FROM pragma_table_info('t')"), 1);
}

/* A gap in the numbers, or a misnamed file, would silently keep a migration from running. */
TEST(every_file_of_migrations_is_part_of_the_schema) {
    int64_t files = 0;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (text_after(file->path, "results/store/migrations/"))
            files++;
    assert_int_equal(schema_latest_format(&STORE_SCHEMA), STORE_FIRST_FORMAT + files);
}

TEST(a_save_that_runs_out_of_space_leaves_the_earlier_ones) {
    assert_ok(reopen("full.db", &STORE_SCHEMA));
    Run run;
    run_init(&run, "run");
    *PUSH(run.targets, run.target_count) = (TargetInfo){xstrdup("t"), xstrdup("t"), "driver"};
    for (size_t count = 1; count <= 1000; count *= 1000) {
        Measurement *measurement = PUSH(run.measurements, run.measurement_count);
        assert_ok(case_set_name(&measurement->spec, "tg1", &err));
        Result *result = &measurement->results[measurement->result_count++];
        while (result->sample_count < count)
            sample_add_arrival(PUSH(result->samples, result->sample_count), 5, 1);
    }
    assert_ok(store_save(&store, &run, 0, &err));
    ask("PRAGMA max_page_count = 1");
    assert_refused(store_save(&store, &run, 1, &err), "full");
    assert_int_equal(ask("SELECT count(*) FROM samples"), 1);
    assert_int_equal(ask("SELECT count(*) FROM cases"), 1);
    run_release(&run);
}

RUN_TESTS(T(an_older_store_gets_only_the_migrations_that_it_lacks), T(a_migration_that_fails_changes_nothing),
          T(every_file_of_migrations_is_part_of_the_schema),
          T(a_save_that_runs_out_of_space_leaves_the_earlier_ones))
