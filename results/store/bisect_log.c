#include "results/store/bisect_log.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "results/store/sql.h"

static const char *const BROKEN_SIDES[] = {[STEP_BASE_BROKEN] = "base", [STEP_HEAD_BROKEN] = "head"};

bool bisect_log_open(BisectLog *bisect_log, Store *store, const char *question, const Bisection *bisection,
                     const char *new_id, bool fresh, Error *err) {
    *bisect_log = (BisectLog){.store = store};
    Strings earlier = {0};
    bool ok =
        fresh || sql_row(store, "SELECT id, finished FROM bisections WHERE question = ? ORDER BY rowid DESC",
                         (const Field[]){field_text("question", question), {0}}, &earlier, err);
    bool resumes = earlier.count && !*earlier.items[1];
    snprintf(bisect_log->id, sizeof bisect_log->id, "%s", resumes ? earlier.items[0] : new_id);
    strings_release(&earlier);
    Timestamp now = clock_timestamp();
    const Field fields[] = {field_text("id", bisect_log->id),    field_text("question", question),
                            field_text("good", bisection->good), field_text("bad", bisection->bad),
                            field_text("started", now.text),     {0}};
    return ok && (resumes ||
                  sql_end(store, sql_begin(store, err) && sql_insert(store, "bisections", fields, err), err));
}

static double real_or(const char *text, double otherwise) {
    return *text ? strtod(text, NULL) : otherwise;
}

static void read_step(char **cell, BisectStep *step) {
    *step =
        (BisectStep){.outcome = !*cell[0]                     ? STEP_MEASURED
                                : text_equal(cell[0], "base") ? STEP_BASE_BROKEN
                                                              : STEP_HEAD_BROKEN,
                     .slowdown = {real_or(cell[5], NAN), real_or(cell[6], NAN), real_or(cell[7], INFINITY)},
                     .spread = real_or(cell[8], INFINITY),
                     .blocks = (size_t)real_or(cell[9], 0),
                     .builds = (size_t)real_or(cell[10], 0),
                     .build_s = real_or(cell[11], 0),
                     .measure_s = real_or(cell[12], 0)};
    snprintf(step->failure, sizeof step->failure, "%s", cell[1]);
    while (step->verdict < VERDICT_BROKEN && !text_equal(verdict_name(step->verdict), cell[2]))
        step->verdict++;
    snprintf(step->case_name, sizeof step->case_name, "%s", cell[3]);
    Error ignored;
    if (!metric_parse(cell[4], &step->metric, &ignored))
        step->metric = METRIC_E2E_MS;
}

bool bisect_log_recall(BisectLog *bisect_log, StepKey key, BisectStep *step, bool *found, Error *err) {
    Strings cells = {0};
    const Field fields[] = {field_text("id", bisect_log->id), field_size("no", bisect_log->steps),
                            field_text("base", key.base),     field_text("head", key.head),
                            field_size("blocks", key.blocks), {0}};
    bool ok = sql_row(bisect_log->store,
                      "SELECT broken, failure, verdict, case_name, metric, slowdown_pct, low, high, spread, "
                      "blocks, builds, build_s, measure_s "
                      "FROM bisection_steps WHERE bisection_id = ? AND step_no = ? AND base = ? AND head = ? "
                      "AND asked_blocks = ?",
                      fields, &cells, err);
    *found = cells.count > 0;
    if (*found)
        read_step(cells.items, step);
    bisect_log->steps += *found;
    strings_release(&cells);
    return ok;
}

bool bisect_log_add(BisectLog *bisect_log, StepKey key, const BisectStep *step, const char *run_id,
                    Error *err) {
    const Field place[] = {
        field_text("bisection_id", bisect_log->id), field_size("step_no", bisect_log->steps++), {0}};
    const Field fields[] = {place[0],
                            place[1],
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
                            {0}};
    Store *store = bisect_log->store;
    bool ok = sql_begin(store, err) &&
              sql_run(store, "DELETE FROM bisection_steps WHERE bisection_id = ? AND step_no >= ?", place,
                      NULL, err) &&
              sql_insert(store, "bisection_steps", fields, err);
    return sql_end(store, ok, err);
}

bool bisect_log_close(BisectLog *bisect_log, const char *result, Error *err) {
    Timestamp now = clock_timestamp();
    const Field fields[] = {field_text("finished", now.text),
                            field_text("result", result),
                            field_text("id", bisect_log->id),
                            {0}};
    return sql_change(bisect_log->store, "UPDATE bisections SET finished = ?, result = ? WHERE id = ?",
                      fields, err);
}
