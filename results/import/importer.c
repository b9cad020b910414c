#include "results/import/importer.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/dates.h"

/* A refusal is kept as the table's first finding, with this code. */
static const char REFUSED[] = "refused";
const char UNREAD_DATE[] = "no-date";

SummaryResult *importer_add(SummaryTable *summary, const char *name, size_t at) {
    if (summary->count >= MOST_RESULTS) {
        importer_refuse(summary, xprintf("it has more than %d results that must be read together; split it",
                                         MOST_RESULTS));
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

double importer_round_count(double mean) {
    return importer_is_count(round(mean)) ? round(mean) : NAN;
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

static double rate_of(const SummaryResult *result, Metric metric) {
    return result->has & METRIC_BIT(metric) ? result->figures[metric].value : NAN;
}

static void reject_rate(SummaryTable *summary, SummaryResult *result, Metric metric, const char *cause) {
    importer_warn(summary, "impossible-rate",
                  "Such rates were left out. Measure with a new prompt and a longer reply.",
                  xprintf("has a %s of %.0f, which no hardware gives: %s", METRICS[metric].name,
                          rate_of(result, metric), cause));
    result->has &= ~METRIC_BIT(metric);
    result->untimed |= METRIC_BIT(metric);
    result->impossible |= METRIC_BIT(metric);
}

void importer_reject_impossible_rates(SummaryTable *summary, SummaryResult *result, bool knows_cached) {
    /* Generating a token reads the weights once, and so does each batch of a prompt. A GPU's arithmetic
     * then limits a prompt to between 20 and 250 times the generation rate. */
    enum { MOST_PROMPT_SPEEDUP = 300, FASTEST_PROMPT_TPS = 200000, FASTEST_SINGLE_TOKEN_TPS = 1000 };
    if (result->shape.tokens == 1 && rate_of(result, METRIC_GEN_TPS) > FASTEST_SINGLE_TOKEN_TPS)
        reject_rate(summary, result, METRIC_GEN_TPS, "the only token came with the prompt");
    if (knows_cached)
        return;
    double prompt_tps = rate_of(result, METRIC_PROMPT_TPS);
    if (prompt_tps > FASTEST_PROMPT_TPS || prompt_tps > MOST_PROMPT_SPEEDUP * rate_of(result, METRIC_GEN_TPS))
        reject_rate(summary, result, METRIC_PROMPT_TPS, "the engine counts tokens that it had cached");
}

bool importer_find_last(Regex *regex, const char *text, size_t from, size_t to, RegexMatch *match) {
    *match = (RegexMatch){0};
    for (RegexMatch next; regex_find(regex, text, to, from, &next); from = next.end)
        *match = next;
    return match->groups[0].start != NULL;
}

void importer_set_from_last(char **field, Regex *regex, const char *text, size_t from, size_t to) {
    RegexMatch match;
    importer_find_last(regex, text, from, to, &match);
    char *value = regex_group_copy(&match, 1);
    summary_result_set_text(field, value);
    free(value);
}

void importer_set_time(SummaryResult *result, double epoch_s) {
    if (epoch_s > 1e9 && epoch_s < 1e10)
        result->measured = timestamp_of((time_t)epoch_s, 0);
}

void importer_set_date(SummaryTable *summary, SummaryResult *result, const char *date) {
    /* Go writes the year 1 for a time that was never set. */
    Error err;
    if (date && *date && !text_after(date, "0001-01-01") && !date_read(date, &result->measured, &err))
        importer_warn(summary, UNREAD_DATE, "", xstrdup(err.message));
}
