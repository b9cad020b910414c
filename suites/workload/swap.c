/* The workloads that may make a server load a model again. swap@models asks two models in turn, and
 * swap@pause leaves the server idle for a while. results/record/reloads.h has the order of their requests. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/reloads.h"
#include "suites/workload/work_keys.h"

#define USUAL_PAUSE_S 4.0
#define RELOAD_METRICS (METRIC_BIT(METRIC_RELOADS) | METRIC_BIT(METRIC_RELOAD_MS))

enum { MOST_STEPS = SWAP_OTHER_AGAIN + 2 };

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)err;
    return text_equal(name, spec->workload->examples) ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    (void)err;
    key_default(&spec->work.message_tokens, 16);
    key_default(&spec->work.reply_tokens, 4);
    if (spec->work.pause_s <= 0)
        spec->work.pause_s = USUAL_PAUSE_S;
    if (spec->workload->warms_up_in_full)
        spec->warmup = MAX(spec->warmup, 1);
    spec->prompt_tokens = (size_t)spec->work.message_tokens;
    spec->tokens = (size_t)spec->work.reply_tokens;
    return true;
}

/* Every request has a new text. A reload empties the cache, and must be set against a request that missed it
 * too. */
static void ask(Request *request, const Case *spec, const char *step, Rng *rng) {
    size_t opener = MOST_STEPS * request_opener(request) + request->earlier_count;
    request->may_reload = true;
    request_drop_messages(request, 0);
    request_add_message(request, "user",
                        prompts_about(request->prompts, opener, spec->work.message_tokens, "Go on.", rng));
    request_name_step(request, "%s", step);
}

static void ask_twice(Request *request, const Case *spec, const char *first, const char *second, Rng *rng) {
    ask(request, spec, first, rng);
    request_add_earlier(request, request);
    ask(request, spec, second, rng);
    request_add_earlier(request, request);
}

static void write_turns(Request *request, const Case *spec, Rng *rng) {
    ask_twice(request, spec, "start", "again", rng);
    request->to_other_model = true;
    request->other_model = spec->work.other_model;
    ask_twice(request, spec, "other", "other again", rng);
    request->to_other_model = false;
    ask(request, spec, "back", rng);
}

static void write_pause(Request *request, const Case *spec, Rng *rng) {
    ask_twice(request, spec, "start", "again", rng);
    ask(request, spec, "after the pause", rng);
    request->pause_s = spec->work.pause_s;
}

const Workload SWAP_MODELS_WORKLOAD = {
    .examples = "swap@models",
    .feature = "two models in turn",
    .may_be_refused = true,
    .needs_server = true,
    .runs_whole = true,
    /* The other model's first load after a start is no reload. */
    .warms_up_in_full = true,
    .gate = METRIC_BIT(METRIC_TASK_MS),
    .metrics = RELOAD_METRICS | METRIC_BIT(METRIC_TASK_MS),
    .keys = "other_model message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_turns,
};

const Workload SWAP_PAUSE_WORKLOAD = {
    .examples = "swap@pause",
    .feature = "a request after a pause",
    .may_be_refused = true,
    .runs_whole = true,
    .gate = METRIC_BIT(METRIC_TTFT_MS),
    .metrics = RELOAD_METRICS,
    .keys = "pause message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_pause,
};
