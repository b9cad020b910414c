#include "harness/explain/live/time_breakdown.h"

#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/explain/facts/timing.h"
#include "harness/measure/telemetry_window.h"
#include "results/stats/summary/summary.h"

enum { FEW_TOKENS = 4, MOST_PASSES = 11, DEEP_PASSES = 3 };
/* A request that generates should take about this long. */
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

static bool send_request(RunningTarget *side, Measurement *measurement, size_t pass, bool warmup,
                         Error *err) {
    const Case *spec = &measurement->spec;
    Sample sample = {
        .warmup = warmup, .block = pass, .prompt = measure_context_reserve(side->measuring, spec)};
    progress_status(side->measuring->progress, "%s: pass %zu", spec->name, pass + 1);
    int64_t began_ns = running_target_now_ns(side);
    bool ok =
        !warmup && pass <= USUAL_WINDOWS && spec->tokens > 1
            ? telemetry_window_request(side, spec, sample, NULL, measurement->results, &(double){0}, err)
            : timed_request_whole(side, spec, sample, NULL, measurement->results, err);
    measurement->elapsed_s += ns_to_s(running_target_now_ns(side) - began_ns);
    return ok;
}

/* Each pass sends one request for every case from `first` on. If `warms`, the first pass is a warm-up. The
 * passes stop when one more would exceed the budget, but at least one is measured. */
static bool run_passes(RunningTarget *side, size_t first, bool warms, size_t most_passes, double budget_s,
                       Error *err) {
    Run *run = side->measuring->run;
    int64_t began_ns = running_target_now_ns(side);
    for (size_t pass = 0; pass < most_passes; pass++) {
        double spent_s = ns_to_s(running_target_now_ns(side) - began_ns);
        size_t least_passes = warms ? 2 : 1;
        if (pass >= least_passes && spent_s * (double)(pass + 1) / (double)pass > budget_s)
            break;
        for (size_t i = first; i < run->measurement_count; i++)
            if (!send_request(side, &run->measurements[i], pass, warms && !pass, err))
                return FAIL_IN(err, "case %s", run->measurements[i].spec.name);
    }
    for (size_t i = first; i < run->measurement_count; i++) {
        run->measurements[i].complete = true;
        summary_figures(&run->measurements[i]);
    }
    return true;
}

/* Estimates a token's time from one short case, which is then dropped from the run. */
static bool estimate_token_ms(RunningTarget *side, const Case *like, double *token_ms, Error *err) {
    Run *run = side->measuring->run;
    add_case(side, like, FEW_TOKENS, FEW_TOKENS, 0, "");
    bool ok = run_passes(side, 0, true, 2, 0, err);
    const Estimate *figures = run->measurements->results->figures;
    *token_ms = fmin(1000 / figures[METRIC_GEN_TPS].value, figures[METRIC_E2E_MS].value / FEW_TOKENS);
    run_drop_measurements(run, 0);
    return ok;
}

/* Measures at two depths, as deep as the budget and the target's context allow. If the target fails at depth,
 * that is only noted. */
static bool try_depths(RunningTarget *side, const Case *like, size_t tokens, double budget_s, Strings *notes,
                       Error *err) {
    Run *run = side->measuring->run;
    const cJSON *settings = run->targets[side->target_index].settings;
    Timings timings = timings_of(run, side->target_index);
    double prompt_ms =
        timings.longest ? timings.longest->first_ms / timings.longest->prompt_tokens : INFINITY;
    double context = json_number(
        settings, "context", json_number(settings, "n_ctx", json_number(settings, "context_length", 4096)));
    free(timings.items);
    size_t depth = 2048, first = run->measurement_count;
    /* Allow for reading both depths twice, which is 2.5 times `depth`, and for a prompt rate that halves at
     * depth. */
    while (depth >= 256 && (5 * (double)depth * prompt_ms > 1000 * budget_s || (double)depth + 128 > context))
        depth /= 2;
    if (depth < 256) {
        strings_add(notes, "Depth: not tried, since there is no time or context for it.");
        return true;
    }
    add_case(side, like, FEW_TOKENS, tokens, depth / 4, "");
    add_case(side, like, FEW_TOKENS, tokens, depth, "");
    if (run_passes(side, first, false, DEEP_PASSES, budget_s, err))
        return true;
    run_drop_measurements(run, first);
    strings_adopt(notes,
                  xprintf("Depth: not tried, since %.*s.", (int)strcspn(err->message, "\n"), err->message));
    return !interrupt_pending();
}

bool measure_time_breakdown(RunningTarget *side, const Case *like, double budget_s, Strings *notes,
                            Error *err) {
    double token_ms = 0;
    if (!running_target_start(side, err) || !estimate_token_ms(side, like, &token_ms, err))
        return false;
    bool slow = token_ms > REQUEST_MS / 4;
    size_t tokens = (size_t)fmin(fmax(REQUEST_MS / token_ms, slow ? 3 : 12), 32);
    add_case(side, like, FEW_TOKENS, 1, 0, "");
    if (side->target->kind->concurrency)
        add_case(side, like, FEW_TOKENS, 1, 0, ":reconnected")->reconnects = true;
    add_case(side, like, FEW_TOKENS, tokens, 0, "");
    Case *sampled = add_case(side, like, FEW_TOKENS, tokens, 0, ":sampled");
    sampled->sampling.temperature = 1;
    sampled->sampling.top_p = 0.95;
    add_case(side, like, slow ? 32 : 128, 1, 0, "");
    return run_passes(side, 0, true, MOST_PASSES, budget_s / 2, err) &&
           try_depths(side, like, tokens, budget_s / 2, notes, err);
}
