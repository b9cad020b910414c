/* Imports the last object of a reply from Ollama's /api/generate or /api/chat: as JSON, or as Ollama's Python
 * client prints it. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* A count is NaN if the reply lacks it. Ollama leaves out a duration that is zero. */
typedef struct {
    double prompt_tokens, cached_tokens, prompt_ns, tokens, generation_ns;
} Timings;

static void set_phase(SummaryResult *result, Metric metric, double tokens, double duration_ns) {
    if (!isnan(tokens))
        importer_set_phase(result, metric, tokens, importer_rate(NAN, tokens, fmax(duration_ns, 0) / 1e6));
}

/* The prompt's count includes the cached tokens, and its duration does not. Ollama has said how many they are
 * only since August 2026. */
static SummaryResult *add_reply(SummaryTable *summary, Timings timings, size_t at) {
    SummaryResult *result = importer_add(summary, "ollama", at);
    bool knows_cached = importer_is_count(timings.cached_tokens);
    if (knows_cached)
        result->shape.depth = timings.cached_tokens;
    set_phase(result, METRIC_PROMPT_TPS, timings.prompt_tokens - result->shape.depth, timings.prompt_ns);
    set_phase(result, METRIC_GEN_TPS, timings.tokens, timings.generation_ns);
    importer_reject_impossible_rates(summary, result, knows_cached);
    return result;
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *reply = found->object;
    if (!json_get(reply, "eval_count") && !json_get(reply, "prompt_eval_count"))
        return;
    Timings timings = {.prompt_tokens = importer_number(reply, "prompt_eval_count"),
                       .cached_tokens = importer_number(reply, "prompt_eval_cached_count"),
                       .prompt_ns = importer_number(reply, "prompt_eval_duration"),
                       .tokens = importer_number(reply, "eval_count"),
                       .generation_ns = importer_number(reply, "eval_duration")};
    SummaryResult *result = add_reply(summary, timings, found->at);
    summary_result_set_text(&result->model, json_text(reply, "model"));
    importer_set_date(summary, result, json_text(reply, "created_at"));
}

/* The Python client prints `eval_count=290 eval_duration=...`, or a dict with `'eval_count': 290, ...`. */
#define FIELD(name) "\\b" name "(?:=|':\\s*)"
#define NEXT_FIELD ",?\\s*'?"

/* Returns a copy of the first group of the last match between two offsets, or NULL. */
static char *last_value(Regex *regex, const char *text, size_t from, size_t to) {
    RegexMatch last;
    importer_find_last(regex, text, from, to, &last);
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
    char *date = last_value(&created, text, from, result->at);
    importer_set_from_last(&result->model, &model, text, from, result->at);
    importer_set_date(summary, result, date);
    free(date);
}

static void read_text(SummaryTable *summary, const char *text) {
    /* clang-format off */
    static Regex timings = {.pattern =
        "(?:" FIELD("prompt_eval_count") PRINTED_COUNT NEXT_FIELD
              "(?:" FIELD("prompt_eval_cached_count") "(?:" PRINTED_COUNT "|None)" NEXT_FIELD ")?"
              FIELD("prompt_eval_duration") PRINTED_COUNT NEXT_FIELD ")?"
        FIELD("eval_count") PRINTED_COUNT NEXT_FIELD
        FIELD("eval_duration") PRINTED_COUNT "([,}]|\\s+(?:message|response)=)?"};
    /* clang-format on */
    enum { PROMPT_TOKENS = 1, CACHED_TOKENS, PROMPT_NS, TOKENS, GENERATION_NS, WHAT_FOLLOWS };
    enum { LONGEST_HEAD = 500 }; /* the bytes of a reply before its timings that are searched */
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&timings, text, length, from, &match); from = match.end) {
        size_t head = match.start - MIN(match.start - from, LONGEST_HEAD);
        double generation_ns = printed_number(&match, GENERATION_NS);
        if (!match.groups[WHAT_FOLLOWS].start && !is_whole_duration(generation_ns, text, head, match.start))
            continue;
        Timings reply = {printed_number(&match, PROMPT_TOKENS), printed_number(&match, CACHED_TOKENS),
                         printed_number(&match, PROMPT_NS), printed_number(&match, TOKENS), generation_ns};
        describe_printed_reply(summary, add_reply(summary, reply, match.start), text, head);
    }
}

const Importer OLLAMA_API = {"Ollama's API", .read_text = read_text, .read_object = read_object};
