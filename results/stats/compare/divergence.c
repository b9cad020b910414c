#include "results/stats/compare/divergence.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"

/* Keeps the divergence finite where rounding leaves a probability of 0. */
#define SMALLEST_CHANCE 1e-6

static double chance_of(const cJSON *logprob) {
    return fmin(exp(cJSON_GetNumberValue(logprob)), 1);
}

static double term(double base, double head) {
    return base > 0 ? base * log(base / fmax(head, SMALLEST_CHANCE)) : 0;
}

/* A token that head does not list is no likelier than any that it does list, or than what those leave over.
 * It gets the benefit of that doubt. */
static double divergence_at(const cJSON *base, const cJSON *head) {
    double unlisted = 1, left_over = 1;
    const cJSON *token = NULL;
    cJSON_ArrayForEach(token, head) {
        unlisted = fmin(unlisted, chance_of(token));
        left_over -= chance_of(token);
    }
    double sum = 0, base_rest = 1, head_rest = 1;
    cJSON_ArrayForEach(token, base) {
        const cJSON *same = json_get(head, token->string);
        double chance = chance_of(token),
               other = same ? chance_of(same) : fmin(fmin(unlisted, chance), fmax(left_over, 0));
        left_over -= same ? 0 : other;
        sum += term(chance, other);
        base_rest -= chance;
        head_rest -= other;
    }
    return fmax(sum + term(base_rest, head_rest), 0);
}

double divergence_of(const cJSON *base, const cJSON *head) {
    double sum = 0, count = 0;
    const cJSON *a = base ? base->child : NULL, *b = head ? head->child : NULL;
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
    size_t room = MIN(results[BASE].sample_count, results[HEAD].sample_count);
    MetricComparison row = {
        .metric = METRIC_KL_DIVERGENCE, .base_cost = 1, .more_s = NAN, .blocks = 1, .has_levels = true};
    double *values = xcalloc(room, sizeof *values);
    for (size_t i = 0; i < room; i++) {
        const Sample *base = &results[BASE].samples[i], *head = &results[HEAD].samples[i];
        values[row.pairs] = divergence_of(base->logprobs, head->logprobs);
        row.pairs += !isnan(values[row.pairs]) && base->prompt_tokens == head->prompt_tokens;
    }
    /* The median, so that one request on which rounding tips the scales decides nothing. */
    row.spread = row.pairs ? estimate_mean(values, row.pairs).standard_error : INFINITY;
    row.levels[HEAD] = row.pairs ? quantile_of(values, row.pairs, 0.5) : NAN;
    row.slowdown = (Slowdown){100 * expm1(row.levels[HEAD]), NAN, NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, METRIC_KL_DIVERGENCE, 0);
    row.verdict = row.slowdown.pct > row.threshold_pct ? VERDICT_BROKEN : VERDICT_SAME;
    free(values);
    return row;
}
