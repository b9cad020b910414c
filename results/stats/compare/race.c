#include "results/stats/compare/race.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/compare/verdicts.h"

#define ALPHA 0.05

/* The rounds after which there is an analysis. Each has an equal part of alpha, and they thin out because
 * one more round soon adds little. A race that ends between two uses the part of the next. */
static const size_t ANALYSES[] = {2, 3, 4, 6, 9, 13, 19, 28, 42, RACE_MOST_ROUNDS};

/* What all comparisons over the same first rounds have in common. */
typedef struct {
    size_t rounds;
    double standard_error; /* of the difference between two entrants' means */
    double critical;
} Yardstick;

static bool has_rounds(const Entrant *entrant, size_t rounds) {
    return entrant->state != ENTRANT_EXCLUDED && entrant->rounds >= rounds;
}

static double mean_of(const Entrant *entrant, size_t rounds) {
    return estimate_mean(entrant->log_costs, rounds).mean;
}

/* The error comes from the residuals of a two-way analysis of variance, by entrant and by round. Pooling them
 * is what lets two rounds of many entrants prove something. */
static Yardstick yardstick_of(const Race *race, size_t rounds) {
    const Entrant *end = race->entrants + race->count;
    double round_means[RACE_MOST_ROUNDS] = {0}, pooled = 0;
    for (const Entrant *entrant = race->entrants; entrant < end; entrant++) {
        if (!has_rounds(entrant, rounds))
            continue;
        pooled++;
        for (size_t round = 0; round < rounds; round++)
            round_means[round] += (entrant->log_costs[round] - round_means[round]) / pooled;
    }
    if (rounds < 2 || pooled < 2)
        return (Yardstick){rounds, INFINITY, INFINITY};
    /* A few starts can agree by luck, so the sum begins with one typical difference between starts. */
    double squares = ASSUMED_START_NOISE * ASSUMED_START_NOISE;
    double grand_mean = estimate_mean(round_means, rounds).mean;
    for (const Entrant *entrant = race->entrants; entrant < end; entrant++) {
        if (!has_rounds(entrant, rounds))
            continue;
        double effect = mean_of(entrant, rounds) - grand_mean;
        for (size_t round = 0; round < rounds; round++)
            squares += pow(entrant->log_costs[round] - round_means[round] - effect, 2);
    }
    double df = (pooled - 1) * (double)(rounds - 1);
    /* Only the comparisons with the best entrant can make a claim false. Each has two sides. */
    size_t tests = 2 * (race->count - 1) * COUNT_OF(ANALYSES);
    return (Yardstick){rounds, sqrt(2 * squares / df / (double)rounds),
                       t_upper_quantile(ALPHA / (double)tests, df)};
}

/* How far `own` lies behind `other`. A pair that varies more than the rest keeps its own larger error, so
 * that neither a stall nor an unsteady setting is judged by the steadiness of others. */
static Interval difference(const Entrant *own, const Entrant *other, Yardstick yardstick) {
    double differences[RACE_MOST_ROUNDS] = {0};
    for (size_t round = 0; round < yardstick.rounds; round++)
        differences[round] = own->log_costs[round] - other->log_costs[round];
    MeanEstimate paired = estimate_mean(differences, yardstick.rounds);
    double half_width = yardstick.critical * fmax(paired.standard_error, yardstick.standard_error);
    return (Interval){paired.mean, paired.mean - half_width, paired.mean + half_width};
}

bool race_is_at_analysis(const Race *race) {
    for (size_t i = 0; i < COUNT_OF(ANALYSES); i++)
        if (ANALYSES[i] == race->rounds)
            return true;
    return false;
}

void race_drop_losers(Race *race) {
    Yardstick yardstick = yardstick_of(race, race->rounds);
    for (Entrant *own = race->entrants; own < race->entrants + race->count; own++) {
        double proven = 0;
        for (size_t i = 0; has_rounds(own, race->rounds) && i < race->count; i++) {
            if (!has_rounds(&race->entrants[i], race->rounds))
                continue;
            double low = difference(own, &race->entrants[i], yardstick).low;
            if (low > proven) {
                proven = low;
                own->state = ENTRANT_DROPPED;
                own->beaten_by = i;
            }
        }
    }
}

void race_exclude(Race *race, size_t entrant) {
    Entrant *end = race->entrants + race->count;
    race->entrants[entrant].state = ENTRANT_EXCLUDED;
    bool goes_back = false;
    for (const Entrant *other = race->entrants; other < end; other++)
        if (other->state == ENTRANT_DROPPED && other->beaten_by == entrant) {
            goes_back = true;
            race->rounds = MIN(race->rounds, other->rounds);
        }
    for (Entrant *other = race->entrants; goes_back && other < end; other++)
        if (has_rounds(other, race->rounds)) {
            other->state = ENTRANT_CONTENDS;
            other->rounds = race->rounds;
        }
}

size_t race_contenders(const Race *race) {
    size_t count = 0;
    for (size_t i = 0; i < race->count; i++)
        if (race->entrants[i].state == ENTRANT_CONTENDS)
            count++;
    return count;
}

size_t race_leader(const Race *race) {
    size_t leader = 0;
    double lowest = INFINITY;
    for (size_t i = 0; i < race->count; i++) {
        const Entrant *entrant = &race->entrants[i];
        if (entrant->state == ENTRANT_CONTENDS && mean_of(entrant, race->rounds) < lowest) {
            lowest = mean_of(entrant, race->rounds);
            leader = i;
        }
    }
    return leader;
}

/* These are Edwards and Hsu's intervals for multiple comparisons with the best. The best is one of the
 * contenders, so the interval is the union of those against each of them. */
Interval race_gap(const Race *race, size_t entrant) {
    const Entrant *own = &race->entrants[entrant];
    Yardstick yardstick = yardstick_of(race, MIN(own->rounds, race->rounds));
    double low = INFINITY, high = 0;
    for (const Entrant *other = race->entrants; other < race->entrants + race->count; other++) {
        if (other->state != ENTRANT_CONTENDS)
            continue;
        Interval behind = other == own ? (Interval){0} : difference(own, other, yardstick);
        low = fmin(low, behind.low);
        high = fmax(high, behind.high);
    }
    double estimate = difference(own, &race->entrants[race_leader(race)], yardstick).estimate;
    return (Interval){fmax(estimate, 0), fmax(low, 0), high};
}
