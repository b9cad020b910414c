#include "results/stats/compare/defects.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sign_test.h"
#include "results/stats/summary/pairs.h"
#include "results/stats/summary/summary.h"

/* Two engines or two models each have their own share of poor replies, so most of head's must be worse. */
#define UNLIKE_THRESHOLD_PCT 50.0
/* From this much evidence on, the case is measured until the doubt is settled. */
#define SUSPICIOUS_EVIDENCE 20.0
/* Base gives a figure if this share of its requests do. */
#define GIVES_SHARE 0.9
/* Tokens that take less time than this in all can come in one read, however well they are streamed. */
#define SHORTEST_STREAM_NS (2 * NS_PER_MS)

/* The figures that a reply can lack by the way in which it is sent. */
#define LOSABLE (REQUEST_TIMINGS | GAP_PERCENTILES | TTFT_PERCENTILES | PROCESS_METRICS | GPU_METRICS)

static bool stops_early(const Sample *own, const Sample *other) {
    return 2 * own->tokens <= other->tokens && 3 * own->output.bytes <= 2 * other->output.bytes;
}

/* A reply that stops early is not the better one for being too short to repeat itself. */
static Defect defect_of(const Sample *own, const Sample *other) {
    static const Defect OF_FAULT[] = {
        [TEXT_REPEATED] = DEFECT_REPEATED, [TEXT_INVALID] = DEFECT_INVALID, [TEXT_EMPTY] = DEFECT_EMPTY};
    if (reply_texts_are_equal(&own->output, &other->output) ||
        (stops_early(other, own) && own->output.fault != TEXT_EMPTY))
        return DEFECT_NONE;
    if (own->output.fault > other->output.fault)
        return OF_FAULT[own->output.fault];
    return stops_early(own, other) && other->output.fault != TEXT_EMPTY ? DEFECT_SHORT : DEFECT_NONE;
}

/* Why head lacks a figure that base has in this pair, or NULL. */
static const char *why_lost(const Sample *base, const Sample *head, const Case *spec, Metric metric) {
    bool of_stream = metric == METRIC_GEN_TPS || (GAP_PERCENTILES & METRIC_BIT(metric));
    int64_t stream_ns = base->arrivals[base->arrival_count - 1].at_ns - base->arrivals->at_ns;
    if (sample_metric(base, spec, metric).absent ||
        (of_stream && !base->round && stream_ns < SHORTEST_STREAM_NS))
        return NULL;
    /* Requests that fail under load have a row of their own. */
    if (head->round && head->round->failed)
        return NULL;
    if (metric == METRIC_E2E_MS && head->tokens < base->tokens &&
        !pairs_did_the_same_work(base, head, spec, metric))
        return "its replies end sooner";
    return sample_metric(head, spec, metric).absent;
}

static void find_lost_figures(const Measurement *measurement, Defects *check) {
    const Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    const Case *spec = &measurement->spec;
    /* Another kind of target, such as llama-bench, lacks some figures by its nature. */
    if (!measurement->method.versions && (summary_flags(head) & (SAMPLE_OWN_TIMES | SAMPLE_CONTEXT_TIMED)))
        return;
    /* A version that hides its processes, as a daemon does, would hide its memory too. */
    MetricSet gated =
        case_gate(spec) | (measurement->method.versions ? spec->guards & METRIC_BIT(METRIC_RSS_MB) : 0);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        size_t used = 0, given = 0, lost = 0;
        const char *reason = NULL;
        for (size_t i = 0;
             (gated & LOSABLE & METRIC_BIT(metric)) && i < MIN(base->sample_count, head->sample_count); i++) {
            if (!pairs_use(measurement, metric, &base->samples[i]))
                continue;
            const char *why = why_lost(&base->samples[i], &head->samples[i], spec, metric);
            used++;
            given += !sample_metric(&base->samples[i], spec, metric).absent;
            lost += why != NULL;
            reason = why ? why : reason;
        }
        if (2 * lost > used && (double)given >= GIVES_SHARE * (double)used) {
            check->why_lost = check->lost ? check->why_lost : reason;
            check->lost |= METRIC_BIT(metric);
        }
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

/* A longer reply makes a better example, and so does one that differs. */
static size_t interest(const Sample *const pair[2]) {
    bool differs = !reply_texts_are_equal(&pair[BASE]->output, &pair[HEAD]->output);
    return 2 * MAX(pair[BASE]->tokens, pair[HEAD]->tokens) + differs;
}

static void add_pair(Defects *check, DefectTally *defects, const Sample *base, const Sample *head,
                     bool loses) {
    Defect defect = defect_of(head, base);
    defect = !defect && loses ? DEFECT_LOST_FIGURE : defect;
    check->pairs++;
    check->worse[HEAD] += defect != DEFECT_NONE;
    check->worse[BASE] += !defect && defect_of(base, head) != DEFECT_NONE;
    const Sample **example = defects->examples[defect], *const pair[2] = {base, head};
    if (!defects->counts[defect]++ || interest(pair) > interest(example)) {
        example[BASE] = base;
        example[HEAD] = head;
    }
}

Defects defects_find(const Measurement *measurement) {
    const Result *results = measurement->results;
    Defects check = {0};
    DefectTally defects = {0};
    find_lost_figures(measurement, &check);
    for (size_t i = 0; i < MIN(results[BASE].sample_count, results[HEAD].sample_count); i++) {
        const Sample *base = &results[BASE].samples[i], *head = &results[HEAD].samples[i];
        bool loses = loses_any(measurement, check.lost, base, head),
             has_text = !((base->flags | head->flags) & SAMPLE_OWN_TIMES);
        if (base->asks_logprobs || (base->warmup && check.lost))
            continue;
        if (!has_text && loses) {
            check.pairs++;
            check.worse[HEAD]++;
            defects.counts[DEFECT_LOST_FIGURE]++;
        }
        const Sample *a = NULL, *b = NULL;
        for (size_t request = 0;
             has_text && (a = sample_request(base, request)) && (b = sample_request(head, request));
             request++)
            if (a->arrival_count && b->arrival_count)
                add_pair(&check, &defects, a, b, loses);
    }
    for (Defect defect = DEFECT_NONE + 1; defect < DEFECT_COUNT; defect++)
        if (defects.counts[defect] > (check.defect ? defects.counts[check.defect] : 0))
            check.defect = defect;
    for (size_t side = BASE; side <= HEAD; side++) {
        check.example[side] = defects.examples[check.defect][side];
        check.sound_example[side] = defects.examples[DEFECT_NONE][side];
    }
    return check;
}

MetricComparison defects_row(const Measurement *measurement, const Defects *check, double error) {
    MetricComparison row = {.metric = METRIC_BROKEN_PCT,
                            .pairs = check->pairs,
                            .base_cost = 1,
                            .more_s = NAN,
                            .has_levels = true};
    for (size_t side = BASE; side <= HEAD; side++)
        row.levels[side] = 100 * (double)check->worse[side] / (double)check->pairs;
    double excess_pct = row.levels[HEAD] - row.levels[BASE],
           evidence = sign_test_evidence(check->worse[HEAD], check->worse[BASE]);
    row.slowdown = (Slowdown){excess_pct, NAN, NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, METRIC_BROKEN_PCT, 0);
    if (!measurement->method.alike)
        row.threshold_pct = fmax(row.threshold_pct, UNLIKE_THRESHOLD_PCT);
    /* A bisection sizes its probes by these two: the binomial error of the share, as a spread for each block.
     */
    const Result *base = &measurement->results[BASE];
    double pairs = (double)check->pairs, share = ((double)check->worse[HEAD] + 0.5) / (pairs + 1);
    row.blocks = base->sample_count ? base->samples[base->sample_count - 1].block + 1 : 0;
    row.spread = sqrt(share * (1 - share) / pairs * (double)row.blocks);
    bool suspicious =
        evidence >= SUSPICIOUS_EVIDENCE || (excess_pct >= UNLIKE_THRESHOLD_PCT && check->worse[HEAD] >= 2);
    if (excess_pct > row.threshold_pct && suspicious)
        row.verdict = evidence >= 1 / error ? VERDICT_BROKEN : VERDICT_UNSURE;
    return row;
}
