#include "harness/versions/search.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/bisect/culprit_posterior.h"
#include "results/stats/compare/verdicts.h"

/* A suspect this likely is confirmed against its parent. */
#define LIKELY 0.95
/* A probe gets enough blocks for the loss to be this many standard errors. */
#define PROBE_CLARITY 4.0
enum { FEWEST_PROBE_BLOCKS = 2, MOST_PROBE_BLOCKS = 24, MOST_REFUTATIONS = 3 };

typedef enum { UNTRIED, BUILT, BROKEN } State;

typedef struct {
    const Prober *prober;
    State *states;
    size_t builds;
    double build_s;
    Suspects *suspects;
} Search;

/* A part of the line whose ends differ. Places within it count from `first`. */
typedef struct {
    size_t first, count;
    BisectStep whole;
} Segment;

typedef struct {
    Search *search;
    const Segment *segment;
    State *states;
    CulpritPosterior posterior;
    size_t blocks, probes, refutations;
    double probe_s;
    double *shares; /* of the loss, in the latest probe of each version; NaN if there was none */
} Hunt;

static double change_of(const BisectStep *step) {
    return log1p(step->slowdown.pct / 100);
}

static bool is_slower(const BisectStep *step) {
    return step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict);
}

static double build_cost_s(const Search *search) {
    return search->builds ? search->build_s / (double)search->builds : 0;
}

static bool ask(Search *search, Question question, BisectStep *step, Error *err) {
    if (!search->prober->ask(search->prober->context, &question, step, err))
        return false;
    search->builds += step->builds;
    search->build_s += step->build_s;
    if (step->outcome == STEP_MEASURED)
        search->states[question.base] = search->states[question.head] = BUILT;
    else
        search->states[step->outcome == STEP_BASE_BROKEN ? question.base : question.head] = BROKEN;
    return true;
}

static bool ask_within(Hunt *hunt, size_t base, size_t head, size_t blocks, BisectStep *step, Error *err) {
    size_t first = hunt->segment->first, good, bad;
    posterior_range(&hunt->posterior, (1 - LIKELY) / 2, &good, &bad);
    /* A part of a loss still counts when it is under the threshold that the whole passed. */
    double threshold_pct = fmin(hunt->search->prober->threshold_pct, hunt->segment->whole.slowdown.pct / 3);
    double remaining_s =
        ceil(log2((double)(bad - good))) * (hunt->probe_s + build_cost_s(hunt->search)) + 3 * hunt->probe_s;
    return ask(
        hunt->search,
        (Question){first + base, first + head, blocks, threshold_pct, first + good, first + bad, remaining_s},
        step, err);
}

/* Broken versions cannot be told from the next sound one, so they share its chance. The ends have been
 * measured. */
static double likeliest(const Hunt *hunt, size_t *good, size_t *bad) {
    double best = -1;
    for (size_t before = 0, at = 1; at < hunt->posterior.count; at++) {
        if (hunt->states[at] == BROKEN && at + 1 < hunt->posterior.count)
            continue;
        double chance = posterior_chance(&hunt->posterior, before, at);
        if (chance > best) {
            best = chance;
            *good = before;
            *bad = at;
        }
        before = at;
    }
    return best;
}

/* The most knowledge for the time, or 0 if there is nothing to probe. */
static size_t best_probe(const Hunt *hunt) {
    size_t best = 0;
    double best_rate = 0, before = 0;
    for (size_t at = 1; at + 1 < hunt->posterior.count; at++) {
        before += hunt->posterior.chances[at];
        double rate = posterior_gain(&hunt->posterior, before) /
                      (hunt->probe_s + (hunt->states[at] == BUILT ? 0 : build_cost_s(hunt->search)));
        if (hunt->states[at] != BROKEN && rate > best_rate) {
            best_rate = rate;
            best = at;
        }
    }
    return best;
}

static bool probe(Hunt *hunt, size_t at, Error *err) {
    BisectStep step;
    if (!ask_within(hunt, 0, at, hunt->blocks, &step, err))
        return false;
    if (step.outcome == STEP_BASE_BROKEN)
        return FAIL(err, "a version that worked before has failed: %s", step.failure);
    /* A version that cannot give the row, such as one that does not stream, says nothing. */
    if (step.outcome != STEP_MEASURED || isnan(step.slowdown.pct)) {
        hunt->states[at] = BROKEN;
        return true;
    }
    hunt->probes++;
    hunt->probe_s = fmax(step.measure_s, 1e-3);
    hunt->shares[at] = change_of(&step) / hunt->posterior.total;
    posterior_add_probe(&hunt->posterior, at, change_of(&step));
    return true;
}

static void accuse(Hunt *hunt, CulpritKind kind, size_t good, size_t bad, double probability,
                   const BisectStep *step) {
    Suspects *suspects = hunt->search->suspects;
    size_t first = hunt->segment->first;
    *PUSH(suspects->items, suspects->count) = (Suspect){kind, first + good, first + bad, probability, *step};
}

/* For a loss that no single version was confirmed to have made. It is measured once more, since it may be
 * noise. */
static bool accuse_range(Hunt *hunt, Error *err) {
    size_t good = 0, bad = hunt->posterior.count - 1, partial = 0;
    for (size_t at = 1; at + 1 < hunt->posterior.count; at++) {
        good = !partial && hunt->shares[at] < 0.05 ? at : good;
        partial += hunt->shares[at] > 0.15 && hunt->shares[at] < 0.85;
    }
    bool drifts = partial >= 2;
    good = drifts ? good : 0;
    BisectStep step;
    if (!ask_within(hunt, good, bad, 0, &step, err))
        return false;
    if (is_slower(&step))
        accuse(hunt, drifts ? CULPRIT_DRIFT : CULPRIT_UNSETTLED, good, bad, 1 - FALSE_ALARM_CHANCE, &step);
    else if (good || step.outcome != STEP_MEASURED || step.verdict == VERDICT_UNSURE)
        accuse(hunt, CULPRIT_UNSETTLED, 0, bad, NAN, &hunt->segment->whole);
    return true;
}

/* `*found` is whether it ended with one confirmed step, which is then the last suspect. */
static bool run_hunt(Hunt *hunt, bool *found, Error *err) {
    size_t patience = 6 + 3 * (size_t)log2((double)hunt->posterior.count);
    while (hunt->refutations < MOST_REFUTATIONS) {
        size_t good = 0, bad = 0, next = best_probe(hunt);
        double chance = likeliest(hunt, &good, &bad);
        if (chance < LIKELY && next && hunt->probes < patience + 4 * hunt->refutations) {
            if (!probe(hunt, next, err))
                return false;
            continue;
        }
        BisectStep step;
        if (!ask_within(hunt, good, bad, 0, &step, err))
            return false;
        size_t broken = step.outcome == STEP_BASE_BROKEN ? good : bad;
        if (step.outcome != STEP_MEASURED && (broken == 0 || broken + 1 == hunt->posterior.count))
            return FAIL(err, "a version that worked before has failed: %s", step.failure);
        if (step.outcome != STEP_MEASURED)
            continue;
        if (is_slower(&step)) {
            /* A confirmation finds a real step 19 times in 20, and a false one once in 100. */
            posterior_weigh(&hunt->posterior, good, bad, 95);
            accuse(hunt, bad == good + 1 ? CULPRIT_COMMIT : CULPRIT_HIDDEN, good, bad,
                   posterior_chance(&hunt->posterior, good, bad), &step);
            return *found = true;
        }
        posterior_weigh(&hunt->posterior, good, bad, step.verdict == VERDICT_UNSURE ? 0.2 : 0.01);
        hunt->refutations++;
    }
    return accuse_range(hunt, err);
}

static bool hunt_segment(Search *search, const Segment *segment, bool *found, Error *err) {
    const BisectStep *whole = &segment->whole;
    double total = change_of(whole),
           blocks = fmin(fmax(ceil(pow(PROBE_CLARITY * whole->spread / total, 2)), FEWEST_PROBE_BLOCKS),
                         MOST_PROBE_BLOCKS);
    /* The spread comes from a comparison that stopped when it looked clear, so it tends to be too small. */
    double noise = hypot(1.2 * whole->spread / sqrt(blocks), 0.05 * total);
    Hunt hunt = {.search = search,
                 .segment = segment,
                 .states = search->states + segment->first,
                 .posterior = posterior_new(segment->count, total, noise),
                 .blocks = (size_t)blocks,
                 .probe_s = fmax(whole->measure_s / (double)whole->blocks * blocks, 1e-3),
                 .shares = xcalloc(segment->count, sizeof(double))};
    for (size_t i = 0; i < segment->count; i++)
        hunt.shares[i] = NAN;
    bool ok = run_hunt(&hunt, found, err);
    posterior_release(&hunt.posterior);
    free(hunt.shares);
    return ok;
}

/* Adds the parts on either side of a culprit that are slower too, if it leaves enough of the loss
 * unexplained. */
static bool find_rest(Search *search, Segment segment, Suspect culprit, Segment **pending, size_t *count,
                      Error *err) {
    double threshold_pct = search->prober->threshold_pct;
    if (change_of(&segment.whole) - change_of(&culprit.step) < log1p(threshold_pct / 100) / 2)
        return true;
    const size_t ends[2][2] = {{segment.first, culprit.good},
                               {culprit.bad, segment.first + segment.count - 1}};
    for (size_t i = 0; i < 2; i++) {
        Segment part = {.first = ends[i][0], .count = ends[i][1] - ends[i][0] + 1};
        if (part.count > 1 && !ask(search,
                                   (Question){ends[i][0], ends[i][1], 0, threshold_pct, ends[i][0],
                                              ends[i][1], segment.whole.measure_s},
                                   &part.whole, err))
            return false;
        if (is_slower(&part.whole))
            *PUSH(*pending, *count) = part;
    }
    return true;
}

static int oldest_first(const void *a, const void *b) {
    size_t first = ((const Suspect *)a)->bad, second = ((const Suspect *)b)->bad;
    return (first > second) - (first < second);
}

bool search_range(const Prober *prober, size_t count, const BisectStep *whole, Suspects *suspects,
                  Error *err) {
    /* The first builds were from nothing, and later ones are cheaper; the average soon shows that. */
    Search search = {prober, xcalloc(count, sizeof(State)), whole->builds ? 1 : 0,
                     whole->builds ? whole->build_s / (double)whole->builds : 0, suspects};
    search.states[0] = search.states[count - 1] = BUILT;
    Segment *pending = NULL;
    size_t pending_count = 0;
    *PUSH(pending, pending_count) = (Segment){0, count, *whole};
    bool ok = true;
    for (size_t i = 0; ok && i < pending_count; i++) {
        Segment segment = pending[i];
        bool found = false;
        ok = hunt_segment(&search, &segment, &found, err) &&
             (!found || find_rest(&search, segment, suspects->items[suspects->count - 1], &pending,
                                  &pending_count, err));
    }
    if (suspects->count)
        qsort(suspects->items, suspects->count, sizeof *suspects->items, oldest_first);
    free(pending);
    free(search.states);
    return ok;
}

/* The size of a slowdown against the noise that a second of measuring leaves. */
static double clarity(const Measurement *measurement, const MetricComparison *row) {
    double block_s = measurement->spec.endurance ? measurement->elapsed_s / (double)row->blocks
                                                 : measurement->method.block_s,
           clear = log1p(row->slowdown.pct / 100) / (fmax(row->spread, 1e-6) * sqrt(block_s));
    return isnan(clear) ? -INFINITY : clear;
}

/* Whether a row that the suite names has the verdict. A bisection then follows speed, and not the memory or
 * the first request that may have grown with it. */
static bool has_named_row_with(const Run *run, Verdict verdict) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (row->gated && row->verdict == verdict && !(each->spec.guards & METRIC_BIT(row->metric)))
                return true;
    return false;
}

void step_from_run(BisectStep *step, const Run *run) {
    step->verdict = run_verdict(run);
    bool skips_guards = step->verdict != VERDICT_BROKEN && has_named_row_with(run, step->verdict);
    double best = NAN;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++) {
            /* The guard that a bisection follows counts even if a probe is too short to judge it. */
            bool is_guard = each->spec.guards & METRIC_BIT(row->metric),
                 speaks = each->spec.guards_only
                              ? is_guard
                              : row->gated && row->verdict == step->verdict && !(is_guard && skips_guards);
            if (!speaks || clarity(each, row) <= best)
                continue;
            best = clarity(each, row);
            memcpy(step->case_name, each->spec.name, sizeof step->case_name);
            step->metric = row->metric;
            step->slowdown = row->slowdown;
            step->spread = row->spread;
            step->blocks = row->blocks;
            step->measure_s = each->elapsed_s;
        }
}
