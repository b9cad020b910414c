/* Imports mistral.rs's `Usage`: as JSON, as Rust or Python prints it, and as `mistralrs run` prints it:
 *
 *     Usage { completion_tokens: 400, prompt_tokens: 50, total_tokens: 450, avg_tok_per_sec: 21.95122,
 *             avg_prompt_tok_per_sec: 100.0, avg_compl_tok_per_sec: 20.0, ... }
 *
 *     Prompt: 50 tokens, 100.00 T/s
 *     Decode: 400 tokens, 20.00 T/s
 */
#include <string.h>

#include "results/import/importer.h"
#include "results/text/decimal.h"

typedef struct {
    double prompt_tokens, prompt_tps, tokens, gen_tps;
} MistralUsage;

/* The prompt's count includes any tokens that the prefix cache held. */
static SummaryResult *add_usage(SummaryTable *summary, MistralUsage usage, size_t at) {
    SummaryResult *result = importer_add(summary, "mistral.rs", at);
    importer_set_phase(result, METRIC_PROMPT_TPS, usage.prompt_tokens, usage.prompt_tps);
    importer_set_phase(result, METRIC_GEN_TPS, usage.tokens, usage.gen_tps);
    importer_reject_impossible_rates(summary, result, false);
    return result;
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *object = found->object;
    if (!json_get(object, "avg_compl_tok_per_sec"))
        return;
    MistralUsage usage = {
        importer_number(object, "prompt_tokens"), importer_number(object, "avg_prompt_tok_per_sec"),
        importer_number(object, "completion_tokens"), importer_number(object, "avg_compl_tok_per_sec")};
    SummaryResult *result = add_usage(summary, usage, found->at);
    summary_result_set_text(&result->model, json_text(found->parent, "model"));
    importer_set_time(result, importer_number(found->parent, "created"));
}

/* JSON has a double quote after each name, so it does not match. */
#define FIELD(name) name "(?:=|'?:)\\s*+"
#define LATER "(?s:.{0,300}?)"

static void read_text(SummaryTable *summary, const char *text) {
    /* clang-format off */
    static Regex printed = {.pattern =
        FIELD("completion_tokens") PRINTED_COUNT ",(?s:.{0,100}?)" FIELD("prompt_tokens") PRINTED_COUNT ","
        LATER FIELD("avg_prompt_tok_per_sec") PRINTED_REAL ","
        LATER FIELD("avg_compl_tok_per_sec") PRINTED_REAL ",(?s:.{0,100}?)(?:avg_|total_time)"};
    static Regex stats = {.pattern =
        "Prompt:\\s*+" PRINTED_COUNT "\\s*+tokens,\\s*+" PRINTED_REAL "\\s*+T/s(?s:.{0,100}?)"
        "Decode:\\s*+" PRINTED_COUNT "\\s*+tokens,\\s*+" PRINTED_REAL "\\s*+T/s"};
    /* clang-format on */
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&printed, text, length, from, &match); from = match.end)
        add_usage(summary,
                  (MistralUsage){.tokens = printed_number(&match, 1),
                                 .prompt_tokens = printed_number(&match, 2),
                                 .prompt_tps = printed_number(&match, 3),
                                 .gen_tps = printed_number(&match, 4)},
                  match.start);
    for (size_t from = 0; regex_find(&stats, text, length, from, &match); from = match.end)
        add_usage(summary,
                  (MistralUsage){.prompt_tokens = printed_number(&match, 1),
                                 .prompt_tps = printed_number(&match, 2),
                                 .tokens = printed_number(&match, 3),
                                 .gen_tps = printed_number(&match, 4)},
                  match.start);
}

const Importer MISTRAL_RS = {"mistral.rs's Usage", .read_text = read_text, .read_object = read_object};
