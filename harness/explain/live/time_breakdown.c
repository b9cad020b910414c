#include "harness/explain/live/time_breakdown.h"

#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/explain/facts/timing.h"
#include "harness/measure/telemetry_window.h"
#include "results/stats/summary/summary.h"

enum { BRIEF = 4, MOST_ROUNDS = 11, DEEP_ROUNDS = 3 };
#define REQUEST_MS 400.0

static Case *add_case(RunningTarget *side, const Case *like, size_t prompt, size_t tokens, size_t depth,
                      const char *label) {
    Run *run = side->measuring->run;
    Measurement *measurement = PUSH(run->measurements, run->measurement_count);
    *measurement =
        (Measurement){.spec = *like, .results = {{.target_index = side->target_index}}, .result_count = 1};
    Buf name = {0};
    buf_printf(&name, "pp%zu", prompt);
    if (tokens > 1)
        buf_printf(&name, "+tg%zu", tokens);
    if (depth)
        buf_printf(&name, "@d%zu", depth);
    buf_puts(&name, label);
    case_set_name(&measurement->spec, name.data, &(Error){0});
    measurement->spec.sampling = (Sampling)SAMPLING_DEFAULTS;
    buf_release(&name);
    return &measurement->spec;
}

static bool send(RunningTarget *side, Measurement *measurement, size_t round, bool warmup, Error *err) {
    const Case *spec = &measurement->spec;
    Sample sample = {
        .warmup = warmup, .block = round, .prompt = measure_context_reserve(side->measuring, spec)};
    progress_status(side->measuring->progress, "%s: round %zu", spec->name, round + 1);
    int64_t began_ns = running_target_now_ns(side);
    bool ok =
        !warmup && round <= USUAL_WINDOWS && spec->tokens > 1
            ? telemetry_window_request(side, spec, sample, NULL, measurement->results, &(double){0}, err)
            : timed_request_whole(side, spec, sample, NULL, measurement->results, err);
    measurement->elapsed_s += ns_to_s(running_target_now_ns(side) - began_ns);
    return ok;
}

/* Of the cases from `first` on. */
static bool take_turns(RunningTarget *side, size_t first, bool warms, size_t most_rounds, double budget_s,
                       Error *err) {
    Run *run = side->measuring->run;
    int64_t began_ns = running_target_now_ns(side);
    for (size_t round = 0; round < most_rounds; round++) {
        double spent_s = ns_to_s(running_target_now_ns(side) - began_ns);
        if (round > warms && spent_s * (double)(round + 1) / (double)round > budget_s)
            break;
        for (size_t i = first; i < run->measurement_count; i++)
            if (!send(side, &run->measurements[i], round, warms && !round, err))
                return FAIL_IN(err, "case %s", run->measurements[i].spec.name);
    }
    for (size_t i = first; i < run->measurement_count; i++) {
        run->measurements[i].complete = true;
        summary_figures(&run->measurements[i]);
    }
    return true;
}

/* A guess at a token's time, from a request that is then forgotten. */
static bool try_once(RunningTarget *side, const Case *like, double *token_ms, Error *err) {
    Run *run = side->measuring->run;
    add_case(side, like, BRIEF, BRIEF, 0, "");
    bool ok = take_turns(side, 0, true, 2, 0, err);
    const Estimate *figures = run->measurements->results->figures;
    *token_ms = fmin(1000 / figures[METRIC_GEN_TPS].value, figures[METRIC_E2E_MS].value / BRIEF);
    run_drop_measurements(run, 0);
    return ok;
}

/* As deep as the budget and the target's context allow. A target that cannot do it is still explained. */
static bool try_depths(RunningTarget *side, const Case *like, size_t tokens, double budget_s, Strings *notes,
                       Error *err) {
    Run *run = side->measuring->run;
    const cJSON *settings = run->targets[side->target_index].settings;
    Timings timings = timings_of(run, side->target_index);
    double prompt_ms =
               timings.longest ? timings.longest->first_ms / timings.longest->prompt_tokens : INFINITY,
           context =
               json_number(settings, "context",
                           json_number(settings, "n_ctx", json_number(settings, "context_length", 4096)));
    free(timings.items);
    size_t depth = 2048, first = run->measurement_count;
    /* Both depths, twice, at a rate that falls with depth. */
    while (depth >= 256 && (5 * (double)depth * prompt_ms > 1000 * budget_s || (double)depth + 128 > context))
        depth /= 2;
    if (depth < 256) {
        strings_add(notes, "Depth: not tried, since there is no time or context for it.");
        return true;
    }
    add_case(side, like, BRIEF, tokens, depth / 4, "");
    add_case(side, like, BRIEF, tokens, depth, "");
    if (take_turns(side, first, false, DEEP_ROUNDS, budget_s, err))
        return true;
    run_drop_measurements(run, first);
    strings_adopt(notes,
                  xprintf("Depth: not tried, since %.*s.", (int)strcspn(err->message, "\n"), err->message));
    return !interrupt_pending();
}

bool measure_time_breakdown(RunningTarget *side, const Case *like, double budget_s, Strings *notes,
                            Error *err) {
    double token_ms = 0;
    if (!running_target_start(side, err) || !try_once(side, like, &token_ms, err))
        return false;
    size_t tokens = (size_t)fmin(fmax(REQUEST_MS / token_ms, token_ms > REQUEST_MS / 4 ? 3 : 12), 32);
    add_case(side, like, BRIEF, 1, 0, "");
    if (side->target->kind->concurrency)
        add_case(side, like, BRIEF, 1, 0, ":reconnected")->reconnects = true;
    add_case(side, like, BRIEF, tokens, 0, "");
    Case *sampled = add_case(side, like, BRIEF, tokens, 0, ":sampled");
    sampled->sampling.temperature = 1;
    sampled->sampling.top_p = 0.95;
    add_case(side, like, token_ms > REQUEST_MS / 4 ? 32 : 128, 1, 0, "");
    return take_turns(side, 0, true, MOST_ROUNDS, budget_s / 2, err) &&
           try_depths(side, like, tokens, budget_s / 2, notes, err);
}
