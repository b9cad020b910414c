#include "results/stats/summary/rate_search.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"

/* The parts of a round that are not judged. Its first requests meet an empty queue, and its last ones have no
 * newcomers beside them. */
#define RAMP_FRACTION 0.2
#define DRAIN_FRACTION 0.1
/* The chance that one bound is wrong at one analysis. */
#define TAIL 0.025
/* Requests that miss a goal come in bunches, so this many count as one independent request. */
#define BUNCH 2.0
/* A rate meets the goals only if its queue is proven to grow by less than the first slope. It falls behind if
 * the growth is proven above the second, which leaves room for a queue that is still filling to its usual
 * length. */
#define STEADY_SLOPE 0.005
#define GROWING_SLOPE 0.03
/* The step between rates, until the bracket has both ends. */
#define STEP 1.5

SteadyPart steady_part_of(const Round *round, const Case *spec) {
    const Attempt *first = round->attempts + (size_t)(RAMP_FRACTION * (double)round->count),
                  *end = round->attempts + round->count - (size_t)(DRAIN_FRACTION * (double)round->count);
    SteadyPart part = {.requests = (size_t)(end - first)};
    double served = 0, mean_due_s = 0, squares = 0, products = 0;
    for (const Attempt *each = first; each < end; each++) {
        if (METRICS[METRIC_WITHIN_GOAL_PCT].counts(each, spec))
            part.within_goal++;
        if (!each->failure)
            mean_due_s += (ns_to_s(each->due_ns) - mean_due_s) / ++served;
    }
    for (const Attempt *each = first; each < end; each++) {
        if (each->failure)
            continue;
        double offset_s = ns_to_s(each->due_ns) - mean_due_s;
        squares += offset_s * offset_s;
        products += offset_s * ns_to_s(each->sample.arrivals[each->sample.arrival_count - 1].at_ns);
    }
    part.queue_growth = squares > 0 ? products / squares : 0;
    return part;
}

size_t rate_fewest_requests(double attainment_pct) {
    /* Wilson's lower bound for n successes in n is n / (n + z^2). A tenth is added for rounding. */
    double needed =
        BUNCH * pow(t_upper_quantile(TAIL, INFINITY), 2) * attainment_pct / (100 - attainment_pct);
    return (size_t)fmax(ceil(1.1 * needed / FEWEST_RATE_ROUNDS / (1 - RAMP_FRACTION - DRAIN_FRACTION)), 20);
}

/* The t interval of the mean, as it would be after `rounds` values like these. */
static Interval mean_interval(const double *values, size_t count, size_t rounds) {
    MeanEstimate estimate = estimate_mean(values, count);
    double half_width = count < 2 ? INFINITY
                                  : t_upper_quantile(TAIL, (double)rounds - 1) * estimate.standard_error *
                                        sqrt((double)count / (double)rounds);
    return (Interval){estimate.mean, estimate.mean - half_width, estimate.mean + half_width};
}

/* Rounds are independent where their requests are not, but a few rounds can agree by luck. So this is the
 * union of the t interval over rounds and Wilson's interval over requests. */
static Interval share_interval(const SteadyPart *parts, size_t count, size_t rounds) {
    double shares[MOST_RATE_ROUNDS] = {0};
    for (size_t i = 0; i < count; i++)
        shares[i] = (double)parts[i].within_goal / (double)parts[i].requests;
    Interval share = mean_interval(shares, count, rounds);
    double p = share.estimate,
           prior = pow(t_upper_quantile(TAIL, INFINITY), 2) * BUNCH / (double)(rounds * parts->requests);
    double centre = (p + prior / 2) / (1 + prior),
           half_width = sqrt(prior * p * (1 - p) + prior * prior / 4) / (1 + prior);
    return (Interval){p, fmax(fmin(share.low, centre - half_width), 0),
                      fmin(fmax(share.high, centre + half_width), 1)};
}

void rate_judge(RateTrial *trial, const SteadyPart *rounds, double attainment_pct) {
    size_t count = trial->rounds;
    double slopes[MOST_RATE_ROUNDS] = {0}, attainment = attainment_pct / 100;
    for (size_t i = 0; i < count; i++)
        slopes[i] = rounds[i].queue_growth;
    Interval share = share_interval(rounds, count, count), growth = mean_interval(slopes, count, count);
    trial->within_goal_pct = 100 * share.estimate;
    trial->low = 100 * share.low;
    trial->high = 100 * share.high;
    trial->queue_growth_pct = 100 * growth.estimate;
    trial->verdict = RATE_UNSURE;
    if (share.high < attainment)
        trial->verdict = RATE_MISSES;
    else if (count >= FEWEST_RATE_ROUNDS && growth.low > GROWING_SLOPE)
        trial->verdict = RATE_FALLS_BEHIND;
    else if (count >= FEWEST_RATE_ROUNDS && share.low >= attainment && growth.high <= STEADY_SLOPE)
        trial->verdict = RATE_MEETS;
    Interval at_last = share_interval(rounds, count, MOST_RATE_ROUNDS);
    bool is_hopeless = count >= FEWEST_RATE_ROUNDS && at_last.low < attainment &&
                       at_last.high >= attainment &&
                       mean_interval(slopes, count, MOST_RATE_ROUNDS).low <= GROWING_SLOPE;
    trial->is_final = trial->verdict != RATE_UNSURE || is_hopeless || count == MOST_RATE_ROUNDS;
}

double rate_rounded(double rate) {
    double scale = pow(10, 2 - floor(log10(rate)));
    return scale < 1 ? round(rate * scale) * round(1 / scale) : round(rate * scale) / scale;
}

static double end_search(Capacity *capacity, SearchEnding ending) {
    capacity->ending = ending;
    return 0;
}

double rate_search_next(Capacity *capacity, double lowest, double highest) {
    double low = capacity_low(capacity), ceiling = capacity_high(capacity);
    bool client_is_ceiling = false;
    for (const RateTrial *each = capacity->trials; each < capacity->trials + capacity->trial_count; each++)
        if (each->verdict == RATE_CLIENT_BOUND && !(each->rate > ceiling) && !(each->rate < low)) {
            ceiling = each->rate;
            client_is_ceiling = true;
        }
    double least = capacity->trials->rate, most = capacity->trials[capacity->trial_count - 1].rate;
    if (isnan(low) && least <= lowest)
        return end_search(capacity, client_is_ceiling ? SEARCH_CLIENT_BOUND
                                                      : (ceiling == least ? SEARCH_NO_RATE : SEARCH_NOISY));
    if (isnan(low))
        return fmax(rate_rounded(least / STEP), lowest);
    if (isnan(ceiling))
        return most < highest ? fmin(rate_rounded(most * STEP), highest)
                              : end_search(capacity, SEARCH_CLIENT_BOUND);

    /* Rates between two unsure ones would be unsure too, so only the gaps at the two ends are halved. */
    double above_low = ceiling, below_ceiling = low, narrow = 1 + capacity->precision_pct / 100;
    for (const RateTrial *each = capacity->trials; each < capacity->trials + capacity->trial_count; each++)
        if (each->rate > low && each->rate < ceiling) {
            above_low = fmin(above_low, each->rate);
            below_ceiling = each->rate;
        }
    bool halves_lower = above_low / low >= ceiling / below_ceiling;
    double from = halves_lower ? low : below_ceiling, to = halves_lower ? above_low : ceiling;
    if (to / from > narrow)
        return rate_rounded(sqrt(from * to));
    if (client_is_ceiling)
        return end_search(capacity, SEARCH_CLIENT_BOUND);
    return end_search(capacity, ceiling / low <= narrow ? SEARCH_NARROW : SEARCH_NOISY);
}

void rate_search_reopen(Capacity *capacity) {
    double low = capacity_low(capacity), high = capacity_high(capacity);
    size_t kept = 0;
    for (const RateTrial *each = capacity->trials; each < capacity->trials + capacity->trial_count; each++)
        if (each->verdict != RATE_UNSURE || !(each->rate > low && each->rate < high))
            capacity->trials[kept++] = *each;
    capacity->trial_count = kept;
    capacity->ending = SEARCH_UNFINISHED;
}
