#include "results/formats/importer.h"

#include <math.h>
#include <time.h>

double importer_number(const cJSON *object, const char *path) {
    return cJSON_GetNumberValue(json_find(object, path));
}

void importer_set_figures(Entry *entry, const cJSON *object, const JsonFigure *figures) {
    for (; figures->path; figures++) {
        double number = importer_number(object, figures->path);
        if (!isnan(number))
            entry_set(entry, figures->metric,
                      figures->inverse ? figures->scale / number : figures->scale * number);
    }
}

double importer_rate(double printed, double tokens, double time_ms) {
    /* For a phase with nothing to time, llama-server takes 0.001 ms. */
    if (time_ms < 0.005)
        return NAN;
    double rate = 1000 * tokens / time_ms;
    /* Two decimals say little of a slow engine. */
    return isnan(printed) || fabs(rate - printed) < 0.005 ? rate : printed;
}

void importer_set_phase(Entry *entry, Metric metric, double tokens, double rate) {
    Shape shape = entry->shape;
    if (entry_set(entry, metric, tokens <= 0 ? NAN : rate))
        *(metric == METRIC_PROMPT_TPS ? &shape.prompt_tokens : &shape.tokens) = tokens;
    entry_set_shape(entry, shape);
}

void importer_set_time(Entry *entry, double epoch_s) {
    time_t time = epoch_s > 1e9 && epoch_s < 1e10 ? (time_t)epoch_s : 0;
    struct tm parts;
    if (time && gmtime_r(&time, &parts))
        strftime(entry->measured.text, sizeof entry->measured.text, "%Y-%m-%dT%H:%M:%S.000Z", &parts);
}

void importer_set_date(Entry *entry, const char *text, const char *format) {
    struct tm parts = {0};
    if (text && strptime(text, format, &parts))
        importer_set_time(entry, (double)timegm(&parts));
}
