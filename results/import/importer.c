#include "results/import/importer.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/dates.h"
#include "results/text/scan.h"

static const char REFUSED[] = "refused";

SummaryResult *importer_add(SummaryTable *summary, const char *name, size_t at) {
    if (summary->count >= MOST_RESULTS) {
        importer_refuse(summary, xprintf("it has more than %d results; split it", MOST_RESULTS));
        summary_result_release(&summary->entries[--summary->count]);
    }
    return summary_table_add(summary, name, at);
}

void importer_refuse(SummaryTable *summary, char *why) {
    if (!importer_is_refused(summary))
        findings_release(&summary->findings);
    importer_warn(summary, REFUSED, "", why);
}

bool importer_is_refused(const SummaryTable *summary) {
    return summary->findings.count && summary->findings.items[0].code == REFUSED;
}

void importer_warn(SummaryTable *summary, const char *code, const char *remedy, char *evidence) {
    for (size_t i = 0; i < summary->findings.count; i++)
        if (text_equal(summary->findings.items[i].code, code)) {
            free(evidence);
            return;
        }
    summary_table_add_finding(summary, code, remedy, evidence);
}

double importer_number(const cJSON *object, const char *path) {
    const cJSON *value = json_find(object, path);
    double number = 0;
    return cJSON_IsString(value) && text_to_real(value->valuestring, &number) ? number
                                                                              : cJSON_GetNumberValue(value);
}

bool importer_is_count(double number) {
    return number >= 0 && number < 1e9 && number == floor(number);
}

void importer_set_figures(SummaryResult *entry, const cJSON *object, const JsonFigure *figures) {
    for (; figures->path; figures++) {
        double number = importer_number(object, figures->path);
        if (!isnan(number))
            summary_result_set(entry, figures->metric,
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

void importer_set_phase(SummaryResult *entry, Metric metric, double tokens, double rate) {
    CaseDimensions shape = entry->shape;
    if (summary_result_set(entry, metric, tokens <= 0 ? NAN : rate))
        *(metric == METRIC_PROMPT_TPS ? &shape.prompt_tokens : &shape.tokens) = tokens;
    summary_result_set_dimensions(entry, shape);
}

void importer_set_time(SummaryResult *entry, double epoch_s) {
    if (epoch_s > 1e9 && epoch_s < 1e10)
        entry->measured = timestamp_of((time_t)epoch_s, 0);
}

void importer_set_date(SummaryTable *summary, SummaryResult *entry, const char *text) {
    if (!text || !*text)
        return;
    double epoch_s = 0;
    DateReading reading = date_read(text, &epoch_s);
    int shown = (int)MIN(strcspn(text, "'\n"), 40);
    if (reading == DATE_READ)
        importer_set_time(entry, epoch_s);
    else if (reading == DATE_AMBIGUOUS)
        importer_refuse(summary,
                        xprintf("the date '%.*s' may start with its day or with its month; write dates "
                                "as 2026-01-31 12:00:00",
                                shown, text));
    else
        importer_warn(summary, "no-date",
                      "Such results count as measured now. Write dates as 2026-01-31 12:00:00.",
                      xprintf("has a date that cannot be read: '%.*s'", shown, text));
}
