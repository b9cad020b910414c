#include "harness/explain/text_summary.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "harness/explain/rules/offload.h"
#include "reports/render/change.h"
#include "reports/render/wording.h"

enum {
    MOST_REQUESTS_SHOWN = 6, /* of one run; of more, only the fastest and the slowest are shown */
    LEAST_TOKENS = 8,        /* fewer give no steady rate */
};
#define LEAST_RATIO 1.1

/* One request of one run. */
typedef struct {
    const LogRun *run;
    const LogRequest *request;
} Place;

static char *name_of_run(const LogText *log, const LogRun *run) {
    const LogRun *last = &log->runs[log->run_count - 1];
    bool has_other_loads = run->load > 1 || (run < last && run[1].start == run->start);
    if (last->start == 1)
        return xprintf("load %zu", run->load);
    return has_other_loads ? xprintf("start %zu, load %zu", run->start, run->load)
                           : xprintf("start %zu", run->start);
}

static char *name_of_request(const LogText *log, Place place) {
    Buf name = {0};
    if (log->run_count > 1) {
        char *run = name_of_run(log, place.run);
        buf_puts(&name, run);
        free(run);
    }
    if (log->run_count == 1 || place.run->request_count > 1)
        buf_printf(&name, "%srequest %td", name.length ? ", " : "", place.request - place.run->requests + 1);
    return buf_take(&name);
}

static char *placement_of(const Facts *facts) {
    double offloaded = fact(facts, FACT_GPU_LAYERS), layers = fact(facts, FACT_LAYERS);
    if (uses_only_cpu(facts))
        return xstrdup("on the CPU");
    if (offloaded <= layers)
        return xprintf("%.0f of %.0f layers on the GPU", offloaded, layers);
    return has_gpu_buffers(facts) ? xstrdup("on the GPU") : NULL;
}

static void add_run(const LogText *log, const LogRun *run, Explanation *explanation) {
    const Facts *facts = &run->facts;
    const char *version = json_text(facts->settings, "version");
    *PUSH(explanation->runs, explanation->run_count) =
        (TextRun){.name = name_of_run(log, run),
                  .engine = facts->engine == preset_unknown() ? NULL : facts->engine->name,
                  .version = secrets_redact(version ? version : json_text(facts->settings, "build")),
                  .gpu = xstrdup(json_text(facts->settings, "gpu")),
                  .placement = placement_of(facts),
                  .requests = run->request_count};
}

/* Widens the range from `fastest` to `slowest` to take in the run's requests. */
static void find_extremes(const LogRun *run, Place *fastest, Place *slowest) {
    for (const LogRequest *each = run->requests; each < run->requests + run->request_count; each++) {
        if (!(each->gen_tps > 0) || each->tokens < LEAST_TOKENS)
            continue;
        if (!fastest->request || each->gen_tps > fastest->request->gen_tps)
            *fastest = (Place){run, each};
        if (!slowest->request || each->gen_tps < slowest->request->gen_tps)
            *slowest = (Place){run, each};
    }
}

static void add_figures(const LogText *log, const LogRun *run, Explanation *explanation) {
    Place fastest = {0}, slowest = {0};
    find_extremes(run, &fastest, &slowest);
    for (size_t i = 0; i < run->request_count; i++) {
        const LogRequest *each = &run->requests[i];
        bool stands_out =
            fastest.request && slowest.request ? each == fastest.request || each == slowest.request : i == 0;
        if (run->request_count <= MOST_REQUESTS_SHOWN || stands_out)
            *PUSH(explanation->figures, explanation->figure_count) =
                (TextFigures){.name = name_of_request(log, (Place){run, each}),
                              .load_ms = each->load_ms,
                              .prompt_tokens = each->prompt_tokens,
                              .prompt_tps = each->prompt_tps,
                              .tokens = each->tokens,
                              .gen_tps = each->gen_tps};
    }
}

/* A setting that only one run shows may just have been cut from the other. */
static void add_differences(const Facts *base, const Facts *head, Explanation *explanation) {
    for (const cJSON *setting = base->settings->child; setting; setting = setting->next) {
        const cJSON *other = json_get(head->settings, setting->string);
        if (!other || cJSON_Compare(setting, other, true))
            continue;
        char *base_text = json_to_text(setting), *head_text = json_to_text(other);
        explanation_add_difference(explanation, "setting", setting->string, base_text, head_text);
        free(base_text);
        free(head_text);
    }
}

static void compare_extremes(const LogText *log, Explanation *explanation) {
    Place fastest = {0}, slowest = {0};
    for (size_t i = 0; i < log->run_count; i++)
        find_extremes(&log->runs[i], &fastest, &slowest);
    if (!fastest.request || !slowest.request ||
        fastest.request->gen_tps < LEAST_RATIO * slowest.request->gen_tps)
        return;
    char *fast = name_of_request(log, fastest), *slow = name_of_request(log, slowest);
    char *phrase =
        change_phrase(change_between(METRIC_GEN_TPS, fastest.request->gen_tps, slowest.request->gen_tps));
    add_differences(&fastest.run->facts, &slowest.run->facts, explanation);
    explanation->verdict =
        xprintf("From %s to %s, generation is %s.%s", fast, slow, phrase,
                explanation->difference_count ? " Below, base is the former and head the latter." : "");
    free(fast);
    free(slow);
    free(phrase);
}

static char *title_of(const char *name, const LogText *log, const Explanation *explanation) {
    Strings engines = {0};
    for (const TextRun *run = explanation->runs; run < explanation->runs + explanation->run_count; run++)
        if (run->engine && !strings_contain(&engines, run->engine))
            strings_add(&engines, run->engine);
    char *list = strings_join(&engines, " and ");
    char *title = engines.count
                      ? xprintf("%s, %s %s", name, log->recognised ? "a log of" : "a text about", list)
                      : xprintf("%s, a text that names no engine", name);
    free(list);
    strings_release(&engines);
    return title;
}

void summarise_text(const char *name, const LogText *log, Explanation *explanation) {
    for (const LogRun *run = log->runs; run < log->runs + log->run_count; run++) {
        add_run(log, run, explanation);
        add_figures(log, run, explanation);
    }
    strings_adopt(&explanation->targets, title_of(name, log, explanation));
    strings_add_all(&explanation->hardware, &log->hardware);
    strings_add_all(&explanation->stated_rates, &log->rates);
    compare_extremes(log, explanation);
}
