#include "results/stats/compare/failures.h"

#include <math.h>

/* Failures come in clusters, so their count alone overstates the evidence. Head must also have been the worse
 * side in this many more rounds than base. */
enum { FEWEST_WORSE_ROUNDS = 3 };
/* A few stray failures of base must not let a regression through. A slowdown stands if base fails at most
 * this many more percent of the requests than head, and that is also at most a tenth of the slowdown. */
#define STRAY_PCT 1.0
/* This keeps the row's size finite when head has no success at all. */
#define LARGEST_PCT 1e4

/* The chance that `heads` or more of `count` fair coins are heads. */
static double binomial_upper_tail(size_t heads, size_t count) {
    double tail = 0, n = (double)count;
    for (size_t k = heads; k <= count; k++)
        tail += exp(lgamma(n + 1) - lgamma((double)k + 1) - lgamma(n - (double)k + 1) - n * M_LN2);
    return tail;
}

void failures_verdicts(const Measurement *measurement, MetricComparison rows[METRIC_COUNT], double alpha) {
    const Result *results = measurement->results;
    MetricComparison row = {.metric = METRIC_FAILED_PCT, .more_s = NAN};
    size_t failed[2] = {0}, worse[2] = {0}, requests = 0;
    for (size_t i = 0; i < results[BASE].sample_count && i < results[HEAD].sample_count; i++) {
        const Round *base = results[BASE].samples[i].round, *head = results[HEAD].samples[i].round;
        if (results[BASE].samples[i].warmup)
            continue;
        row.pairs++;
        row.blocks++;
        requests += base->count;
        failed[BASE] += base->failed;
        failed[HEAD] += head->failed;
        if (head->failed != base->failed)
            worse[head->failed > base->failed ? HEAD : BASE]++;
    }
    bool doubted = failed[HEAD] > failed[BASE];
    double base_excess_pct = 100 * ((double)failed[BASE] - (double)failed[HEAD]) / (double)requests;
    for (MetricComparison *other = rows; other < rows + METRIC_COUNT; other++)
        if ((other->verdict == VERDICT_FASTER && failed[HEAD]) ||
            (other->verdict == VERDICT_SLOWER &&
             base_excess_pct > fmin(STRAY_PCT, other->slowdown.low / 10))) {
            other->verdict = VERDICT_UNSURE;
            doubted |= other->gated;
        }
    /* Equal numbers of failures are no change, even if neither side had a success to divide by. */
    double growth = failed[BASE] == failed[HEAD]
                        ? 0
                        : (double)(requests - failed[BASE]) / (double)(requests - failed[HEAD]) - 1;
    row.slowdown = (Slowdown){requests ? fmin(100 * growth, LARGEST_PCT) : NAN, NAN, NAN};
    bool proven = worse[HEAD] >= FEWEST_WORSE_ROUNDS + worse[BASE] &&
                  binomial_upper_tail(failed[HEAD], failed[BASE] + failed[HEAD]) < alpha;
    if (proven)
        row.verdict = VERDICT_SLOWER;
    else
        row.verdict = doubted ? VERDICT_UNSURE : VERDICT_SAME;
    row.gated = failed[BASE] || failed[HEAD] || rows[METRIC_FAILED_PCT].gated;
    rows[METRIC_FAILED_PCT] = row;
}
