#include "results/store/report_queries.h"

#include <stdio.h>

#include "results/store/sql.h"

bool report_query(Store *store, const char *name, ReportScope scope, SqlRows *rows, Error *err) {
    /* '~' sorts after every date. */
    const Field fields[] = {field_text("since", scope.since ? scope.since : ""),
                            field_text("until", scope.until ? scope.until : "~"),
                            field_text("targets", scope.targets),
                            field_text("cases", scope.cases),
                            field_text("run_id", scope.run_id),
                            field_text("bisection_id", scope.bisection_id),
                            field_text("view", scope.view),
                            field_real("from_ms", scope.from_ms),
                            field_real("to_ms", scope.to_ms),
                            field_integer("limit", scope.limit ? (int64_t)scope.limit : -1),
                            {0}};
    char file[64];
    snprintf(file, sizeof file, "report_%s", name);
    return sql_rows(store, sql_file(file), fields, rows, err);
}
