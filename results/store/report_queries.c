#include "results/store/report_queries.h"

#include "results/store/sql.h"

static bool query_period(Store *store, const char *name, ReportPeriod period, Field other, SqlRows *rows,
                         Error *err) {
    const Field *fields = FIELDS(field_text("since", period.since), field_text("until", period.until), other);
    return sql_rows(store, sql_file(name), fields, rows, err);
}

static bool query_excerpt(Store *store, const char *name, RunExcerpt excerpt, SqlRows *rows, Error *err) {
    const Field *fields = FIELDS(field_text("run_id", excerpt.run_id), field_real("from_ms", excerpt.from_ms),
                                 field_real("to_ms", excerpt.to_ms));
    return sql_rows(store, sql_file(name), fields, rows, err);
}

bool report_query_comparisons(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err) {
    return query_period(store, "report_comparisons", period, field_size("limit", limit), rows, err);
}

bool report_query_gated_rows(Store *store, const char *run_id, SqlRows *rows, Error *err) {
    return sql_rows(store, sql_file("report_gated_rows"), FIELDS(field_text("run_id", run_id)), rows, err);
}

bool report_query_causes(Store *store, const char *run_id, SqlRows *rows, Error *err) {
    return sql_rows(store, sql_file("report_causes"), FIELDS(field_text("run_id", run_id)), rows, err);
}

bool report_query_bisections(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err) {
    return query_period(store, "report_bisections", period, field_size("limit", limit), rows, err);
}

bool report_query_bisection_steps(Store *store, const char *bisection_id, SqlRows *rows, Error *err) {
    const Field *fields = FIELDS(field_text("bisection_id", bisection_id));
    return sql_rows(store, sql_file("report_bisection_steps"), fields, rows, err);
}

bool report_query_curves(Store *store, ReportPeriod period, const char *axis, SqlRows *rows, Error *err) {
    return query_period(store, "report_curves", period, field_text("axis", axis), rows, err);
}

bool report_query_capacities(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err) {
    return query_period(store, "report_capacities", period, field_size("limit", limit), rows, err);
}

bool report_query_load_curves(Store *store, ReportPeriod period, SqlRows *rows, Error *err) {
    return query_period(store, "report_load_curves", period, (Field){0}, rows, err);
}

bool report_query_gpu_runs(Store *store, ReportPeriod period, SqlRows *rows, Error *err) {
    return query_period(store, "report_gpu_runs", period, (Field){0}, rows, err);
}

bool report_query_gpu_use(Store *store, RunExcerpt excerpt, SqlRows *rows, Error *err) {
    return query_excerpt(store, "report_gpu_use", excerpt, rows, err);
}

bool report_query_request_times(Store *store, RunExcerpt excerpt, SqlRows *rows, Error *err) {
    return query_excerpt(store, "report_request_times", excerpt, rows, err);
}
