#include "results/store/report_queries.h"

#include <math.h>
#include <stdlib.h>

#include "results/store/sql.h"

#define IN_PERIOD " started BETWEEN coalesce(?1, '') AND coalesce(?2, '~') "
#define SENT_MS "(julianday(sent) - julianday(started)) * 864e5"
#define GAP(side) "(" side ".e2e_ns - " side ".ttft_ns) / (" side ".tokens - 1.0)"

/* `line` and `x` are expressions over a figure's case and target. `swept` picks the runs, from `table`. */
#define CURVES(table, swept, metrics, line, x)                                                               \
    "WITH points AS (SELECT metric, id, started, " line " AS line, " x " AS x, value, low, high"             \
    " FROM (SELECT id, started FROM runs WHERE command IN ('run', 'import') AND" IN_PERIOD                   \
    "  AND EXISTS (SELECT 1 FROM " table " WHERE run_id = id AND " swept ") ORDER BY started DESC LIMIT 50)" \
    " JOIN figures ON figures.run_id = id JOIN cases USING (run_id, case_no) JOIN targets USING (run_id, "   \
    "target_no)"                                                                                             \
    " WHERE metric IN (" metrics ") AND value IS NOT NULL AND x IS NOT NULL),"                               \
    " lines AS (SELECT metric, id, started, line FROM points GROUP BY 1, 2, 4 HAVING count(DISTINCT x) > 1)" \
    " SELECT points.* FROM points JOIN lines USING (metric, id, line)"                                       \
    " WHERE id IN (SELECT id FROM lines GROUP BY id ORDER BY started DESC LIMIT 2) ORDER BY points.started " \
    "DESC, id, metric, line, x"
#define CASE_LINE                                                                                            \
    "label || ' ' || substr(cases.name, 1, min(instr(cases.name || '@', '@'), instr(cases.name || ':', "     \
    "':')) - 1) || substr(cases.name, instr(cases.name || ':', ':'))"
#define RATES "'prompt_tps', 'gen_tps'"
#define UNDER_LOAD "'total_tps', 'ttft_p90_ms'"

static const struct {
    size_t arguments, columns;
    const char *sql;
} QUERIES[] = {
    [DETAIL_COMPARISONS] = {3, 8,
                            "SELECT id, started, command, base.label, base.git_commit, head.label, "
                            "head.git_commit, coalesce(verdict, status)"
                            " FROM runs JOIN targets AS base ON (base.run_id, base.target_no) = (id, 0) JOIN "
                            "targets AS head ON (head.run_id, head.target_no) = (id, 1)"
                            " WHERE command IN ('compare', 'gate') AND" IN_PERIOD
                            "AND id NOT IN (SELECT run_id FROM bisection_steps WHERE run_id IS NOT NULL)"
                            " ORDER BY started DESC LIMIT ?3"},
    [DETAIL_ROWS] = {1, 9,
                     "SELECT name, metric, slowdown_pct, low, high, verdict, pairs, pairing, case_no FROM "
                     "comparisons JOIN cases USING (run_id, case_no)"
                     " WHERE run_id = ? AND gated AND (metric != 'broken_pct' OR verdict != 'same') ORDER BY "
                     "case_no, metric"},
    [DETAIL_CAUSES] = {1, 5,
                       "SELECT code, evidence, remedy, proven, cost_pct FROM findings WHERE run_id = ? AND "
                       "cause ORDER BY coalesce(cost_pct, 25 + 25 * proven) DESC"},
    [DETAIL_PAIRS] = {3, 1,
                      "SELECT 100 * CASE ?3 WHEN 'gen_tps' THEN (" GAP("head") ") / (" GAP(
                          "base") ") WHEN 'e2e_ms' THEN 1.0 * head.e2e_ns / base.e2e_ns"
                                  " ELSE 1.0 * head.ttft_ns / base.ttft_ns END - 100"
                                  " FROM samples AS base JOIN samples AS head USING (run_id, case_no, "
                                  "sample_no) JOIN cases USING (run_id, case_no)"
                                  " WHERE run_id = ?1 AND case_no = ?2 AND base.target_no = 0 AND "
                                  "head.target_no = 1 AND NOT base.warmup"
                                  " AND base.sliced = (pairing = 'sliced') AND base.client_share IS NULL AND "
                                  "?3 IN ('ttft_ms', 'e2e_ms', " RATES ") ORDER BY sample_no"},
    [DETAIL_BISECTIONS] = {3, 5,
                           "SELECT id, started, good, bad, result FROM bisections WHERE" IN_PERIOD
                           "ORDER BY started DESC LIMIT ?3"},
    [DETAIL_STEPS] = {1, 7,
                      "SELECT base, head, slowdown_pct, low, high, iif(asked_blocks, 'probe', verdict), "
                      "broken FROM bisection_steps "
                      "WHERE bisection_id = ? ORDER BY step_no"},
    [DETAIL_DEPTHS] = {2, 8,
                       CURVES("cases", "name LIKE '%@d%'", RATES, CASE_LINE,
                              "CASE WHEN cases.name NOT GLOB '*@[cr]*' THEN json_extract(cases.params, "
                              "'$.context_tokens') END")},
    [DETAIL_THREADS] =
        {2, 8,
         CURVES("targets", "target_no > 0 AND params LIKE '%threads%'", RATES,
                "targets.name || coalesce((SELECT group_concat(',' || key || '=' || value, '') FROM "
                "json_each(targets.params) WHERE key != 'threads'), '') || ' ' || cases.name",
                "json_extract(targets.params, '$.threads')")},
    [DETAIL_CONCURRENCY] = {2, 8,
                            CURVES("cases", "name LIKE '%@c%'", UNDER_LOAD, CASE_LINE,
                                   "json_extract(cases.params, '$.concurrency')")},
    [DETAIL_RATES] = {2, 8,
                      CURVES("cases", "name LIKE '%@r%'", UNDER_LOAD, CASE_LINE,
                             "json_extract(cases.params, '$.rate')")},
    [DETAIL_GPU_RUNS] = {2, 3,
                         "SELECT id, started, (SELECT min(" SENT_MS
                         ") FROM samples WHERE run_id = id AND NOT warmup) FROM runs"
                         " WHERE gpus IS NOT NULL AND" IN_PERIOD
                         "AND EXISTS (SELECT 1 FROM timeline WHERE run_id = id AND channel = 'gpu_util_pct')"
                         " ORDER BY started DESC LIMIT 3"},
    [DETAIL_GPU_USE] = {3, 4,
                        "SELECT sensor_no, name, (json_extract(value, '$[0]') + json_extract(value, '$[1]')) "
                        "/ 2.0 AS at_ms, json_extract(value, '$[2]')"
                        " FROM timeline JOIN sensors USING (run_id, sensor_no), json_each(points)"
                        " WHERE run_id = ?1 AND channel = 'gpu_util_pct' AND pid = 0 AND at_ms BETWEEN 0 + "
                        "?2 AND 0 + ?3 ORDER BY 1, 3"},
    [DETAIL_PHASES] =
        {3, 3,
         "SELECT " SENT_MS " AS at_ms, " SENT_MS " + ttft_ns / 1e6, " SENT_MS
         " + e2e_ns / 1e6 FROM samples JOIN runs ON id = run_id"
         " WHERE run_id = ?1 AND NOT sliced AND at_ms BETWEEN 0 + ?2 AND 0 + ?3 ORDER BY 1 LIMIT 400"},
};

static void take_row(void *context, const char *const *cells) {
    Rows *rows = context;
    for (size_t i = 0; i < rows->columns; i++)
        strings_add(&rows->cells, cells[i] ? cells[i] : "");
    rows->count++;
}

bool details_read(Store *store, Detail detail, const char *const arguments[3], Rows *rows, Error *err) {
    Field fields[4] = {0};
    for (size_t i = 0; i < QUERIES[detail].arguments; i++)
        fields[i] = field_text("argument", arguments[i]);
    *rows = (Rows){.columns = QUERIES[detail].columns};
    return sql_each(store, QUERIES[detail].sql, fields, take_row, rows, err);
}

double rows_number(const Rows *rows, size_t row, size_t column) {
    const char *text = rows_text(rows, row, column);
    return *text ? strtod(text, NULL) : NAN;
}
