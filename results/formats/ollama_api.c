/* The last object of a reply from Ollama's /api/generate or /api/chat, which leaves out what is zero. */
#include <math.h>

#include "results/formats/importer.h"

static void set_phase(Entry *entry, Metric metric, const cJSON *reply, const char *count,
                      const char *time_ns) {
    double tokens = importer_number(reply, count);
    if (!isnan(tokens))
        importer_set_phase(entry, metric, tokens,
                           importer_rate(NAN, tokens, json_number(reply, time_ns, 0) / 1e6));
}

static void read_object(Sheet *sheet, const FoundObject *found) {
    const cJSON *reply = found->object;
    if (!json_get(reply, "eval_count") && !json_get(reply, "prompt_eval_count"))
        return;
    Entry *entry = sheet_add(sheet, "ollama", found->at);
    set_phase(entry, METRIC_PROMPT_TPS, reply, "prompt_eval_count", "prompt_eval_duration");
    set_phase(entry, METRIC_GEN_TPS, reply, "eval_count", "eval_duration");
    entry_set_text(&entry->model, json_text(reply, "model"));
    importer_set_date(entry, json_text(reply, "created_at"), "%Y-%m-%dT%H:%M:%S");
}

const Importer OLLAMA_API = {"Ollama's API", .read_object = read_object};
