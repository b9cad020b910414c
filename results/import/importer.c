#include "results/import/importer.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/text/dates.h"

/* A refusal is kept as the table's first finding, with this code. */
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
    if (cJSON_IsString(value) && text_to_real(value->valuestring, &number))
        return number;
    return cJSON_GetNumberValue(value);
}

bool importer_is_count(double number) {
    return number >= 0 && number < 1e9 && number == floor(number);
}

void importer_set_figures(SummaryResult *result, const cJSON *object, const JsonFigure *figures) {
    for (const JsonFigure *figure = figures; figure->path; figure++) {
        double number = importer_number(object, figure->path);
        if (!isnan(number))
            summary_result_set(result, figure->metric,
                               figure->inverse ? figure->scale / number : figure->scale * number);
    }
}

double importer_rate(double printed, double tokens, double time_ms) {
    /* llama-server reports 0.001 ms for a phase that had nothing to time. */
    if (time_ms < 0.005)
        return NAN;
    double computed = 1000 * tokens / time_ms;
    /* The printed rate has two decimals, which is too coarse for a slow engine. */
    return isnan(printed) || fabs(computed - printed) < 0.005 ? computed : printed;
}

bool importer_is_prompt_eval(const char *text, size_t at) {
    enum { LONGEST_CONTEXT = 96 };
    static Regex before_eval = {
        .pattern = "(?m)(?:(?i:prompt)[-_ \t]*+"
                   /* A terminal broke the line inside the word. */
                   "|^(?:rompt|ompt|mpt|pt|t) "
                   /* The line was wrapped after the word. Prose may end in "prompt" too, so the word must
                    * follow the start of a line, a log's prefix or another figure. */
                   "|(?:^|[]:|)]|tokens/s| ms|duration:\\s*+\\S+)[ \t]*+prompt[ \t]*+\n[ \t]*+)\\z"};
    return regex_find(&before_eval, text, at, at - MIN(at, LONGEST_CONTEXT), NULL);
}

void importer_set_phase(SummaryResult *result, Metric metric, double tokens, double rate) {
    CaseDimensions dimensions = result->shape;
    bool is_measured = summary_result_set(result, metric, tokens <= 0 ? NAN : rate);
    if (is_measured && metric == METRIC_PROMPT_TPS)
        dimensions.prompt_tokens = tokens;
    else if (is_measured)
        dimensions.tokens = tokens;
    summary_result_set_dimensions(result, dimensions);
}

void importer_set_time(SummaryResult *result, double epoch_s) {
    if (epoch_s > 1e9 && epoch_s < 1e10)
        result->measured = timestamp_of((time_t)epoch_s, 0);
}

void importer_set_date(SummaryTable *summary, SummaryResult *result, const char *date) {
    if (!date || !*date)
        return;
    double epoch_s = 0;
    switch (date_read(date, &epoch_s)) {
    case DATE_READ:
        importer_set_time(result, epoch_s);
        break;
    case DATE_AMBIGUOUS:
        importer_refuse(summary, xprintf("the date '%.40s' may start with its day or with its month; write "
                                         "dates as 2026-01-31 12:00:00",
                                         date));
        break;
    case DATE_UNKNOWN:
        importer_warn(summary, "no-date",
                      "Such results count as measured now. Write dates as 2026-01-31 12:00:00.",
                      xprintf("has a date that cannot be read: '%.40s'", date));
        break;
    }
}
