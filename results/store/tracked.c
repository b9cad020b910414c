#include "results/store/tracked.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"

bool tracked_has(Store *store, const char *series, const char *version, bool *found, Error *err) {
    int64_t count = 0;
    bool ok = sql_run(store, "SELECT count(*) FROM tracked WHERE series = ? AND version = ?",
                      (const Field[]){field_text("series", series), field_text("version", version), {0}},
                      &count, err);
    *found = count > 0;
    return ok;
}

bool tracked_ratio(Store *store, const char *series, const char *version, Metric metric, double *ratio,
                   Error *err) {
    Strings cells = {0};
    const Field fields[] = {field_text("series", series),
                            field_text("version", version),
                            field_text("metric", METRICS[metric].name),
                            {0}};
    bool ok = sql_row(store, "SELECT ratio FROM tracked WHERE series = ? AND version = ? AND metric = ?",
                      fields, &cells, err);
    *ratio = cells.count ? strtod(cells.items[0], NULL) : NAN;
    strings_release(&cells);
    return ok;
}

bool tracked_reference(Store *store, const char *series, char **reference, Error *err) {
    Strings cells = {0};
    bool ok = sql_row(
        store,
        "SELECT reference FROM tracked JOIN runs ON id = run_id WHERE series = ? ORDER BY started DESC",
        (const Field[]){field_text("series", series), {0}}, &cells, err);
    *reference = cells.count ? xstrdup(cells.items[0]) : NULL;
    strings_release(&cells);
    return ok;
}

bool tracked_add(Store *store, const char *series, const char *reference, const char *run_id,
                 const TrackPoint *points, size_t count, Error *err) {
    Strings origin = {0};
    bool ok = sql_begin(store, err) &&
              sql_row(store, "SELECT origin FROM tracked WHERE series = ? AND version = ?",
                      (const Field[]){field_text("series", series), field_text("version", reference), {0}},
                      &origin, err);
    for (const TrackPoint *point = points; ok && point < points + count; point++) {
        const Field fields[] = {field_text("series", series),
                                field_text("version", point->version),
                                field_text("metric", METRICS[point->metric].name),
                                field_text("case_name", point->case_name),
                                field_text("reference", reference),
                                field_text("origin", origin.count ? origin.items[0] : reference),
                                field_text("run_id", run_id),
                                field_real("value", point->value),
                                field_real("ratio", point->ratio),
                                field_real("low", point->low),
                                field_real("high", point->high),
                                {0}};
        ok = sql_insert(store, "tracked", fields, err);
    }
    strings_release(&origin);
    return sql_end(store, ok, err);
}
