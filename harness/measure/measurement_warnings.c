#include "harness/measure/measurement_warnings.h"

#include <math.h>
#include <string.h>

#include "common/formats/json.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/change.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/pairs.h"
#include "suites/workload/workload.h"

/* A pair is an outlier if its log ratio is this many standard deviations from the median, and also at least
 * OUTLIER_FLOOR from it. */
#define OUTLIER_DEVIATIONS 6.0
#define OUTLIER_FLOOR 0.1
/* Under load, tokpace itself is the bottleneck if it uses this fraction of a core. It also is if it sends
 * requests so late that the delay is LATE_FRACTION of the time to the first token, and over LATE_FLOOR_MS. */
#define BUSY_CLIENT_FRACTION 0.8
#define LATE_FRACTION 0.2
#define LATE_FLOOR_MS 2.0
/* Two starts of one program almost always differ by less than four standard deviations, given here in
 * percent. */
#define WITHIN_STARTS_PCT (100 * 4 * ASSUMED_START_NOISE)

static const char *prompt_length_remedy(const TargetInfo *info) {
    const char *route = json_text(info->settings, "route");
    if (text_equal(info->kind, "driver"))
        return "The prompt's rate uses the real count. A driver should cut the prompt to prompt_tokens.";
    if (route && strstr(route, "chat"))
        return "The prompt's rate uses the real count. A chat template adds tokens, which --api completions "
               "avoids.";
    return "The prompt's rate uses the real count. A server cannot cut a prompt, so a very short one can "
           "miss "
           "its length.";
}

static void warn_about_lengths(Run *run, const Case *spec, const Result *result) {
    const TargetInfo *info = &run->targets[result->target_index];
    bool driver = text_equal(info->kind, "driver");
    if (!spec->workload->exact_lengths)
        return;
    bool promises_length = driver || (spec->has_prompt && !spec->workload->expects_cache);
    const Sample *odd_output = NULL, *odd_prompt = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        for (size_t i = 0; !sample->warmup && sample_request(sample, i); i++) {
            const Sample *request = sample_request(sample, i);
            if (request->tokens && request->tokens != spec->tokens)
                odd_output = request;
            if (promises_length && prompt_lengths_differ(request->prompt_tokens, spec->prompt_tokens))
                odd_prompt = request;
        }
    if (odd_output)
        run_add_finding(run, "output-length",
                        driver ? "Rates use the real count. A driver should go on past end-of-sequence, and "
                                 "stop at max_tokens."
                               : "Rates use the real count. Some servers cannot go on past end-of-sequence.",
                        "%s generated %zu tokens in %s, and not %zu", info->label, odd_output->tokens,
                        spec->name, spec->tokens);
    if (odd_prompt)
        run_add_finding(run, "prompt-length", prompt_length_remedy(info),
                        "%s read a prompt of %zu tokens in %s, and not %zu", info->label,
                        odd_prompt->prompt_tokens, spec->name, spec->prompt_tokens);
}

static void warn_about_flags(Run *run, const Result *result) {
    const char *label = run->targets[result->target_index].label;
    if (result->flags & SAMPLE_ESTIMATED)
        run_add_finding(run, "estimated-tokens", "Rates marked with ~ rest on estimates; times do not.",
                        "%s gives no token counts in its stream, or its chunks are not single tokens", label);
    if (result->flags & SAMPLE_OWN_TIMES)
        run_add_finding(
            run, "own-figures",
            "They leave out tokenising, sampling and transport, and generate as if there had been no prompt.",
            "the rates of %s are its own, on random tokens, and not timed by tokpace", label);
}

ClientLoad client_load_of(const Result *result) {
    double requests = 0, successes = 0, core_share = 0, late_ms = 0, waited_ms = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        for (size_t i = 0; !sample->warmup && i < sample->round->count; i++) {
            const Attempt *attempt = &sample->round->attempts[i];
            requests++;
            core_share += sample->round->client_share;
            if (attempt->failure)
                continue;
            successes++;
            late_ms += ns_to_ms(attempt->late_ns);
            waited_ms += ns_to_ms(attempt->sample.arrivals->at_ns);
        }
    ClientLoad client = {core_share / fmax(requests, 1), .late_ms = late_ms / fmax(successes, 1)};
    client.is_bottleneck = client.core_share > BUSY_CLIENT_FRACTION ||
                           (late_ms > LATE_FRACTION * waited_ms && client.late_ms > LATE_FLOOR_MS);
    return client;
}

static void warn_about_rounds(Run *run, const Case *spec, const Result *result) {
    const char *label = run->targets[result->target_index].label, *failure = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        for (size_t i = 0; !failure && !sample->warmup && i < sample->round->count; i++)
            failure = sample->round->attempts[i].failure;
    if (failure)
        run_add_finding(run, "failed-requests", "They give no times, and count against the goal.",
                        "%zu of %zu requests to %s in %s failed, the first with: %s", result->totals.failed,
                        result->totals.requests, label, spec->name, failure);
    ClientLoad client = client_load_of(result);
    if (client.is_bottleneck)
        run_add_finding(
            run, "client-bound",
            "The figures understate the server. Give tokpace a core of its own, or lower the load.",
            "tokpace itself limited %s in %s: it used %.0f%% of a core, and sent requests %.1f ms late on "
            "average",
            label, spec->name, 100 * client.core_share, client.late_ms);
}

static void warn_about_stalls(Run *run, const Case *spec, const Result *result) {
    const Totals *totals = &result->totals;
    if (totals->stalled)
        run_add_finding(
            run, "stalled-requests",
            "They are counted. If they recur on a quiet machine, the target itself stalls.",
            "%zu of %zu requests to %s in %s stalled; the longest took %.0f ms against a median of %.0f ms",
            totals->stalled, totals->requests, run->targets[result->target_index].label, spec->name,
            totals->longest_ms, totals->median_ms);
}

static void warn_about_outliers(Run *run, const Measurement *measurement, const MetricComparison *row) {
    Pairs pairs = pairs_collect(measurement, row->metric);
    double median = quantile_of(pairs.ratios, pairs.count, 0.5), farthest = 0;
    double *distances = xcalloc(pairs.count, sizeof *distances);
    for (size_t i = 0; i < pairs.count; i++)
        distances[i] = fabs(pairs.ratios[i] - median);
    /* The standard deviation is estimated from the median distance, which outliers cannot inflate. Half of
     * all normal values lie within 0.6745 standard deviations of their median. */
    double limit =
        fmax(OUTLIER_DEVIATIONS * quantile_of(distances, pairs.count, 0.5) / 0.6745, OUTLIER_FLOOR);
    size_t outliers = 0;
    for (size_t i = 0; i < pairs.count; i++) {
        double distance = fabs(pairs.ratios[i] - median);
        outliers += distance > limit;
        farthest = fmax(farthest, distance);
    }
    if (outliers)
        run_add_finding(run, "outlier-pairs", "They are counted, and widen the interval.",
                        "%zu of %zu pairs for %s in %s lie far from the rest, by a factor of up to %.1f",
                        outliers, pairs.count, metric_plain_name(row->metric), measurement->spec.name,
                        exp(farthest));
    free(distances);
    pairs_release(&pairs);
}

static void warn_about_unusable(Run *run, const Measurement *measurement, const MetricComparison *row) {
    const Result *base = &measurement->results[BASE];
    size_t taken = 0;
    for (size_t i = 0; i < base->sample_count; i++)
        if (pairs_use(measurement, row->metric, &base->samples[i]))
            taken++;
    if (row->pairs && row->pairs < taken)
        run_add_finding(run, "unusable-pairs",
                        "They count in the total time. Gating e2e_ms too covers tokens that come in a burst.",
                        "%zu of %zu pairs in %s lack a figure for %s, or did unequal work",
                        taken - row->pairs, taken, measurement->spec.name, metric_plain_name(row->metric));
}

/* A server at a URL is never restarted, so a small change could be just a difference between two starts. */
static void warn_about_urls(Run *run, const Measurement *measurement, const MetricComparison *row) {
    bool changed = row->verdict == VERDICT_SLOWER || row->verdict == VERDICT_FASTER;
    bool is_small = fabs(row->slowdown.pct) < WITHIN_STARTS_PCT;
    if (!changed || !is_small)
        return;
    for (size_t side = BASE; side <= HEAD; side++) {
        const TargetInfo *info = &run->targets[measurement->results[side].target_index];
        if (target_info_is_url(info))
            run_add_finding(
                run, "single-start", "Restart it and compare again, or give it a start command.",
                "%s cannot be restarted, and two starts of one server can differ by a few percent",
                info->label);
    }
}

static void warn_about_method(Run *run, const Measurement *measurement) {
    const Result *result = &measurement->results[0];
    size_t suspended = 0;
    for (size_t i = 0; i < result->sample_count; i++)
        if (result->samples[i].suspended)
            suspended++;
    if (suspended)
        run_add_finding(
            run, "suspended", "They are stored, and others were measured in their place.",
            "%zu of the requests in %s are not counted, because tokpace was suspended during them", suspended,
            measurement->spec.name);
    if (measurement->method.one_start && !measurement->spec.endurance && !measurement->spec.is_guard)
        run_add_finding(
            run, "single-start", "A larger --budget, or none, allows restarts.",
            "%s was measured on one start of each target, since the budget has no room for more, so its "
            "intervals assume that starts differ by %g%%",
            measurement->spec.name, 100 * ASSUMED_START_NOISE);
}

/* If a side lacks a figure for its memory or its start, that side's reason is more specific than the row's.
 */
static const char *why_unchecked(const Measurement *measurement, const MetricComparison *row) {
    if (row->pairs || !row->unchecked || !(FOOTPRINT_METRICS & METRIC_BIT(row->metric)))
        return row->unchecked;
    for (size_t side = BASE; side <= HEAD; side++)
        if (measurement->results[side].figures[row->metric].absent)
            return measurement->results[side].figures[row->metric].absent;
    return row->unchecked;
}

/* Lists the guards that could not be checked. Those with the same reason go in one line. */
static void warn_about_unchecked(Run *run, const Measurement *measurement) {
    const MetricComparison *end = measurement->rows + measurement->row_count;
    for (const MetricComparison *row = measurement->rows; measurement->spec.is_guard && row < end; row++)
        if (row->unchecked && !(measurement->spec.guards & METRIC_BIT(row->metric))) {
            run_add_unchecked_case(run, &measurement->spec, row->unchecked);
            return;
        }
    MetricSet listed = 0;
    for (const MetricComparison *row = measurement->rows; row < end; row++) {
        const char *reason = why_unchecked(measurement, row);
        Strings names = {0};
        for (const MetricComparison *other = row; reason && other < end; other++)
            if (!(listed & METRIC_BIT(other->metric)) &&
                text_equal(why_unchecked(measurement, other), reason)) {
                strings_add(&names, METRICS[other->metric].guard.checks);
                listed |= METRIC_BIT(other->metric);
            }
        char *list = strings_join(&names, ", ");
        if (names.count)
            strings_adopt(&run->unchecked, xprintf("%s, since %s", list, reason));
        free(list);
        strings_release(&names);
    }
    const Case *spec = &measurement->spec;
    size_t served = measurement->results[BASE].totals.samples;
    if (spec->guards && spec->endurance == ENDURANCE_COUNTED && measurement->method.out_of_budget &&
        served < case_endurance_requests(spec))
        strings_adopt(&run->unchecked, xprintf("what takes over %zu requests to show, since the time allowed "
                                               "held only those of the %zu in %s",
                                               served, case_endurance_requests(spec), spec->name));
}

/* A target that ignores a schema or tools still answers, and its times must not pass for those of the
 * feature. */
static void warn_about_validity(Run *run, const Measurement *measurement) {
    const Case *spec = &measurement->spec;
    MetricSet shares =
        spec->own_metrics & (METRIC_BIT(METRIC_VALID_PCT) | METRIC_BIT(METRIC_CALLS_PARSED_PCT));
    if (!shares || measurement->results->figures[metrics_first(shares)].value != 0)
        return;
    const char *label = run->targets[measurement->results->target_index].label;
    if (measurement->result_count > 1)
        run_add_unchecked_case(run, spec,
                               "none of base's replies was valid, so only their times were compared");
    else
        run_add_finding(
            run, "no-valid-reply",
            "It may ignore that part of a request, or need a flag or another model. If the replies were cut "
            "off, raise reply_tokens.",
            "no reply of %s in %s was valid, so its times may not be those of %s", label, spec->name,
            spec->feature);
}

static void warn_about_vectors(Run *run, const Measurement *measurement) {
    const Result *result = measurement->results;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        if (sample->validity == REPLY_MALFORMED) {
            run_add_finding(run, "no-valid-reply", "Its times may not be those of real embeddings.",
                            "in a reply of %s in %s, %s", run->targets[result->target_index].label,
                            measurement->spec.name, buf_text(&sample->output.kept));
            return;
        }
}

void warn_about_measurement(Run *run, const Measurement *measurement) {
    if (*measurement->lack)
        return;
    warn_about_validity(run, measurement);
    if (measurement->spec.embeds)
        warn_about_vectors(run, measurement);
    for (size_t i = 0; i < measurement->result_count; i++) {
        warn_about_lengths(run, &measurement->spec, &measurement->results[i]);
        /* Other requests differ in length, so a long one is no stall. */
        if (measurement->spec.workload->exact_lengths)
            warn_about_stalls(run, &measurement->spec, &measurement->results[i]);
        warn_about_flags(run, &measurement->results[i]);
        if (case_is_under_load(&measurement->spec))
            warn_about_rounds(run, &measurement->spec, &measurement->results[i]);
    }
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++) {
        if (!row->gated || ((REQUEST_SHARES | ENDURANCE_METRICS | OUTPUT_METRICS | measurement->spec.guards) &
                            METRIC_BIT(row->metric)))
            continue;
        if (row->has_levels)
            run_add_finding(run, "tokens-recounted",
                            "The same text is the same work, so head's rate is given in base's tokens.",
                            "base and head count the same text as different numbers of tokens in %s",
                            measurement->spec.name);
        warn_about_unusable(run, measurement, row);
        warn_about_urls(run, measurement, row);
        /* With fewer pairs, the usual spread is not known well enough to call any of them an outlier. */
        if (row->pairs >= 8)
            warn_about_outliers(run, measurement, row);
    }
    warn_about_method(run, measurement);
    warn_about_unchecked(run, measurement);
}
