#include "results/store/bisect_log.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/formats/json.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/sql.h"

static const char *const BROKEN_SIDES[] = {[STEP_BASE_BROKEN] = "base", [STEP_HEAD_BROKEN] = "head"};

bool bisect_log_open(BisectLog *bisect_log, Store *store, const char *question, const Bisection *bisection,
                     const char *new_id, bool fresh, Error *err) {
    *bisect_log = (BisectLog){.store = store};
    Timestamp now = clock_timestamp();
    const Field fields[] = {field_text("id", new_id),
                            field_text("question", question),
                            field_text("good", bisection->good),
                            field_text("bad", bisection->bad),
                            field_text("started", now.text),
                            {0}};
    SqlRows earlier = {0};
    bool ok =
        fresh ||
        sql_rows(store, "SELECT id, finished FROM bisections WHERE question = :question ORDER BY rowid DESC",
                 fields, &earlier, err);
    bool resumes = earlier.count && !*column_text(earlier.items, "finished");
    snprintf(bisect_log->id, sizeof bisect_log->id, "%s",
             resumes ? column_text(earlier.items, "id") : new_id);
    sql_rows_release(&earlier);
    if (ok && !resumes)
        ok = sql_insert_and_commit(store, "bisections", fields, err);
    return ok;
}

static StepOutcome parse_outcome(const char *broken_side) {
    if (!*broken_side)
        return STEP_MEASURED;
    return text_equal(broken_side, BROKEN_SIDES[STEP_BASE_BROKEN]) ? STEP_BASE_BROKEN : STEP_HEAD_BROKEN;
}

static void read_names(const char *verdict, const char *metric, BisectStep *step) {
    while (step->verdict < VERDICT_BROKEN && !text_equal(verdict_name(step->verdict), verdict))
        step->verdict++;
    if (!metric_parse(metric, &step->metric, &(Error){0}))
        step->metric = METRIC_E2E_MS;
}

static void read_step(const SqlRow *row, BisectStep *step) {
    *step = (BisectStep){.outcome = parse_outcome(column_text(row, "broken")),
                         .slowdown = {column_number(row, "slowdown_pct"), column_number(row, "low"),
                                      column_number_or(row, "high", INFINITY)},
                         .spread = column_number_or(row, "spread", INFINITY),
                         .blocks = column_count(row, "blocks"),
                         .builds = column_count(row, "builds"),
                         .build_s = column_number_or(row, "build_s", 0),
                         .measure_s = column_number_or(row, "measure_s", 0),
                         .needed_s = column_number_or(row, "needed_s", INFINITY)};
    snprintf(step->failure, sizeof step->failure, "%s", column_text(row, "failure"));
    snprintf(step->case_name, sizeof step->case_name, "%s", column_text(row, "case_name"));
    read_names(column_text(row, "verdict"), column_text(row, "metric"), step);
}

/* JSON has no infinity, so an open bound is written as null. */
static char *rows_text(const Bisection *bisection) {
    cJSON *array = cJSON_CreateArray();
    for (const BisectRow *row = bisection->rows; row < bisection->rows + bisection->row_count; row++) {
        const BisectStep *step = &row->step;
        cJSON *object = json_push_object(array);
        json_add_text(object, "case", step->case_name);
        json_add_text(object, "metric", METRICS[step->metric].name);
        json_add_text(object, "verdict", verdict_name(step->verdict));
        json_add_size(object, "blocks", step->blocks);
        cJSON_AddNumberToObject(object, "base", row->levels[BASE]);
        cJSON_AddNumberToObject(object, "head", row->levels[HEAD]);
        cJSON_AddNumberToObject(object, "slowdown_pct", step->slowdown.pct);
        cJSON_AddNumberToObject(object, "low", step->slowdown.low);
        cJSON_AddNumberToObject(object, "high", step->slowdown.high);
        cJSON_AddNumberToObject(object, "spread", step->spread);
        cJSON_AddNumberToObject(object, "measure_s", step->measure_s);
        cJSON_AddNumberToObject(object, "needed_s", step->needed_s);
    }
    char *text = json_print(array);
    cJSON_Delete(array);
    return text;
}

static void read_rows(const char *text, Bisection *bisection) {
    cJSON *array = json_parse(text, strlen(text));
    const cJSON *object = NULL;
    cJSON_ArrayForEach(object, array) {
        const char *name = json_text(object, "case"), *metric = json_text(object, "metric");
        if (!name || !metric)
            continue;
        BisectStep step = {.slowdown = {json_number(object, "slowdown_pct", NAN),
                                        json_number(object, "low", NAN),
                                        json_number(object, "high", INFINITY)},
                           .spread = json_number(object, "spread", INFINITY),
                           .measure_s = json_number(object, "measure_s", 0),
                           .needed_s = json_number(object, "needed_s", INFINITY)};
        json_to_size(json_get(object, "blocks"), &step.blocks);
        snprintf(step.case_name, sizeof step.case_name, "%s", name);
        read_names(json_text(object, "verdict"), metric, &step);
        *PUSH(bisection->rows, bisection->row_count) = (BisectRow){
            .step = step, .levels = {json_number(object, "base", NAN), json_number(object, "head", NAN)}};
    }
    cJSON_Delete(array);
}

bool bisect_log_recall(BisectLog *bisect_log, StepKey key, BisectStep *step, Bisection *ends, bool *found,
                       Error *err) {
    const Field fields[] = {field_text("bisection_id", bisect_log->id),
                            field_size("step_no", bisect_log->steps),
                            field_text("base", key.base),
                            field_text("head", key.head),
                            field_size("asked_blocks", key.blocks),
                            {0}};
    SqlRows rows = {0};
    bool ok = sql_rows(bisect_log->store, sql_file("bisection_step"), fields, &rows, err);
    *found = rows.count > 0;
    if (*found) {
        read_step(rows.items, step);
        if (ends)
            read_rows(column_text(rows.items, "all_rows"), ends);
        bisect_log->steps++;
    }
    sql_rows_release(&rows);
    return ok;
}

bool bisect_log_add(BisectLog *bisect_log, StepKey key, const BisectStep *step, const Bisection *ends,
                    const char *run_id, Error *err) {
    char *rows = ends ? rows_text(ends) : NULL;
    const Field fields[] = {field_text("bisection_id", bisect_log->id),
                            field_size("step_no", bisect_log->steps++),
                            field_text("run_id", run_id),
                            field_text("base", key.base),
                            field_text("head", key.head),
                            field_size("asked_blocks", key.blocks),
                            field_text("broken", BROKEN_SIDES[step->outcome]),
                            field_text("failure", *step->failure ? step->failure : NULL),
                            field_text("verdict", verdict_name(step->verdict)),
                            field_text("case_name", step->case_name),
                            field_text("metric", METRICS[step->metric].name),
                            field_real("slowdown_pct", step->slowdown.pct),
                            field_real("low", step->slowdown.low),
                            field_real("high", step->slowdown.high),
                            field_real("spread", step->spread),
                            field_size("blocks", step->blocks),
                            field_size("builds", step->builds),
                            field_real("build_s", step->build_s),
                            field_real("measure_s", step->measure_s),
                            field_real("needed_s", step->needed_s),
                            field_text("all_rows", rows),
                            {0}};
    Store *store = bisect_log->store;
    bool ok =
        sql_begin(store, err) &&
        sql_run(store,
                "DELETE FROM bisection_steps WHERE bisection_id = :bisection_id AND step_no >= :step_no",
                fields, err) &&
        sql_insert(store, "bisection_steps", fields, err);
    free(rows);
    return sql_end(store, ok, err);
}

bool bisect_log_close(BisectLog *bisect_log, const char *result, Error *err) {
    Timestamp now = clock_timestamp();
    const Field fields[] = {field_text("finished", now.text),
                            field_text("result", result),
                            field_text("id", bisect_log->id),
                            {0}};
    return sql_run_and_commit(bisect_log->store,
                              "UPDATE bisections SET finished = :finished, result = :result WHERE id = :id",
                              fields, err);
}
