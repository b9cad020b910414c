/* The `timings` of llama-server's replies, streamed or whole. */
#include <math.h>

#include "results/import/importer.h"
#include "results/import/llama_banner.h"
#include "results/text/scan.h"

/* With timings_per_token, every chunk of a reply has the timings so far. */
static bool continues(const SummaryResult *entry, const SummaryResult *last) {
    return last->form == LLAMA_SERVER_API.name && (last->has & entry->has & METRIC_BIT(METRIC_PROMPT_TPS)) &&
           last->figures[METRIC_PROMPT_TPS].value == entry->figures[METRIC_PROMPT_TPS].value &&
           last->shape.prompt_tokens == entry->shape.prompt_tokens &&
           last->shape.tokens <= entry->shape.tokens;
}

static void set_phase(SummaryResult *entry, Metric metric, const cJSON *timings, const char *const keys[3]) {
    double tokens = importer_number(timings, keys[0]);
    if (!isnan(tokens))
        importer_set_phase(
            entry, metric, tokens,
            importer_rate(importer_number(timings, keys[1]), tokens, importer_number(timings, keys[2])));
}

static void describe(SummaryResult *entry, const cJSON *reply) {
    summary_result_set_text(&entry->model, json_text(reply, "model"));
    importer_set_time(entry, importer_number(reply, "created"));
    double build = 0;
    const char *commit = scan(json_text(reply, "system_fingerprint"), "b%-", &build);
    banner_set_build(entry, build, commit);
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    /* A reply that was saved again may have members after its timings. */
    SummaryResult *last = summary->count ? &summary->entries[summary->count - 1] : NULL;
    if (last && last->form == LLAMA_SERVER_API.name && last->at > found->at &&
        json_get(found->object, "timings"))
        describe(last, found->object);
    const cJSON *timings = found->object;
    if (!json_get(timings, "predicted_n") || !json_get(timings, "predicted_ms"))
        return;
    SummaryResult *entry = importer_add(summary, "llama.cpp", found->at);
    entry->shape.depth = fmax(importer_number(timings, "cache_n"), 0);
    set_phase(entry, METRIC_PROMPT_TPS, timings,
              (const char *[]){"prompt_n", "prompt_per_second", "prompt_ms"});
    set_phase(entry, METRIC_GEN_TPS, timings,
              (const char *[]){"predicted_n", "predicted_per_second", "predicted_ms"});
    describe(entry, found->parent);
    if (summary->count > 1 && continues(entry, entry - 1)) {
        summary_result_release(entry - 1);
        entry[-1] = summary->entries[--summary->count];
    }
}

const Importer LLAMA_SERVER_API = {"llama-server's API", .read_object = read_object};
