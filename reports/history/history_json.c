/* The history as JSON. Users' scripts rely on its members; see docs/compatibility.md. */
#include "common/util/alloc.h"
#include "reports/history/history.h"

static void add_names(cJSON *object, const History *history, const Series *series, size_t index) {
    json_add_text(object, "target", series->target);
    json_add_text(object, "case", history->from_file ? NULL : series->case_name);
    json_add_text(object, "metric", series_metric_name(series));
    json_add_text(object, "model", history_source(history, series, index)->model);
}

static void add_check(cJSON *object, const Series *series, const PairedCheck *check) {
    if (check->outcome == CHECK_NONE) {
        cJSON_AddNullToObject(object, "check");
        return;
    }
    cJSON *own = cJSON_AddObjectToObject(object, "check");
    json_add_text(own, "outcome", check_outcome_name(check->outcome));
    json_add_text(own, "run", check->run);
    json_add_text(own, "base", check->base);
    json_add_text(own, "head", check->head);
    cJSON_AddNumberToObject(own, "change_pct", check->change.pct);
    cJSON_AddNumberToObject(own, "low", check->change.low);
    cJSON_AddNumberToObject(own, "high", check->change.high);
    cJSON_AddNumberToObject(own, "slowdown_pct", series_slowdown(series, check->change).pct);
}

static void add_blame(cJSON *object, const History *history, const Series *series,
                      const ChangePoint *change_point) {
    const RunSource *at = history_source(history, series, change_point->index);
    const Version *version = history_version(history, at);
    char *command = change_point_bisect_command(history, series, change_point);
    json_add_text(object, "commit", at->version);
    json_add_text(object, "subject", version ? version->subject : NULL);
    json_add_text(object, "good",
                  history_source(history, series, change_point_last_good(change_point))->version);
    json_add_text(object, "bad", history_source(history, series, change_point->latest)->version);
    json_add_text(object, "bisect", command);
    cJSON_AddNumberToObject(object, "slowdown_pct", change_point_slowdown(series, change_point).pct);
    json_add_text(object, "status", change_status_name(change_point->status));
    json_add_text(object, "note", change_point->note);
    add_check(object, series, &change_point->check);
    free(command);
}

static void add_change_point(cJSON *list, const History *history, const Series *series,
                             const ChangePoint *change_point) {
    const RunSource *at = history_source(history, series, change_point->index);
    cJSON *object = json_push_object(list);
    json_add_size(object, "index", history->from_file ? at->place : change_point->index);
    cJSON_AddNumberToObject(object, "change_pct", change_point->change.pct);
    cJSON_AddNumberToObject(object, "low", change_point->change.low);
    cJSON_AddNumberToObject(object, "high", change_point->change.high);
    cJSON_AddNumberToObject(object, "before", change_point->before);
    cJSON_AddNumberToObject(object, "after", change_point->after);
    json_add_size(object, "series", (size_t)(series - history->series));
    add_names(object, history, series, change_point->index);
    json_add_text(object, "run", history->from_file ? NULL : at->run);
    json_add_text(object, "date", history->from_file ? NULL : history_date(history, at));
    if (change_point_is_the_codes(change_point)) {
        add_blame(object, history, series, change_point);
        return;
    }
    json_add_text(object, "cause", cause_name(change_point->cause));
    json_add_text(object, "from",
                  change_point_setting(history, series, change_point, change_point_last_good(change_point)));
    json_add_text(object, "to", change_point_setting(history, series, change_point, change_point->latest));
}

void report_history_json(const History *history, Buf *out) {
    cJSON *root = cJSON_CreateObject(), *changes = cJSON_AddArrayToObject(root, "changes"),
          *drifts = cJSON_AddArrayToObject(root, "drifts"),
          *others = cJSON_AddArrayToObject(root, "environment"),
          *all = cJSON_AddArrayToObject(root, "series");
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        for (const ChangePoint *change_point = series->change_points;
             change_point < series->change_points + series->change_point_count; change_point++) {
            cJSON *list = change_point->cause == CAUSE_DRIFT ? drifts : changes;
            add_change_point(change_point_is_the_codes(change_point) ? list : others, history, series,
                             change_point);
        }
        cJSON *object = json_push_object(all);
        const RunSource *latest = history_source(history, series, series->end - 1);
        add_names(object, history, series, series->end - 1);
        json_add_text(object, "machine", latest->machine);
        cJSON_AddBoolToObject(object, "tracked", series->origin != NULL);
        cJSON_AddBoolToObject(object, "imported", latest->imported);
        json_add_size(object, "points", series->end - series->first);
        cJSON_AddNumberToObject(object, "latest", series_latest(series));
    }
    json_add_size(root, "open", history_open_regressions(history));
    json_add_size(root, "doubtful", history_doubtful_changes(history));
    json_add_size(root, "left_out", history->left_out);
    json_emit(out, root);
}
