#include "results/stats/compare/divergence.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"

/* Keeps the divergence finite where rounding leaves a probability of 0. */
#define SMALLEST_PROBABILITY 1e-6

static double probability_of(const cJSON *logprob) {
    return fmin(exp(cJSON_GetNumberValue(logprob)), 1);
}

static double term(double base, double head) {
    return base > 0 ? base * log(base / fmax(head, SMALLEST_PROBABILITY)) : 0;
}

/* The divergence at one position. A token that base lists and head does not can be no likelier for head than
 * the least likely token that head lists, or than the probability that head's list leaves over. Within those
 * limits it is given the probability that is closest to base's. */
static double divergence_at(const cJSON *base, const cJSON *head) {
    double unlisted = 1, left_over = 1;
    const cJSON *token = NULL;
    cJSON_ArrayForEach(token, head) {
        unlisted = fmin(unlisted, probability_of(token));
        left_over -= probability_of(token);
    }
    double sum = 0, base_rest = 1, head_rest = 1;
    cJSON_ArrayForEach(token, base) {
        const cJSON *same = json_get(head, token->string);
        double in_base = probability_of(token),
               in_head = same ? probability_of(same) : fmin(fmin(unlisted, in_base), fmax(left_over, 0));
        if (!same)
            left_over -= in_head;
        sum += term(in_base, in_head);
        base_rest -= in_base;
        head_rest -= in_head;
    }
    return fmax(sum + term(base_rest, head_rest), 0);
}

double divergence_of(const cJSON *base, const cJSON *head) {
    double sum = 0, count = 0;
    const cJSON *a = base ? base->child : NULL, *b = head ? head->child : NULL;
    /* Each element is an array of a token's text and an object of log probabilities. */
    for (; a && b; a = a->next, b = b->next) {
        sum += divergence_at(a->child->next, b->child->next);
        count++;
        if (!text_equal(a->child->valuestring, b->child->valuestring))
            break;
    }
    return count > 0 ? sum / count : NAN;
}

MetricComparison divergence_row(const Measurement *measurement) {
    const Result *results = measurement->results;
    size_t most = MIN(results[BASE].sample_count, results[HEAD].sample_count);
    MetricComparison row = {
        .metric = METRIC_KL_DIVERGENCE, .base_cost = 1, .more_s = NAN, .blocks = 1, .has_levels = true};
    double *values = xcalloc(most, sizeof *values);
    for (size_t i = 0; i < most; i++) {
        const Sample *base = &results[BASE].samples[i], *head = &results[HEAD].samples[i];
        double divergence = divergence_of(base->logprobs, head->logprobs);
        if (!isnan(divergence) && base->prompt_tokens == head->prompt_tokens)
            values[row.pairs++] = divergence;
    }
    row.spread = row.pairs ? estimate_mean(values, row.pairs).standard_error : INFINITY;
    /* The median is used, so that a single request with an unusually large rounding error decides nothing. */
    row.levels[HEAD] = row.pairs ? quantile_of(values, row.pairs, 0.5) : NAN;
    row.slowdown = (Slowdown){100 * expm1(row.levels[HEAD]), NAN, NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, METRIC_KL_DIVERGENCE, 0);
    row.verdict = row.slowdown.pct > row.threshold_pct ? VERDICT_BROKEN : VERDICT_SAME;
    free(values);
    return row;
}
