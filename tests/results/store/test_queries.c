/* The store's SQL files, and what is read back through them. */
#include <sqlite3.h>

#include "common/util/text.h"
#include "results/store/read_figures.h"
#include "results/store/sql.h"
#include "results/store/stored_pairs.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

#define QUERY_FOLDER "results/store/queries/"

static Store store;

static void open_store(const char *name) {
    store_close(&store);
    assert_ok(store_open(&store, scratch(name), &STORE_SCHEMA, &err));
}

static void assert_is_one_statement(const char *path, const char *sql) {
    sqlite3_stmt *statement = NULL;
    const char *rest = NULL;
    int code = sqlite3_prepare_v2(store.db, sql, -1, &statement, &rest);
    REQUIRE(code == SQLITE_OK && statement, "%s: %s", path, sqlite3_errmsg(store.db));
    REQUIRE(!rest[strspn(rest, " \n")], "%s has more than one statement", path);
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        REQUIRE(name && *name == ':', "%s has a parameter that is not written :name", path);
    }
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        for (int j = 0; j < i; j++)
            REQUIRE(!text_equal(sqlite3_column_name(statement, i), sqlite3_column_name(statement, j)),
                    "%s has two columns named %s", path, sqlite3_column_name(statement, i));
    sqlite3_finalize(statement);
}

/* This is the linter of the SQL files. */
TEST(every_query_is_valid_for_the_latest_format) {
    open_store("ours.db");
    open_store("source.db");
    assert_ok(sql_run(&store, "ATTACH :path AS ours", FIELDS(field_text("path", scratch("ours.db"))), &err));
    /* Otherwise SQLite takes a misspelt "column" for a string. */
    sqlite3_db_config(store.db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    size_t checked = 0;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++) {
        const char *file_name = text_after(file->path, QUERY_FOLDER);
        if (!file_name)
            continue;
        char *name = xstrndup(file_name, strcspn(file_name, "."));
        char *sql = strstr(file->text, "FROM matching") ? figures_query(name) : xstrdup(sql_file(name));
        assert_is_one_statement(file->path, sql);
        checked++;
        free(sql);
        free(name);
    }
    assert_true(checked > 0);
}

/* A reply whose first `first_tokens` tokens come after `first_ms`, and the rest of its 9 after `last_ms`. */
static Sample *add_reply(Result *result, int64_t first_ms, size_t first_tokens, int64_t last_ms) {
    Sample *sample = PUSH(result->samples, result->sample_count);
    sample->prompt_tokens = 8;
    sample_add_arrival(sample, first_ms * 1000000, first_tokens);
    sample_add_arrival(sample, last_ms * 1000000, 9 - first_tokens);
    return sample;
}

static void assert_pairs(const Run *run, Metric metric, const double *expected_pct, size_t count) {
    PairSlowdowns pairs;
    assert_ok(stored_pairs_read(&store, run->id, 0, metric, &pairs, &err));
    assert_int_equal(pairs.count, count);
    for (size_t i = 0; i < count; i++)
        assert_near(pairs.pct[i], expected_pct[i], 1e-9);
    free(pairs.pct);
}

TEST(stored_pairs_have_the_metrics_of_their_samples) {
    Run run;
    run_init(&run, "compare");
    Measurement *measurement = PUSH(run.measurements, run.measurement_count);
    assert_ok(case_set_name(&measurement->spec, "pp8+tg9", &err));
    measurement->method.pairing = PAIRING_ALTERNATING;
    measurement->result_count = 2;
    for (size_t side = BASE; side <= HEAD; side++) {
        *PUSH(run.targets, run.target_count) =
            (TargetInfo){.label = xstrdup("t"), .name = xstrdup("t"), .kind = "driver"};
        measurement->results[side].target_index = side;
        add_reply(&measurement->results[side], 900, 1, 990)->warmup = true;
    }
    Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    /* Both take 80 ms after their first arrival, but for 8 tokens and for 4: 10 ms a token against 20. */
    add_reply(base, 20, 1, 100);
    add_reply(head, 30, 5, 110);
    /* A prompt from the cache gives no time to the first token, but its generation counts. */
    add_reply(base, 20, 1, 100);
    add_reply(head, 2, 1, 62)->flags = SAMPLE_CACHE_HIT;
    open_store("pairs.db");
    assert_ok(store_save(&store, &run, 0, &err));

    assert_pairs(&run, METRIC_GEN_TPS, (const double[]){100, -25}, 2);
    assert_pairs(&run, METRIC_TTFT_MS, (const double[]){50}, 1);
    assert_pairs(&run, METRIC_PROMPT_TPS, (const double[]){50}, 1);
    assert_pairs(&run, METRIC_RSS_MB, NULL, 0);
    run_release(&run);
}

RUN_TESTS(T(every_query_is_valid_for_the_latest_format), T(stored_pairs_have_the_metrics_of_their_samples))
