#include "harness/measure/review.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "results/stats/judge.h"
#include "results/stats/pairs.h"

/* A pair is an outlier if its ratio is this many standard deviations from the median, and this far. */
#define OUTLIER_DEVIATIONS 6.0
#define OUTLIER_FLOOR 0.1

static void review_lengths(Run *run, const Case *spec, const Result *result) {
    const char *label = run->subjects[result->subject].label;
    const Sample *odd_output = NULL, *odd_prompt = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (!sample->warmup && sample->tokens != spec->tokens)
            odd_output = sample;
        if (!sample->warmup && prompt_lengths_differ(sample->prompt_tokens, spec->prompt_tokens))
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
}

static void review_stalls(Run *run, const Case *spec, const Result *result) {
    const Totals *totals = &result->totals;
    if (totals->stalled)
        run_add_finding(
            run, "stalled-requests",
            "They are counted. If they recur on a quiet machine, the target itself stalls.",
            "%zu of %zu requests to %s in %s stalled; the longest took %.0f ms against a median of %.0f ms",
            totals->stalled, totals->requests, run->subjects[result->subject].label, spec->name,
            totals->longest_ms, totals->median_ms);
}

static void review_outliers(Run *run, const Measurement *measurement, const Row *row) {
    Pairs pairs = pairs_collect(measurement, row->metric);
    double *distances = pairs.costs[BASE], median = quantile_of(pairs.ratios, pairs.count, 0.5),
           farthest = median;
    for (size_t i = 0; i < pairs.count; i++)
        distances[i] = fabs(pairs.ratios[i] - median);
    /* Half of normal values lie within 0.6745 standard deviations. */
    double limit =
        fmax(OUTLIER_DEVIATIONS * quantile_of(distances, pairs.count, 0.5) / 0.6745, OUTLIER_FLOOR);
    size_t outliers = 0;
    for (size_t i = 0; i < pairs.count; i++) {
        outliers += fabs(pairs.ratios[i] - median) > limit;
        farthest = fabs(pairs.ratios[i] - median) > fabs(farthest - median) ? pairs.ratios[i] : farthest;
    }
    if (outliers)
        run_add_finding(run, "outlier-pairs", "They are counted, and widen the interval.",
                        "%zu of %zu pairs for %s in %s lie far from the rest, at up to %+.0f%% against a "
                        "median of %+.1f%%",
                        outliers, pairs.count, METRICS[row->metric].name, measurement->spec.name,
                        100 * expm1(farthest), 100 * expm1(median));
    pairs_release(&pairs);
}

static void review_unusable(Run *run, const Measurement *measurement, const Row *row) {
    const Result *base = &measurement->results[BASE];
    size_t taken = 0;
    for (size_t i = 0; i < base->sample_count; i++)
        taken += pairs_use(measurement, row->metric, &base->samples[i]);
    if (row->pairs && row->pairs < taken)
        run_add_finding(run, "unusable-pairs",
                        "They count in the total time. Gating e2e_ms too covers tokens that come in a burst.",
                        "%zu of %zu pairs in %s lack %s, or did unequal work", taken - row->pairs, taken,
                        measurement->spec.name, METRICS[row->metric].name);
}

static void review_method(Run *run, const Measurement *measurement) {
    const Result *result = &measurement->results[0];
    size_t suspended = 0;
    for (size_t i = 0; i < result->sample_count; i++)
        suspended += result->samples[i].suspended;
    if (suspended)
        run_add_finding(
            run, "suspended", "They are stored, and others were measured in their place.",
            "%zu of the requests in %s are not counted, because tokpace was suspended during them", suspended,
            measurement->spec.name);
    if (measurement->method.one_start)
        run_add_finding(
            run, "single-start", "A larger --budget, or none, allows restarts.",
            "%s was measured on one start of each target, since the budget has no room for more, so its "
            "intervals assume that starts differ by %g%%",
            measurement->spec.name, 100 * ASSUMED_START_NOISE);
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
    for (size_t i = 0; i < measurement->result_count; i++) {
        review_lengths(run, &measurement->spec, &measurement->results[i]);
        review_stalls(run, &measurement->spec, &measurement->results[i]);
    }
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        if (row->gated)
            review_unusable(run, measurement, row);
        /* Too few pairs cannot show what is usual. */
        if (row->gated && row->pairs >= 8)
            review_outliers(run, measurement, row);
    }
    review_method(run, measurement);
    /* Different models are expected to say different things. */
    if (measurement->result_count == 2 && measurement->spec.sampling.temperature == 0 &&
        text_equal(run->subjects[measurement->results[BASE].subject].model_hash,
                   run->subjects[measurement->results[HEAD].subject].model_hash))
        review_outputs(run, measurement);
}
