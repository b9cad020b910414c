#include "results/stats/bisect/culprit_posterior.h"

#include <math.h>

#include "common/util/alloc.h"

/* A loss can come in parts. The culprit sought is the first version with at least this fraction of it. */
#define COUNTS_FROM 0.25
/* The chance that a version before the culprit already has a small part of the loss. */
#define EARLY_PART 0.1
/* The chance that a version from the culprit on has only part of the loss. */
#define LATE_PART 0.35
/* The chance that a probe is nonsense. It limits what any one probe can prove. */
#define GLITCH 0.04

CulpritPosterior posterior_new(size_t count, double total, double noise) {
    CulpritPosterior posterior = {xcalloc(count, sizeof(double)), count, total, noise};
    for (size_t i = 1; i < count; i++)
        posterior.chances[i] = 1 / (double)(count - 1);
    return posterior;
}

static double normal_below(double z) {
    return erfc(-z / M_SQRT2) / 2;
}

static double density_at(double reading, double level, double noise) {
    return exp(-pow((reading - level) / noise, 2) / 2) / (noise * sqrt(2 * M_PI));
}

/* The density of a reading whose true level is anywhere from `low` to `high`. */
static double density_between(double reading, double low, double high, double noise) {
    return (normal_below((high - reading) / noise) - normal_below((low - reading) / noise)) / (high - low);
}

void posterior_add_probe(CulpritPosterior *posterior, size_t version, double change) {
    /* The reading is a fraction of the total. One beyond either end means no more than that end does. The
     * total is itself a measurement, so a slow version's level gets extra noise. */
    double reading = fmin(fmax(change / posterior->total, 0), 1), noise = posterior->noise / posterior->total;
    double good = (1 - EARLY_PART) * density_at(reading, 0, noise) +
                  EARLY_PART * density_between(reading, 0, COUNTS_FROM, noise);
    double slow = (1 - LATE_PART) * density_at(reading, 1, hypot(noise, 0.15)) +
                  LATE_PART * density_between(reading, COUNTS_FROM, 1, noise);
    posterior_weigh(posterior, 0, version,
                    ((1 - GLITCH) * slow + GLITCH / 2) / ((1 - GLITCH) * good + GLITCH / 2));
}

void posterior_weigh(CulpritPosterior *posterior, size_t good, size_t bad, double factor) {
    for (size_t i = good + 1; i <= bad; i++)
        posterior->chances[i] *= factor;
    double sum = posterior_chance(posterior, 0, posterior->count - 1);
    for (size_t i = 1; i < posterior->count; i++)
        posterior->chances[i] /= sum;
}

double posterior_chance(const CulpritPosterior *posterior, size_t good, size_t bad) {
    double sum = 0;
    for (size_t i = good + 1; i <= bad; i++)
        sum += posterior->chances[i];
    return sum;
}

static double entropy(double chance) {
    return chance <= 0 || chance >= 1 ? 0 : -chance * log2(chance) - (1 - chance) * log2(1 - chance);
}

double posterior_gain(const CulpritPosterior *posterior, double before) {
    double wrong = normal_below(-posterior->total / 2 / posterior->noise) * (1 - GLITCH) + GLITCH / 2;
    return entropy(before * (1 - wrong) + (1 - before) * wrong) - entropy(wrong);
}

void posterior_range(const CulpritPosterior *posterior, double tail, size_t *good, size_t *bad) {
    *good = 0;
    *bad = posterior->count - 1;
    for (double below = 0; *good + 1 < *bad; ++*good) {
        below += posterior->chances[*good + 1];
        if (!(below <= tail))
            break;
    }
    for (double above = 0; *good + 1 < *bad; --*bad) {
        above += posterior->chances[*bad];
        if (!(above <= tail))
            break;
    }
}

void posterior_release(CulpritPosterior *posterior) {
    free(posterior->chances);
    *posterior = (CulpritPosterior){0};
}
