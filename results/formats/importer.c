#include "results/formats/importer.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "results/formats/scan.h"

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

/* Whether the line up to `at` is empty, a log's prefix, or the end of another figure. */
static bool is_log_before(const char *text, const char *at) {
    enum { LONGEST_FIGURE = 32 };
    while (at > text && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    if (at == text || strchr("\n:|])", at[-1]) || scan_follows(text, at, "tokens/s"))
        return true;
    const char *word = at;
    while (word > text && at - word < LONGEST_FIGURE && !strchr(" \t\n", word[-1]))
        word--;
    return scan_follows(text, word, "duration:") || scan_follows(text, at, " ms");
}

bool importer_is_prompt(const char *text, const char *at) {
    static const char WORD[] = "prompt";
    size_t breaks = 0, length = sizeof WORD - 1;
    at -= at > text && (at[-1] == '-' || at[-1] == '_');
    for (; at > text && strchr(" \t\n", at[-1]); at--)
        breaks += at[-1] == '\n';
    if ((size_t)(at - text) < length)
        return false;
    at -= length;
    return breaks ? breaks == 1 && strncmp(at, WORD, length) == 0 && is_log_before(text, at)
                  : strncasecmp(at, WORD, length) == 0;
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
