/* Imports the `timings` object of llama-server's replies, streamed or whole. */
#include <math.h>

#include "results/import/importer.h"
#include "results/import/llama_banner.h"
#include "results/text/decimal.h"

typedef struct {
    Metric metric;
    const char *tokens, *rate, *time_ms;
} PhaseKeys;

static const PhaseKeys PROMPT_KEYS = {METRIC_PROMPT_TPS, "prompt_n", "prompt_per_second", "prompt_ms"};
static const PhaseKeys GENERATION_KEYS = {METRIC_GEN_TPS, "predicted_n", "predicted_per_second",
                                          "predicted_ms"};

static void set_phase(SummaryResult *result, const cJSON *timings, const PhaseKeys *keys) {
    double tokens = importer_number(timings, keys->tokens);
    if (isnan(tokens))
        return;
    double rate =
        importer_rate(importer_number(timings, keys->rate), tokens, importer_number(timings, keys->time_ms));
    importer_set_phase(result, keys->metric, tokens, rate);
}

/* `reply` may be NULL. */
static void describe(SummaryResult *result, const cJSON *reply) {
    static Regex build = {.pattern = "^b" PRINTED_COUNT "-"};
    summary_result_set_text(&result->model, json_text(reply, "model"));
    importer_set_time(result, importer_number(reply, "created"));
    const char *fingerprint = json_text(reply, "system_fingerprint");
    RegexMatch match;
    if (fingerprint && regex_search(&build, fingerprint, &match))
        llama_banner_set_build(result, printed_number(&match, 1), fingerprint + match.end);
}

/* With `timings_per_token`, every chunk of a reply has the timings so far, and only the last chunk counts. */
static bool is_later_chunk(const SummaryResult *result, const SummaryResult *previous) {
    return previous->form == LLAMA_SERVER_API.name &&
           (previous->has & result->has & METRIC_BIT(METRIC_PROMPT_TPS)) &&
           previous->figures[METRIC_PROMPT_TPS].value == result->figures[METRIC_PROMPT_TPS].value &&
           previous->shape.prompt_tokens == result->shape.prompt_tokens &&
           previous->shape.tokens <= result->shape.tokens;
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *timings = found->object;
    if (!json_get(timings, GENERATION_KEYS.tokens) || !json_get(timings, GENERATION_KEYS.time_ms))
        return;
    SummaryResult *result = importer_add(summary, "llama.cpp", found->at);
    result->shape.depth = fmax(importer_number(timings, "cache_n"), 0);
    set_phase(result, timings, &PROMPT_KEYS);
    set_phase(result, timings, &GENERATION_KEYS);
    describe(result, found->parent);
    SummaryResult *previous = summary->count > 1 ? result - 1 : NULL;
    if (previous && is_later_chunk(result, previous)) {
        summary_result_release(previous);
        *previous = *result;
        summary->count--;
    }
}

const Importer LLAMA_SERVER_API = {"llama-server's API", .read_object = read_object};
