/* The last object of a reply from Ollama's /api/generate or /api/chat, which leaves out what is zero. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/text/scan.h"

static void set_phase(SummaryResult *entry, Metric metric, const cJSON *reply, const char *count,
                      const char *time_ns) {
    double tokens = importer_number(reply, count);
    if (!isnan(tokens))
        importer_set_phase(entry, metric, tokens,
                           importer_rate(NAN, tokens, fmax(importer_number(reply, time_ns), 0) / 1e6));
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *reply = found->object;
    if (!json_get(reply, "eval_count") && !json_get(reply, "prompt_eval_count"))
        return;
    SummaryResult *entry = importer_add(summary, "ollama", found->at);
    set_phase(entry, METRIC_PROMPT_TPS, reply, "prompt_eval_count", "prompt_eval_duration");
    set_phase(entry, METRIC_GEN_TPS, reply, "eval_count", "eval_duration");
    summary_result_set_text(&entry->model, json_text(reply, "model"));
    importer_set_date(summary, entry, json_text(reply, "created_at"));
}

/* What follows the last `key` from `from` to `to`, or NULL. */
static const char *last_value(const char *from, const char *to, const char *key) {
    const char *value = NULL;
    while ((from = memmem(from, (size_t)(to - from), key, strlen(key))))
        value = from += strlen(key);
    return value;
}

/* A reply as the Python client prints it. */
static void read_text(SummaryTable *summary, const char *text) {
    enum { LONGEST_HEAD = 500 };
    const char *start = NULL, *from = text;
    double gen[2], prompt[2], total_ns = 0;
    for (const char *at = text; (at = scan_find(at, "eval_count=% ", gen, &start));) {
        const char *end = scan(at + (*at == ','), " eval_duration=%", &gen[1]);
        if (!end || importer_is_prompt(text, start))
            continue;
        from = start - MIN(start - from, LONGEST_HEAD);
        /* The time is whole if a member follows, or if one more digit would exceed the total. */
        if (scan(end + (*end == ','), " message=", NULL) || scan(end + (*end == ','), " response=", NULL) ||
            (scan(last_value(from, start, "total_duration="), "%", &total_ns) && 10 * gen[1] > total_ns)) {
            SummaryResult *entry = importer_add(summary, "ollama", (size_t)(start - text));
            if (scan(last_value(from, start, "prompt_eval_count="), "%", &prompt[0]) &&
                scan(last_value(from, start, "prompt_eval_duration="), "%", &prompt[1]))
                importer_set_phase(entry, METRIC_PROMPT_TPS, prompt[0],
                                   importer_rate(NAN, prompt[0], prompt[1] / 1e6));
            importer_set_phase(entry, METRIC_GEN_TPS, gen[0], importer_rate(NAN, gen[0], gen[1] / 1e6));
            const char *model = last_value(from, start, "model='");
            char *name = model ? xstrndup(model, strcspn(model, "'\n")) : NULL;
            summary_result_set_text(&entry->model, name);
            free(name);
            importer_set_date(summary, entry, last_value(from, start, "created_at='"));
        }
        from = at = end;
    }
}

const Importer OLLAMA_API = {"Ollama's API", .read_text = read_text, .read_object = read_object};
