#include "results/stats/compare/failures.h"

#include <math.h>

/* Failures come in clusters, so they must also have been worse in this many rounds. */
enum { FEWEST_WORSE_ROUNDS = 3 };
/* So few more failures of the base, beside a slowdown ten times as large, must not let a regression through.
 */
#define STRAY_PCT 1.0
#define LARGEST_PCT 1e4

/* The chance that `heads` or more of `count` fair coins are heads. */
static double coin_tail(size_t heads, size_t count) {
    double tail = 0, n = (double)count;
    for (size_t k = heads; k <= count; k++)
        tail += exp(lgamma(n + 1) - lgamma((double)k + 1) - lgamma(n - (double)k + 1) - n * M_LN2);
    return tail;
}

void failures_verdicts(const Measurement *measurement, MetricComparison rows[METRIC_COUNT], double error) {
    const Result *results = measurement->results;
    MetricComparison row = {.metric = METRIC_FAILED_PCT, .more_s = NAN};
    size_t failed[2] = {0}, worse[2] = {0}, requests = 0;
    for (size_t i = 0; i < results[BASE].sample_count && i < results[HEAD].sample_count; i++) {
        const Round *base = results[BASE].samples[i].round, *head = results[HEAD].samples[i].round;
        if (results[BASE].samples[i].warmup)
            continue;
        row.blocks = ++row.pairs;
        requests += base->count;
        failed[BASE] += base->failed;
        failed[HEAD] += head->failed;
        worse[head->failed > base->failed] += head->failed != base->failed;
    }
    bool doubted = failed[HEAD] > failed[BASE];
    double shed_pct = 100 * ((double)failed[BASE] - (double)failed[HEAD]) / (double)requests;
    for (MetricComparison *other = rows; other < rows + METRIC_COUNT; other++)
        if ((other->verdict == VERDICT_FASTER && failed[HEAD]) ||
            (other->verdict == VERDICT_SLOWER && shed_pct > fmin(STRAY_PCT, other->slowdown.low / 10))) {
            other->verdict = VERDICT_UNSURE;
            doubted |= other->gated;
        }
    /* Equal sides have not changed, even if neither had a success. */
    double growth = failed[BASE] == failed[HEAD]
                        ? 0
                        : (double)(requests - failed[BASE]) / (double)(requests - failed[HEAD]) - 1;
    row.slowdown = (Slowdown){requests ? fmin(100 * growth, LARGEST_PCT) : NAN, NAN, NAN};
    bool proven = worse[HEAD] >= FEWEST_WORSE_ROUNDS + worse[BASE] &&
                  coin_tail(failed[HEAD], failed[BASE] + failed[HEAD]) < error;
    row.verdict = proven ? VERDICT_SLOWER : doubted ? VERDICT_UNSURE : VERDICT_SAME;
    row.gated = failed[BASE] + failed[HEAD] || rows[METRIC_FAILED_PCT].gated;
    rows[METRIC_FAILED_PCT] = row;
}
