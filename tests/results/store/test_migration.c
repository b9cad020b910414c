#include "results/store/sql.h"
#include "tests/support/support.h"

static Store store;

static bool reopen(const char *name, const Schema *schema) {
    store_close(&store);
    return store_open(&store, scratch(name), schema, &err);
}

static int64_t ask(const char *sql) {
    int64_t value = -1;
    assert_ok(sql_run(&store, sql, NULL, &value, &err));
    return value;
}

static const char *const STEPS[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (7)",
                                    "ALTER TABLE t ADD b DEFAULT 8", "DELETE FROM t; this is not SQL"};

TEST(an_older_store_gets_only_the_steps_that_it_lacks) {
    assert_ok(reopen("old.db", &(Schema){STEPS, 1}));
    assert_ok(reopen("old.db", &(Schema){STEPS, 2}));
    assert_ok(reopen("old.db", &(Schema){STEPS, 2}));
    assert_int_equal(ask("SELECT sum(a * 10 + b) FROM t"), 78);
    assert_int_equal(ask("PRAGMA user_version"), 2);
    assert_int_equal(ask("PRAGMA application_id"), 0x544B5043);
    assert_refused(reopen("old.db", &(Schema){STEPS, 1}), "newer tokpace");
}

TEST(a_migration_that_fails_changes_nothing) {
    assert_ok(reopen("kept.db", &(Schema){STEPS, 1}));
    assert_refused(reopen("kept.db", &(Schema){STEPS, 3}), "moving to format version 3");
    assert_ok(reopen("kept.db", &(Schema){STEPS, 1}));
    assert_int_equal(ask("SELECT a FROM t"), 7);
    assert_int_equal(ask("SELECT count(*) FROM pragma_table_info('t')"), 1);
}

TEST(a_comparison_from_version_1_keeps_its_rows_and_its_threshold) {
    assert_ok(reopen("first.db", &(Schema){STORE_SCHEMA.migrations, 1}));
    assert_ok(
        sql_script(&store,
                   "INSERT INTO runs (id, command, started, status, tokpace_version, threshold_pct) VALUES "
                   "('r', '', '', '', '', 7);"
                   "INSERT INTO targets (run_id, target_no, label, name, kind) VALUES ('r', 0, '', '', '');"
                   "INSERT INTO cases VALUES ('r', 0, 'pp8', '{}', 'alternating', 1, 2);"
                   "INSERT INTO samples (run_id, case_no, target_no, sample_no, warmup, e2e_ns) VALUES ('r', "
                   "0, 0, 0, 0, 55);"
                   "INSERT INTO comparisons VALUES ('r', 0, 'ttft_ms', 0, 1, 1, 9, 8, 10, 'slower', 5, 5)",
                   &err));
    assert_ok(reopen("first.db", &STORE_SCHEMA));
    assert_int_equal(ask("SELECT e2e_ns FROM samples WHERE NOT sliced AND NOT suspended"), 55);
    assert_int_equal(ask("SELECT threshold_pct FROM comparisons WHERE verdict = 'slower'"), 7);
}

TEST(a_save_that_runs_out_of_space_leaves_the_earlier_ones) {
    assert_ok(reopen("full.db", &STORE_SCHEMA));
    Run run;
    run_init(&run, "run");
    *PUSH(run.targets, run.target_count) = (TargetInfo){xstrdup("t"), xstrdup("t"), "driver"};
    for (size_t count = 1; count <= 1000; count *= 1000) {
        Measurement *measurement = PUSH(run.measurements, run.measurement_count);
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

RUN_TESTS(T(an_older_store_gets_only_the_steps_that_it_lacks), T(a_migration_that_fails_changes_nothing),
          T(a_comparison_from_version_1_keeps_its_rows_and_its_threshold),
          T(a_save_that_runs_out_of_space_leaves_the_earlier_ones))
