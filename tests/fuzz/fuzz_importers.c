/* Fuzzes the importers. Each input is read as results in any form, and as a series. */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/commands/import.h"
#include "results/import/import.h"
#include "results/import/series_csv.h"
#include "results/stats/changepoint/trend.h"
#include "results/store/imported.h"
#include "results/text/paste.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_TREND_POINTS = 40 };

static void check_repair(const uint8_t *data, size_t size) {
    char *text = paste_repair((const char *)data, size);
    REQUIRE(utf8_valid_length(text, strlen(text)) == strlen(text));
    for (const char *at = text; *at; at++)
        REQUIRE((uint8_t)*at >= ' ' || *at == '\n' || *at == '\t');
    free(text);
}

static void check_result(const SummaryResult *result) {
    REQUIRE(result->form && text_after(result->label, result->name) && *result->case_name);
    REQUIRE(result->has && !(result->has & result->untimed));
    REQUIRE(!strchr(result->case_name, '-') && !strstr(result->case_name, "inf"));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Estimate *figure = &result->figures[metric];
        if (!(result->has & METRIC_BIT(metric)))
            continue;
        REQUIRE(isfinite(figure->value));
        REQUIRE(metric == METRIC_FAILED_PCT ? figure->value >= 0 && figure->value <= 100.001
                                            : figure->value > 0);
        REQUIRE(isnan(figure->low) ? isnan(figure->high)
                                   : figure->low <= figure->value && figure->value <= figure->high &&
                                         isfinite(figure->high));
    }
}

static void check_report(SummaryTable *summary) {
    imported_name_runs(summary, 0);
    Buf out = {0};
    ImportReport writer = {.format = report_format("json", &(Error){0}), .out = &out};
    import_report_add(&writer, summary);
    import_report_finish(&writer, &summary->findings, NULL, 0);
    cJSON *report = json_parse(out.data, out.length);
    REQUIRE((size_t)cJSON_GetArraySize(json_get(report, "results")) == summary->count);
    cJSON_Delete(report);
    buf_release(&out);
}

static bool keep_all(void *context, SummaryTable *summary, size_t first, Error *err) {
    (void)context, (void)summary, (void)first, (void)err;
    return true;
}

static void check_import(const char *path) {
    SummaryTable summary = {0};
    Error err;
    bool ok = import_history(&summary, path, &(ImportNames){0}, keep_all, NULL, &err);
    REQUIRE(ok ? summary.count > 0 : !summary.count && strstr(err.message, path));
    for (size_t i = 0; i < summary.count; i++) {
        check_result(&summary.entries[i]);
        REQUIRE(!i || summary.entries[i - 1].at <= summary.entries[i].at);
    }
    if (ok)
        check_report(&summary);
    summary_table_release(&summary);
}

static void check_series(const char *path) {
    History history = {0};
    Error err;
    bool ok = series_file_read(&history, path, METRIC_COUNT, &err);
    const Series *series = history.series;
    REQUIRE(ok ? series->count && series->count == history.source_count : !!strstr(err.message, path));
    for (size_t i = 0; ok && i < series->count; i++) {
        REQUIRE(isfinite(series->points[i].value) && series->points[i].source == i);
        REQUIRE(!i || history.sources[i - 1].place < history.sources[i].place);
    }
    if (ok && series->count <= MOST_TREND_POINTS)
        trend_find(&history, &(Thresholds){0});
    history_release(&history);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file("results", data, size);
    check_import(path);
    check_series(path);
    /* Repairing is most of an import's time, so only a quarter of the inputs are repaired a second time. */
    if (size % 4 == 0)
        check_repair(data, size);
    return 0;
}
