/* What `tokpace track` measured. Users' scripts rely on the JSON members, so none may be removed
 * or renamed. */
#include "reports/commands/track.h"

#include "common/util/alloc.h"
#include "reports/render/change.h"
#include "reports/render/page.h"

static void add_checks(cJSON *list, const Track *track) {
    for (const TrackCheck *check = track->checks; check < track->checks + track->check_count; check++) {
        cJSON *object = json_push_object(list);
        json_add_text(object, "kind", check->is_drift ? "drift" : "step");
        json_add_text(object, "base", check->base);
        json_add_text(object, "head", check->head);
        json_add_text(object, "case", check->case_name);
        json_add_text(object, "metric", METRICS[check->metric].name);
        json_add_text(object, "outcome", check_outcome_name(check->outcome));
        cJSON_AddNumberToObject(object, "slowdown_pct", check->slowdown.pct);
        cJSON_AddNumberToObject(object, "low", check->slowdown.low);
        cJSON_AddNumberToObject(object, "high", check->slowdown.high);
    }
}

static void add_check_lines(Strings *lines, const Track *track) {
    static const char *const ENDINGS[] = {
        [CHECK_UNSURE] = "is not settled", [CHECK_CONFIRMED] = "is confirmed", [CHECK_REFUTED] = "was noise"};
    for (const TrackCheck *check = track->checks; check < track->checks + track->check_count; check++) {
        char *clause = change_clause(change_of_slowdown(check->metric, check->slowdown), check->case_name);
        strings_adopt(lines, xprintf("A %s in %.12s..%.12s %s: %s.", check->is_drift ? "drift" : "step",
                                     check->base, check->head, ENDINGS[check->outcome], clause));
        free(clause);
    }
    if (track->unchecked)
        strings_adopt(lines, xprintf("Changes left to check: %zu. The same command goes on with them.",
                                     track->unchecked));
}

cJSON *report_track_json(const Track *track, const char *failure) {
    cJSON *root = cJSON_CreateObject(), *points = cJSON_AddArrayToObject(root, "points");
    for (size_t i = 0; i < track->point_count; i++) {
        const TrackPoint *point = &track->points[i];
        cJSON *object = json_push_object(points);
        json_add_text(object, "commit", point->version);
        json_add_text(object, "case", point->case_name);
        json_add_text(object, "metric", METRICS[point->metric].name);
        json_add_text(object, "unit", METRICS[point->metric].unit);
        cJSON_AddNumberToObject(object, "value", point->value);
        cJSON_AddNumberToObject(object, "ratio", point->ratio);
        cJSON_AddNumberToObject(object, "low", point->low);
        cJSON_AddNumberToObject(object, "high", point->high);
    }
    json_add_text(root, "reference", track->reference);
    json_add_size(root, "already_stored", track->already_stored);
    json_add_texts(root, "skipped", &track->skipped);
    add_checks(cJSON_AddArrayToObject(root, "checks"), track);
    json_add_size(root, "unchecked", track->unchecked);
    if (failure)
        json_add_text(root, "error", failure);
    return root;
}

void report_track(const ReportFormat *format, const Track *track, const char *failure, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_track_json(track, failure));
        return;
    }
    Page page = {0};
    static const char *const HEADINGS[] = {"version", "case", "metric", "value", "change", "interval", NULL};
    Strings *cells = track->point_count ? page_add_table(&page, HEADINGS, 6) : NULL;
    for (size_t i = 0; i < track->point_count; i++) {
        const TrackPoint *point = &track->points[i];
        strings_adopt(cells, xprintf("%.12s", point->version));
        strings_add(cells, point->case_name);
        strings_add(cells, metric_plain_name(point->metric));
        strings_adopt(cells, value_text(point->metric, point->value));
        Slowdown slowdown = {100 * point->ratio - 100, 100 * point->low - 100, 100 * point->high - 100};
        change_add_cells(cells, change_of_slowdown(point->metric, slowdown));
    }
    Strings *lines = page_add_block(&page, BLOCK_LINES, 0, 0);
    for (size_t i = 0; i < track->skipped.count; i++)
        strings_adopt(lines, xprintf("Skipped %s", track->skipped.items[i]));
    strings_adopt(lines, xprintf("The reference is %.12s, and each change is against the first reference "
                                 "of its series. Already stored: %zu.",
                                 track->reference, track->already_stored));
    add_check_lines(lines, track);
    page_emit(&page, format, out);
}
