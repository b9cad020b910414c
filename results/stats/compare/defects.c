#include "results/stats/compare/defects.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/basic/sign_test.h"
#include "results/stats/summary/pairs.h"
#include "results/stats/summary/summary.h"

/* Different engines or models each give some poor replies of their own. Between those, head is broken only if
 * most of its replies are worse. */
#define UNLIKE_THRESHOLD_PCT 50.0
/* Once the sign test has this much evidence, the row is unsure, so that the case goes on until it is settled.
 */
#define SUSPICIOUS_EVIDENCE 20.0
/* Head can lose only a figure that base gives in at least this fraction of its requests. */
#define GIVES_FRACTION 0.9
/* A reply whose tokens all come within this time may arrive in one read, even though it is streamed. */
#define SHORTEST_STREAM_NS (2 * NS_PER_MS)

/* The figures that a target can stop giving, as when it no longer streams its replies. */
#define LOSABLE (metrics_of_scope(SCOPE_REQUEST) | PROCESS_METRICS | GPU_METRICS)

static bool stops_early(const Sample *own, const Sample *other) {
    return 2 * own->tokens <= other->tokens && 3 * own->output.bytes <= 2 * other->output.bytes;
}

/* If the other reply stops early, it may be free of faults only because it
 * is too short to show them, so then only an empty reply is worse. */
Defect defect_of(const Sample *own, const Sample *other) {
    static const Defect OF_FAULT[] = {
        [TEXT_REPEATED] = DEFECT_REPEATED, [TEXT_INVALID] = DEFECT_INVALID, [TEXT_EMPTY] = DEFECT_EMPTY};
    /* A valid reply ends where its JSON does, so its length says nothing. */
    if (own->validity == REPLY_VALID || other->validity == REPLY_VALID)
        return own->validity == REPLY_VALID ? DEFECT_NONE : DEFECT_MALFORMED;
    if (reply_texts_are_equal(&own->output, &other->output) ||
        (stops_early(other, own) && own->output.fault != TEXT_EMPTY))
        return DEFECT_NONE;
    if (own->output.fault > other->output.fault)
        return OF_FAULT[own->output.fault];
    return stops_early(own, other) && other->output.fault != TEXT_EMPTY ? DEFECT_SHORT : DEFECT_NONE;
}

/* Why head lacks a figure that base has in this pair, or NULL. */
static const char *why_lost(const Sample *base, const Sample *head, const Case *spec, Metric metric) {
    bool of_stream = metric_has(metric, NEEDS_TWO_TOKENS);
    int64_t stream_ns = base->arrivals[base->arrival_count - 1].at_ns - base->arrivals->at_ns;
    if (sample_metric(base, spec, metric).absent ||
        (of_stream && !base->round && stream_ns < SHORTEST_STREAM_NS))
        return NULL;
    /* Requests that fail under load are judged by the row for failed_pct. */
    if (head->round && head->round->failed)
        return NULL;
    if (metric == METRIC_E2E_MS && head->tokens < base->tokens &&
        !pairs_did_the_same_work(base, head, spec, metric))
        return "its replies end sooner";
    return sample_metric(head, spec, metric).absent;
}

/* If head lacks the figure in most pairs although base gives it, the reason for that; otherwise NULL. */
static const char *why_mostly_lost(const Measurement *measurement, Metric metric) {
    const Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    size_t used = 0, given = 0, lost = 0;
    const char *reason = NULL;
    for (size_t i = 0; i < MIN(base->sample_count, head->sample_count); i++) {
        if (!pairs_use(measurement, metric, &base->samples[i]))
            continue;
        used++;
        if (!sample_metric(&base->samples[i], &measurement->spec, metric).absent)
            given++;
        const char *why = why_lost(&base->samples[i], &head->samples[i], &measurement->spec, metric);
        if (why) {
            lost++;
            reason = why;
        }
    }
    return 2 * lost > used && (double)given >= GIVES_FRACTION * (double)used ? reason : NULL;
}

static void find_lost_figures(const Measurement *measurement, Defects *defects) {
    const Result *head = &measurement->results[HEAD];
    const Case *spec = &measurement->spec;
    /* Another kind of target, such as llama-bench, lacks some figures by its nature. */
    if (!measurement->method.versions && (summary_flags(head) & (SAMPLE_OWN_TIMES | SAMPLE_CONTEXT_TIMED)))
        return;
    MetricSet gated = case_gate(spec);
    /* A version that hides its processes, as a daemon does, must not escape the guard on memory that way. */
    if (measurement->method.versions)
        gated |= spec->guards & METRIC_BIT(METRIC_RSS_MB);
    /* An engine that no longer counts an image's tokens has dropped it, and must not pass for faster. */
    if (measurement->method.alike)
        gated |= spec->own_metrics & METRIC_BIT(METRIC_IMAGE_TOKENS);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!(gated & LOSABLE & METRIC_BIT(metric)))
            continue;
        const char *reason = why_mostly_lost(measurement, metric);
        if (!reason)
            continue;
        if (!defects->lost)
            defects->why_lost = reason;
        defects->lost |= METRIC_BIT(metric);
    }
}

static bool loses_any(const Measurement *measurement, MetricSet lost, const Sample *base,
                      const Sample *head) {
    for (Metric metric = 0; !base->warmup && metric < METRIC_COUNT; metric++)
        if ((lost & METRIC_BIT(metric)) && why_lost(base, head, &measurement->spec, metric))
            return true;
    return false;
}

typedef struct {
    size_t counts[DEFECT_COUNT];
    const Sample *examples[DEFECT_COUNT][2];
} DefectTally;

/* Longer replies make the better example. Among equally long ones, a pair whose texts differ does. */
static size_t example_rank(const Sample *const pair[2]) {
    bool differs = !reply_texts_are_equal(&pair[BASE]->output, &pair[HEAD]->output);
    return 2 * MAX(pair[BASE]->tokens, pair[HEAD]->tokens) + (differs ? 1 : 0);
}

static void add_pair(Defects *defects, DefectTally *tally, const Sample *base, const Sample *head,
                     bool loses) {
    Defect defect = defect_of(head, base);
    if (!defect && loses)
        defect = DEFECT_LOST_FIGURE;
    defects->pairs++;
    if (defect)
        defects->worse[HEAD]++;
    else if (defect_of(base, head))
        defects->worse[BASE]++;
    tally->counts[defect]++;
    const Sample **example = tally->examples[defect];
    const Sample *const pair[2] = {base, head};
    if (tally->counts[defect] == 1 || example_rank(pair) > example_rank(example)) {
        example[BASE] = base;
        example[HEAD] = head;
    }
}

Defects defects_find(const Measurement *measurement) {
    const Result *results = measurement->results;
    Defects defects = {0};
    DefectTally tally = {0};
    find_lost_figures(measurement, &defects);
    for (size_t i = 0; i < MIN(results[BASE].sample_count, results[HEAD].sample_count); i++) {
        const Sample *base = &results[BASE].samples[i], *head = &results[HEAD].samples[i];
        bool loses = loses_any(measurement, defects.lost, base, head),
             has_text = !((base->flags | head->flags) & SAMPLE_OWN_TIMES);
        if (base->asks_logprobs || (base->warmup && defects.lost))
            continue;
        if (!has_text && loses) {
            defects.pairs++;
            defects.worse[HEAD]++;
            tally.counts[DEFECT_LOST_FIGURE]++;
        }
        for (size_t request = 0; has_text; request++) {
            const Sample *to_base = sample_request(base, request), *to_head = sample_request(head, request);
            if (!to_base || !to_head)
                break;
            if (to_base->arrival_count && to_head->arrival_count)
                add_pair(&defects, &tally, to_base, to_head, loses);
        }
    }
    for (Defect defect = DEFECT_NONE + 1; defect < DEFECT_COUNT; defect++)
        if (tally.counts[defect] > (defects.defect ? tally.counts[defects.defect] : 0))
            defects.defect = defect;
    for (size_t side = BASE; side <= HEAD; side++) {
        defects.example[side] = tally.examples[defects.defect][side];
        defects.sound_example[side] = tally.examples[DEFECT_NONE][side];
    }
    return defects;
}

MetricComparison defects_row(const Measurement *measurement, const Defects *defects, double alpha) {
    MetricComparison row = {.metric = METRIC_BROKEN_PCT,
                            .pairs = defects->pairs,
                            .base_cost = 1,
                            .more_s = NAN,
                            .has_levels = true};
    for (size_t side = BASE; side <= HEAD; side++)
        row.levels[side] = 100 * (double)defects->worse[side] / (double)defects->pairs;
    double excess_pct = row.levels[HEAD] - row.levels[BASE],
           evidence = sign_test_evidence(defects->worse[HEAD], defects->worse[BASE]);
    row.slowdown = (Slowdown){excess_pct, NAN, NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, METRIC_BROKEN_PCT, 0);
    if (!measurement->method.alike)
        row.threshold_pct = fmax(row.threshold_pct, UNLIKE_THRESHOLD_PCT);
    /* A bisection plans the length of its comparisons from `blocks` and `spread`. So the binomial standard
     * error of the fraction of worse replies is restated as the standard deviation of one block. */
    const Result *base = &measurement->results[BASE];
    double pairs = (double)defects->pairs, fraction = ((double)defects->worse[HEAD] + 0.5) / (pairs + 1);
    row.blocks = base->sample_count ? base->samples[base->sample_count - 1].block + 1 : 0;
    row.spread = sqrt(fraction * (1 - fraction) / pairs * (double)row.blocks);
    bool suspicious =
        evidence >= SUSPICIOUS_EVIDENCE || (excess_pct >= UNLIKE_THRESHOLD_PCT && defects->worse[HEAD] >= 2);
    if (excess_pct > row.threshold_pct && suspicious)
        row.verdict = evidence >= 1 / alpha ? VERDICT_BROKEN : VERDICT_UNSURE;
    return row;
}

/* A refusal is not a matter of chance, so the row has next to no spread. */
MetricComparison defects_row_for_lack(void) {
    return (MetricComparison){.metric = METRIC_BROKEN_PCT,
                              .verdict = VERDICT_BROKEN,
                              .gated = true,
                              .has_levels = true,
                              .levels = {0, 100},
                              .slowdown = {100, NAN, NAN},
                              .pairs = 1,
                              .blocks = FEWEST_ANALYSES + 1,
                              .threshold_pct = METRICS[METRIC_BROKEN_PCT].guard.pct,
                              .base_cost = 1,
                              .spread = 0.01,
                              .more_s = NAN};
}
