#include "harness/measure/review.h"

#include <math.h>

#include "common/base/text.h"

/* A request has stalled if it took this many times the median, and this much longer. */
#define STALL_FACTOR 2.0
#define STALL_FLOOR_MS 50.0

static void review_result(Run *run, const Case *spec, const Result *result) {
    const char *label = run->subjects[result->subject].label;
    double median_ms = result->figures[METRIC_E2E_MS].value, longest_ms = 0;
    size_t counted = 0, stalled = 0;
    const Sample *odd_output = NULL, *odd_prompt = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (sample->warmup)
            continue;
        counted++;
        double e2e_ms = sample_metric(sample, spec, METRIC_E2E_MS).value;
        stalled += e2e_ms > fmax(STALL_FACTOR * median_ms, median_ms + STALL_FLOOR_MS);
        longest_ms = fmax(longest_ms, e2e_ms);
        if (sample->tokens != spec->tokens)
            odd_output = sample;
        if (prompt_lengths_differ(sample->prompt_tokens, spec->prompt_tokens))
            odd_prompt = sample;
    }
    if (odd_output)
        run_add_finding(
            run, "output-length",
            "Rates use the real count. A driver should go on past end-of-sequence, and stop at max_tokens.",
            "%s generated %zu tokens in %s, and not %zu", label, odd_output->tokens, spec->name,
            spec->tokens);
    if (odd_prompt)
        run_add_finding(run, "prompt-length",
                        "prompt_tps uses the real count. A driver should cut the prompt to prompt_tokens.",
                        "%s read a prompt of %zu tokens in %s, and not %zu", label, odd_prompt->prompt_tokens,
                        spec->name, spec->prompt_tokens);
    if (stalled)
        run_add_finding(
            run, "stalled-requests",
            "They are counted. If they recur on a quiet machine, the target itself stalls.",
            "%zu of %zu requests to %s in %s stalled; the longest took %.0f ms against a median of %.0f ms",
            stalled, counted, label, spec->name, longest_ms, median_ms);
}

static void review_outputs(Run *run, const Measurement *measurement) {
    const Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    size_t pairs = 0, changed = 0;
    for (size_t i = 0; i < base->sample_count; i++) {
        pairs += !base->samples[i].warmup;
        changed +=
            !base->samples[i].warmup && !text_equal(base->samples[i].output.hex, head->samples[i].output.hex);
    }
    if (changed)
        run_add_finding(run, "output-changed",
                        "Other rounding can do that; check that head is not simply wrong.",
                        "the greedy output differs between base and head in %zu of %zu pairs of %s", changed,
                        pairs, measurement->spec.name);
}

void review_measurement(Run *run, const Measurement *measurement) {
    for (size_t i = 0; i < measurement->result_count; i++)
        review_result(run, &measurement->spec, &measurement->results[i]);
    /* Different models are expected to say different things. */
    if (measurement->result_count == 2 && measurement->spec.sampling.temperature == 0 &&
        text_equal(run->subjects[measurement->results[BASE].subject].model_hash,
                   run->subjects[measurement->results[HEAD].subject].model_hash))
        review_outputs(run, measurement);
}
