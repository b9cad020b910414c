#include "results/record/case.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { MOST_CONCURRENCY = 10000, FEWEST_ROUND_REQUESTS = 8 };
#define DIGITS "0123456789"
#define LOWEST_RATE 0.001
#define HIGHEST_RATE 10000.0

/* Reads `tag` and a number at `*at`, if both are there. */
static bool take_count(const char **at, const char *tag, size_t *count) {
    const char *digits = text_after(*at, tag);
    if (!digits || !isdigit((unsigned char)*digits))
        return false;
    char *end = NULL;
    *count = strtoull(digits, &end, 10);
    *at = end;
    return true;
}

static bool take_rate(const char **at, double *rate) {
    const char *digits = text_after(*at, "@r");
    char *number = xstrndup(digits ? digits : "", digits ? strspn(digits, DIGITS ".") : 0);
    bool taken = text_to_real(number, rate);
    if (taken)
        *at = digits + strlen(number);
    free(number);
    return taken;
}

static bool is_label(const char *text) {
    return text[0] == ':' && text[1] &&
           !text[1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz0123456789_.-")];
}

/* The names that have the same numbers as `name`, and its label. */
static void list_neighbours(const char *name, Strings *names) {
    static const char *const FORMS[][3] = {{"pp"},
                                           {"tg"},
                                           {"pp", "+tg"},
                                           {"tg", "@d"},
                                           {"tg", "@c"},
                                           {"tg", "@r"},
                                           {"pp", "@d"},
                                           {"pp", "@c"},
                                           {"pp", "@r"},
                                           {"pp", "+tg", "@d"},
                                           {"pp", "+tg", "@c"},
                                           {"pp", "+tg", "@r"}};
    const char *label = name + strcspn(name, ":");
    label = is_label(label) && !isdigit((unsigned char)label[1]) ? label : name + strlen(name);
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        Buf form = {0};
        const char *at = name;
        size_t part = 0;
        for (; part < COUNT_OF(*FORMS) && FORMS[i][part] && (at += strcspn(at, DIGITS)) < label; part++) {
            int length = (int)strspn(at, text_equal(FORMS[i][part], "@r") ? DIGITS "." : DIGITS);
            buf_printf(&form, "%s%.*s", FORMS[i][part], length, at);
            at += length;
        }
        buf_puts(&form, label);
        if ((part == COUNT_OF(*FORMS) || !FORMS[i][part]) && at + strcspn(at, DIGITS) >= label)
            strings_add(names, form.data);
        buf_release(&form);
    }
}

static bool refuse_name(const char *typed, const char *plain, Error *err) {
    Strings names = {0};
    list_neighbours(plain, &names);
    const char *nearest = text_nearest(plain, &names);
    error_set(err, "'%.100s' is not a case name; ", typed);
    if (nearest && !text_equal(nearest, plain))
        error_append(err, "did you mean '%s'?", nearest);
    else
        error_append(err, "write pp512, tg128, pp256+tg64, tg64@d4096, tg64@c8, tg64@r2.5 or tg64:label");
    strings_release(&names);
    return false;
}

bool case_set_name(Case *spec, const char *name, Error *err) {
    /* llama-bench prints "tg64 @ d4096", and once printed "pp 512". */
    size_t length = 0;
    for (const char *c = name; *c && length < sizeof spec->name - 1; c++)
        if (*c != ' ')
            spec->name[length++] = (char)tolower((unsigned char)*c);
    spec->name[length] = '\0';

    const char *at = spec->name;
    spec->prompt_tokens = spec->tokens = 1;
    spec->depth = spec->load.concurrency = 0;
    spec->load.rate = 0;
    spec->has_prompt = take_count(&at, "pp", &spec->prompt_tokens);
    bool generates = take_count(&at, spec->has_prompt ? "+tg" : "tg", &spec->tokens);
    Load *load = &spec->load;
    bool loaded = !take_count(&at, "@d", &spec->depth) &&
                  (take_count(&at, "@c", &load->concurrency) || take_rate(&at, &load->rate));
    if (!(spec->has_prompt || generates) || (*at && !is_label(at)) || length == sizeof spec->name - 1)
        return refuse_name(name, spec->name, err);
    if (loaded && (load->concurrency ? load->concurrency > MOST_CONCURRENCY
                                     : load->rate < LOWEST_RATE || load->rate > HIGHEST_RATE))
        return FAIL(err, "the case %s needs 1 to %d requests at once, or %g to %g a second", spec->name,
                    MOST_CONCURRENCY, LOWEST_RATE, HIGHEST_RATE);
    spec->endurance = loaded                         ? ENDURANCE_NONE
                      : text_equal(at, ":endurance") ? ENDURANCE_COUNTED
                      : text_equal(at, ":soak")      ? ENDURANCE_TIMED
                                                     : ENDURANCE_NONE;
    if (!spec->prompt_tokens || !spec->tokens)
        return FAIL(err, "the case %s needs at least one token in each part", spec->name);
    if (spec->prompt_tokens > CASE_MOST_TOKENS || spec->tokens > CASE_MOST_TOKENS ||
        spec->depth > CASE_MOST_TOKENS)
        return FAIL(err, "the case %s is past any model's context: the limit is %d tokens", spec->name,
                    CASE_MOST_TOKENS);
    return true;
}

bool case_is_under_load(const Case *spec) {
    return spec->load.concurrency || spec->load.rate > 0;
}

/* By default each place is filled twice, or requests come for four seconds. */
size_t case_requests(const Case *spec) {
    const Load *load = &spec->load;
    if (!case_is_under_load(spec))
        return 1;
    size_t usual = MAX(2 * load->concurrency + (size_t)(4 * load->rate), FEWEST_ROUND_REQUESTS);
    return load->requests ? MAX((size_t)load->requests, load->concurrency) : usual;
}

size_t case_endurance_requests(const Case *spec) {
    return spec->load.requests ? (size_t)spec->load.requests : USUAL_ENDURANCE_REQUESTS;
}

MetricSet case_metrics(const Case *spec) {
    /* A first request is mostly a shortened warm-up, so its time is of use only beside another target's. */
    MetricSet unasked = METRIC_BIT(METRIC_FIRST_REQUEST_MS) & ~(spec->gate | spec->report | spec->guards);
    return (METRIC_BIT(METRIC_COUNT) - 1) & ~OUTPUT_METRICS & ~unasked &
           ~(case_is_under_load(spec) ? 0 : LOAD_METRICS) & ~(spec->endurance ? 0 : ENDURANCE_METRICS);
}

cJSON *case_params(const Case *spec) {
    cJSON *params = cJSON_CreateObject();
    json_add_size(params, "prompt_tokens", spec->prompt_tokens);
    json_add_size(params, "max_tokens", spec->tokens);
    json_add_size(params, "context_tokens", spec->depth);
    cJSON_AddItemToObject(params, "sampler", sampling_to_json(&spec->sampling));
    if (spec->reconnects)
        cJSON_AddTrueToObject(params, "reconnects");
    if (spec->endurance == ENDURANCE_COUNTED)
        json_add_size(params, "endurance_requests", case_endurance_requests(spec));
    if (spec->endurance == ENDURANCE_TIMED)
        cJSON_AddNumberToObject(params, "soak_s", spec->time_s);
    if (!case_is_under_load(spec))
        return params;
    cJSON_AddNumberToObject(params, spec->load.concurrency ? "concurrency" : "rate",
                            (double)spec->load.concurrency + spec->load.rate);
    json_add_size(params, "requests", case_requests(spec));
    cJSON_AddNumberToObject(params, "goal_ttft_s", spec->load.goal_ttft_s);
    cJSON_AddNumberToObject(params, "goal_gap_s", spec->load.goal_gap_s);
    return params;
}

const char *case_lacks(const Case *spec, Metric metric) {
    if (metric == METRIC_KL_DIVERGENCE && case_is_under_load(spec))
        return "the case is under load";
    if ((ENDURANCE_METRICS & METRIC_BIT(metric)) && !spec->endurance)
        return "it is no endurance case";
    if ((LOAD_METRICS & METRIC_BIT(metric)) && !case_is_under_load(spec))
        return "the case sends one request at a time";
    if (metric == METRIC_PROMPT_TPS && case_is_under_load(spec))
        return "under load, a prompt waits for others";
    if (metric == METRIC_PROMPT_TPS && !spec->has_prompt)
        return "the case has a one-token prompt";
    if ((metric == METRIC_GEN_TPS || metric == METRIC_ITL_STALL_MS ||
         (GAP_PERCENTILES & METRIC_BIT(metric))) &&
        spec->tokens < 2)
        return "the case generates one token";
    return NULL;
}

MetricSet case_gate(const Case *spec) {
    MetricSet gate = spec->gate;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (case_lacks(spec, metric))
            gate &= ~METRIC_BIT(metric);
    return gate || spec->endurance ? gate : METRIC_BIT(METRIC_E2E_MS);
}

void case_add_guards(Case *spec, MetricSet metrics) {
    /* Those that only a guard can give keep the thresholds that suit them, however they are named. */
    MetricSet named = spec->gate | spec->report, special = ENDURANCE_METRICS | OUTPUT_METRICS;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        MetricSet bit = metrics & METRIC_BIT(metric);
        if (case_lacks(spec, metric))
            continue;
        spec->guards |= bit & ~named;
        if (bit & (special | ~named))
            thresholds_suit(&spec->thresholds, metric);
    }
}
