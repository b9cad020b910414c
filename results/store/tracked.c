#include "results/store/tracked.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"

bool tracked_has(Store *store, const char *series, const char *version, bool *found, Error *err) {
    int64_t count = 0;
    bool ok = sql_integer(store, "SELECT count(*) FROM tracked WHERE series = :series AND version = :version",
                          FIELDS(field_text("series", series), field_text("version", version)), &count, err);
    *found = count > 0;
    return ok;
}

bool tracked_ratio(Store *store, const char *series, const char *version, Metric metric, double *ratio,
                   Error *err) {
    SqlRows rows = {0};
    const Field fields[] = {field_text("series", series),
                            field_text("version", version),
                            field_text("metric", METRICS[metric].name),
                            {0}};
    bool ok = sql_rows(
        store, "SELECT ratio FROM tracked WHERE series = :series AND version = :version AND metric = :metric",
        fields, &rows, err);
    *ratio = rows.count ? column_number(rows.items, "ratio") : NAN;
    sql_rows_release(&rows);
    return ok;
}

bool tracked_reference(Store *store, const char *series, char **reference, Error *err) {
    SqlRows rows = {0};
    bool ok = sql_rows(store, sql_file("last_reference"), FIELDS(field_text("series", series)), &rows, err);
    *reference = rows.count ? xstrdup(column_text(rows.items, "reference")) : NULL;
    sql_rows_release(&rows);
    return ok;
}

bool tracked_add(Store *store, const char *series, const char *reference, const char *run_id,
                 const TrackPoint *points, size_t count, Error *err) {
    /* A reference that is itself a point of the series passes on its origin. Any other reference is a new
     * origin. */
    SqlRows rows = {0};
    bool ok = sql_begin(store, err) &&
              sql_rows(store, "SELECT origin FROM tracked WHERE series = :series AND version = :version",
                       FIELDS(field_text("series", series), field_text("version", reference)), &rows, err);
    const char *origin = rows.count ? column_text(rows.items, "origin") : reference;
    for (const TrackPoint *point = points; ok && point < points + count; point++) {
        const Field fields[] = {field_text("series", series),
                                field_text("version", point->version),
                                field_text("metric", METRICS[point->metric].name),
                                field_text("case_name", point->case_name),
                                field_text("reference", reference),
                                field_text("origin", origin),
                                field_text("run_id", run_id),
                                field_real("value", point->value),
                                field_real("ratio", point->ratio),
                                field_real("low", point->low),
                                field_real("high", point->high),
                                {0}};
        ok = sql_insert(store, "tracked", fields, err);
    }
    sql_rows_release(&rows);
    return sql_end(store, ok, err);
}
