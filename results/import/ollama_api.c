/* Imports the last object of a reply from Ollama's /api/generate or /api/chat: as JSON, or as Ollama's Python
 * client prints it. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* `tokens` is NaN if the reply has no such phase. Ollama leaves out a duration that is zero. */
static void set_phase(SummaryResult *result, Metric metric, double tokens, double duration_ns) {
    if (!isnan(tokens))
        importer_set_phase(result, metric, tokens, importer_rate(NAN, tokens, fmax(duration_ns, 0) / 1e6));
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *reply = found->object;
    if (!json_get(reply, "eval_count") && !json_get(reply, "prompt_eval_count"))
        return;
    SummaryResult *result = importer_add(summary, "ollama", found->at);
    set_phase(result, METRIC_PROMPT_TPS, importer_number(reply, "prompt_eval_count"),
              importer_number(reply, "prompt_eval_duration"));
    set_phase(result, METRIC_GEN_TPS, importer_number(reply, "eval_count"),
              importer_number(reply, "eval_duration"));
    summary_result_set_text(&result->model, json_text(reply, "model"));
    importer_set_date(summary, result, json_text(reply, "created_at"));
}

/* The Python client prints `eval_count=290 eval_duration=...`, or a dict with `'eval_count': 290, ...`. */
#define FIELD(name) "\\b" name "(?:=|':\\s*)"
#define NEXT_FIELD ",?\\s*'?"

/* Returns a copy of the first group of the last match between two offsets, or NULL. */
static char *last_value(Regex *regex, const char *text, size_t from, size_t to) {
    RegexMatch match, last = {0};
    for (; regex_find(regex, text, to, from, &match); from = match.end)
        last = match;
    return regex_group_copy(&last, 1);
}

/* Whether a duration that nothing follows has all its digits: one more would make it exceed the total. */
static bool is_whole_duration(double duration_ns, const char *text, size_t from, size_t to) {
    static Regex total = {.pattern = FIELD("total_duration") PRINTED_COUNT};
    char *total_ns = last_value(&total, text, from, to);
    bool is_whole = total_ns && 10 * duration_ns > strtod(total_ns, NULL);
    free(total_ns);
    return is_whole;
}

static void describe_printed_reply(SummaryTable *summary, SummaryResult *result, const char *text,
                                   size_t from) {
    /* In a dict with sorted keys the model follows the timings, so the one found would be another reply's. */
    static Regex model = {.pattern = "\\bmodel(?|='([^'\n]*+)'|': '([^'\n]*+)',\\s*'created_at')"};
    static Regex created = {.pattern = FIELD("created_at") "'([^'\n]*+)'"};
    char *name = last_value(&model, text, from, result->at);
    char *date = last_value(&created, text, from, result->at);
    summary_result_set_text(&result->model, name);
    importer_set_date(summary, result, date);
    free(date);
    free(name);
}

static void read_text(SummaryTable *summary, const char *text) {
    /* clang-format off */
    static Regex timings = {.pattern =
        "(?:" FIELD("prompt_eval_count") PRINTED_COUNT NEXT_FIELD
              FIELD("prompt_eval_duration") PRINTED_COUNT NEXT_FIELD ")?"
        FIELD("eval_count") PRINTED_COUNT NEXT_FIELD
        FIELD("eval_duration") PRINTED_COUNT "([,}]|\\s+(?:message|response)=)?"};
    /* clang-format on */
    enum { PROMPT_TOKENS = 1, PROMPT_NS, TOKENS, GENERATION_NS, WHAT_FOLLOWS };
    enum { LONGEST_HEAD = 500 }; /* the bytes of a reply before its timings that are searched */
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&timings, text, length, from, &match); from = match.end) {
        size_t head = match.start - MIN(match.start - from, LONGEST_HEAD);
        double generation_ns = printed_number(&match, GENERATION_NS);
        if (!match.groups[WHAT_FOLLOWS].start && !is_whole_duration(generation_ns, text, head, match.start))
            continue;
        SummaryResult *result = importer_add(summary, "ollama", match.start);
        set_phase(result, METRIC_PROMPT_TPS, printed_number(&match, PROMPT_TOKENS),
                  printed_number(&match, PROMPT_NS));
        set_phase(result, METRIC_GEN_TPS, printed_number(&match, TOKENS), generation_ns);
        describe_printed_reply(summary, result, text, head);
    }
}

const Importer OLLAMA_API = {"Ollama's API", .read_text = read_text, .read_object = read_object};
