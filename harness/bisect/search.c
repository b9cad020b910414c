#include "harness/bisect/search.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/bisect/culprit_posterior.h"
#include "results/stats/compare/verdicts.h"

/* A suspect this likely is confirmed against its parent. */
#define LIKELY 0.95
/* A probe gets enough blocks for the whole loss to be this many standard errors. */
#define PROBE_STANDARD_ERRORS 4.0
enum { FEWEST_PROBE_BLOCKS = 2, MOST_PROBE_BLOCKS = 24 };
/* Once this many suspects were cleared, the search stops looking for a single version. */
enum { MOST_CLEARED = 3 };
/* A version counts as a large step if it makes this fraction of the loss, whatever the threshold. */
#define LARGE_STEP (1.0 / 3)

typedef enum { VERSION_UNTRIED, VERSION_BUILT, VERSION_BROKEN } VersionState;

/* The search of a whole range. */
typedef struct {
    const Prober *prober;
    VersionState *states; /* for each version */
    size_t builds;
    double build_s; /* of those builds together */
    bool *tried_leads;
    Suspect latest;
} RangeSearch;

/* A part of the range whose last version is slower than its first. */
typedef struct {
    size_t first, count;
    BisectStep whole; /* the comparison of its ends */
    /* If the part is what follows a gradual loss: the least loss that is worth a search, as a log ratio. */
    double least_change;
} SlowPart;

/* The search for one culprit within a SlowPart. Its indices count from the part's first version. */
typedef struct {
    RangeSearch *range;
    const SlowPart *part;
    VersionState *states;
    CulpritPosterior posterior;
    size_t blocks; /* of a probe */
    size_t probes, cleared;
    double probe_s;         /* what the latest probe took */
    double *loss_fractions; /* how much of the loss each version's latest probe showed; NaN if it had none */
    size_t rest_from;       /* the latest cleared suspect whose later versions were compared, or 0 */
} PartSearch;

/* The slowdown as a log ratio. */
static double change_of(const BisectStep *step) {
    return log1p(step->slowdown.pct / 100);
}

static bool is_slower(const BisectStep *step) {
    return step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict);
}

/* Whether a version with this fraction of the loss is clearly neither like the first nor like the last. */
static bool is_partial(double fraction) {
    return fraction > 0.15 && fraction < 0.85;
}

static double build_cost_s(const RangeSearch *search) {
    return search->builds ? search->build_s / (double)search->builds : 0;
}

static bool ask(RangeSearch *search, StepQuestion question, BisectStep *step, Error *err) {
    if (!search->prober->ask(search->prober->context, &question, step, err))
        return false;
    search->builds += step->builds;
    search->build_s += step->build_s;
    if (step->outcome == STEP_MEASURED) {
        search->states[question.base] = VERSION_BUILT;
        search->states[question.head] = VERSION_BUILT;
    } else {
        size_t broken = step->outcome == STEP_BASE_BROKEN ? question.base : question.head;
        search->states[broken] = VERSION_BROKEN;
    }
    return true;
}

static bool ask_within(PartSearch *search, size_t base, size_t head, size_t blocks, BisectStep *step,
                       Error *err) {
    size_t first = search->part->first, good, bad;
    posterior_range(&search->posterior, (1 - LIKELY) / 2, &good, &bad);
    /* One commit may have made only part of the loss, and counts even if that part is under the threshold. */
    double threshold_pct =
        fmin(search->range->prober->threshold_pct, LARGE_STEP * search->part->whole.slowdown.pct);
    /* A probe and a build for each halving, and about three probes' time for the confirmation. */
    double remaining_s = ceil(log2((double)(bad - good))) * (search->probe_s + build_cost_s(search->range)) +
                         3 * search->probe_s;
    StepQuestion question = {.base = first + base,
                             .head = first + head,
                             .blocks = blocks,
                             .threshold_pct = threshold_pct,
                             .likely_good = first + good,
                             .likely_bad = first + bad,
                             .remaining_s = remaining_s};
    return ask(search->range, question, step, err);
}

/* Finds the neighbouring working versions between which the culprit most likely lies, and returns that
 * chance. Broken versions cannot be told from the next working one, so their chances count with its own. The
 * part's two ends are known to work. */
static double likeliest(const PartSearch *search, size_t *good, size_t *bad) {
    double best = -1;
    for (size_t before = 0, at = 1; at < search->posterior.count; at++) {
        if (search->states[at] == VERSION_BROKEN && at + 1 < search->posterior.count)
            continue;
        double chance = posterior_chance(&search->posterior, before, at);
        if (chance > best) {
            best = chance;
            *good = before;
            *bad = at;
        }
        before = at;
    }
    return best;
}

/* The version whose probe gives the most information for its time, or 0 if there is nothing to probe. */
static size_t best_probe(const PartSearch *search) {
    size_t best = 0;
    double best_rate = 0, before = 0;
    for (size_t at = 1; at + 1 < search->posterior.count; at++) {
        before += search->posterior.chances[at];
        double rate =
            posterior_gain(&search->posterior, before) /
            (search->probe_s + (search->states[at] == VERSION_BUILT ? 0 : build_cost_s(search->range)));
        if (search->states[at] != VERSION_BROKEN && rate > best_rate) {
            best_rate = rate;
            best = at;
        }
    }
    return best;
}

static bool probe(PartSearch *search, size_t at, Error *err) {
    BisectStep step;
    if (!ask_within(search, 0, at, search->blocks, &step, err))
        return false;
    if (step.outcome == STEP_BASE_BROKEN)
        return FAIL(err, "a version that worked before has failed: %s", step.failure);
    /* A version that cannot give the followed metric, such as one that does not stream, is skipped like a
     * broken one. */
    if (step.outcome != STEP_MEASURED || isnan(step.slowdown.pct)) {
        search->states[at] = VERSION_BROKEN;
        return true;
    }
    search->probes++;
    search->probe_s = fmax(step.measure_s, 1e-3);
    search->loss_fractions[at] = change_of(&step) / search->posterior.total;
    posterior_add_probe(&search->posterior, at, change_of(&step));
    return true;
}

static bool add_suspect(PartSearch *search, CulpritKind kind, Span span, double probability,
                        const BisectStep *step, Error *err) {
    RangeSearch *range = search->range;
    size_t first = search->part->first;
    range->latest = (Suspect){kind, first + span.good, first + span.bad, probability, *step};
    return range->prober->found(range->prober->context, &range->latest, err);
}

/* For a loss that no single version was confirmed to have made. It is a drift if at least two probes showed
 * part of the loss, or if one did and the rest was searched too. It then starts after the last version that
 * showed almost none. The range is measured once more, since the loss may be noise. */
static bool suspect_whole_range(PartSearch *search, bool searched_rest, Error *err) {
    size_t good = 0, bad = search->posterior.count - 1, partial = 0;
    for (size_t at = 1; at < bad; at++) {
        double fraction = search->loss_fractions[at];
        if (!partial && fraction < 0.05)
            good = at;
        partial += is_partial(fraction);
    }
    bool drifts = partial + searched_rest >= 2;
    if (!drifts)
        good = 0;
    BisectStep step;
    if (!ask_within(search, good, bad, 0, &step, err))
        return false;
    if (is_slower(&step))
        return add_suspect(search, drifts ? CULPRIT_DRIFT : CULPRIT_UNSETTLED, (Span){good, bad},
                           1 - FALSE_ALARM_CHANCE, &step, err);
    if (good || step.outcome != STEP_MEASURED || step.verdict == VERDICT_UNSURE)
        return add_suspect(search, CULPRIT_UNSETTLED, (Span){0, bad}, NAN, &search->part->whole, err);
    return true;
}

/* Updates the chances with the comparison of a suspect with the version before it. A confirmation passes for
 * a real step 95 times in 100, and for a false one once in 100. */
static void weigh_confirmation(PartSearch *search, Span span, const BisectStep *step) {
    double cleared = step->verdict == VERDICT_UNSURE ? 0.2 : 0.01;
    posterior_weigh(&search->posterior, span.good, span.bad, is_slower(step) ? 95 : cleared);
}

static bool add_confirmed(PartSearch *search, Span span, const BisectStep *step, Error *err) {
    return add_suspect(search, span.bad == span.good + 1 ? CULPRIT_COMMIT : CULPRIT_HIDDEN, span,
                       posterior_chance(&search->posterior, span.good, span.bad), step, err);
}

/* Tries the leads that lie in this part, until one is confirmed. */
static bool try_leads(PartSearch *search, bool *found, Error *err) {
    const Prober *prober = search->range->prober;
    size_t first = search->part->first;
    for (size_t i = 0; i < prober->lead_count; i++) {
        Span lead = prober->leads[i];
        if (search->range->tried_leads[i] || lead.good < first || lead.bad >= first + search->part->count)
            continue;
        search->range->tried_leads[i] = true;
        lead = (Span){lead.good - first, lead.bad - first};
        BisectStep step;
        if (!ask_within(search, lead.good, lead.bad, 0, &step, err))
            return false;
        if (step.outcome != STEP_MEASURED)
            continue;
        /* A lead starts out as likely as all the other versions together. */
        posterior_weigh(&search->posterior, lead.good, lead.bad,
                        fmax(1 / posterior_chance(&search->posterior, lead.good, lead.bad) - 1, 1));
        weigh_confirmation(search, lead, &step);
        if (is_slower(&step)) {
            *found = true;
            return add_confirmed(search, lead, &step, err);
        }
    }
    return true;
}

/* The fraction of the loss that the nearest probed version showed, or NaN. */
static double fraction_near(const PartSearch *search, size_t at) {
    const double *fractions = search->loss_fractions;
    size_t nearest = 0;
    for (size_t i = 1; i < search->part->count; i++)
        if (!isnan(fractions[i]) &&
            (!nearest || MAX(i, at) - MIN(i, at) <= MAX(nearest, at) - MIN(nearest, at)))
            nearest = i;
    return fractions[nearest];
}

/* A cleared suspect that has part of the loss got it in small steps, and more probes would only lead back to
 * it. A large step can still come later. So `rest` becomes the versions from the suspect on, if they have
 * lost that much, and otherwise stays as it is. */
static bool look_past(PartSearch *search, size_t suspect, SlowPart *rest, Error *err) {
    const SlowPart *part = search->part;
    size_t last = part->count - 1;
    if (!is_partial(fraction_near(search, suspect)) || suspect == search->rest_from || suspect == last)
        return true;
    search->rest_from = suspect;
    SlowPart later = {.first = part->first + suspect,
                      .count = part->count - suspect,
                      .least_change = fmax(part->least_change, LARGE_STEP * change_of(&part->whole))};
    StepQuestion question = {
        .base = later.first,
        .head = part->first + last,
        .threshold_pct = fmin(search->range->prober->threshold_pct, 100 * expm1(later.least_change / 2)),
        .likely_good = later.first,
        .likely_bad = part->first + last,
        .remaining_s = part->whole.measure_s,
        .is_remainder = true};
    if (!ask(search->range, question, &later.whole, err))
        return false;
    if (is_slower(&later.whole) && change_of(&later.whole) >= later.least_change)
        *rest = later;
    return true;
}

/* Probes until one version is likely enough, and then tries to confirm it. Sets `*found` if it did, and that
 * version is then the latest suspect. Otherwise it may set `rest`, which is then to be searched next. */
static bool find_culprit(PartSearch *search, bool *found, SlowPart *rest, Error *err) {
    /* After this many probes, the likeliest version is tried even if it is not likely enough. Each cleared
     * suspect allows four more. */
    size_t most_probes = 6 + 3 * (size_t)log2((double)search->posterior.count);
    while (search->cleared < MOST_CLEARED && !rest->count) {
        size_t good = 0, bad = 0, next = best_probe(search);
        double chance = likeliest(search, &good, &bad);
        if (chance < LIKELY && next && search->probes < most_probes + 4 * search->cleared) {
            if (!probe(search, next, err))
                return false;
            continue;
        }
        BisectStep step;
        if (!ask_within(search, good, bad, 0, &step, err))
            return false;
        size_t broken = step.outcome == STEP_BASE_BROKEN ? good : bad;
        if (step.outcome != STEP_MEASURED && (broken == 0 || broken + 1 == search->posterior.count))
            return FAIL(err, "a version that worked before has failed: %s", step.failure);
        if (step.outcome != STEP_MEASURED)
            continue;
        weigh_confirmation(search, (Span){good, bad}, &step);
        if (is_slower(&step)) {
            *found = true;
            return add_confirmed(search, (Span){good, bad}, &step, err);
        }
        search->cleared++;
        if (!look_past(search, bad, rest, err))
            return false;
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): each call has fewer versions, and less of the loss. */
static bool search_part(RangeSearch *range, const SlowPart *part, bool *found, Error *err) {
    const BisectStep *whole = &part->whole;
    double total = change_of(whole),
           blocks =
               fmin(fmax(ceil(pow(PROBE_STANDARD_ERRORS * whole->spread / total, 2)), FEWEST_PROBE_BLOCKS),
                    MOST_PROBE_BLOCKS);
    /* The spread comes from a comparison that stopped when it looked clear, so it tends to be too small. */
    double noise = hypot(1.2 * whole->spread / sqrt(blocks), 0.05 * total);
    PartSearch search = {.range = range,
                         .part = part,
                         .states = range->states + part->first,
                         .posterior = posterior_new(part->count, total, noise),
                         .blocks = (size_t)blocks,
                         .probe_s = fmax(whole->measure_s / (double)whole->blocks * blocks, 1e-3),
                         .loss_fractions = xcalloc(part->count, sizeof(double))};
    for (size_t i = 0; i < part->count; i++)
        search.loss_fractions[i] = NAN;
    SlowPart rest = {0};
    bool ok = try_leads(&search, found, err) && (*found || find_culprit(&search, found, &rest, err));
    if (ok && rest.count)
        ok = search_part(range, &rest, found, err);
    if (ok && !*found && part->least_change == 0)
        ok = suspect_whole_range(&search, rest.count != 0, err);
    posterior_release(&search.posterior);
    free(search.loss_fractions);
    return ok;
}

/* The parts that are still to be searched, after those that are done. */
typedef struct {
    SlowPart *items;
    size_t count;
} SlowParts;

static bool add_if_slower(RangeSearch *search, size_t first, size_t last, double expected_s, SlowParts *parts,
                          Error *err) {
    if (first == last)
        return true;
    StepQuestion question = {.base = first,
                             .head = last,
                             .threshold_pct = search->prober->threshold_pct,
                             .likely_good = first,
                             .likely_bad = last,
                             .remaining_s = expected_s,
                             .is_remainder = true};
    SlowPart part = {.first = first, .count = last - first + 1};
    if (!ask(search, question, &part.whole, err))
        return false;
    if (is_slower(&part.whole))
        *PUSH(parts->items, parts->count) = part;
    return true;
}

/* If the latest suspect leaves at least half a threshold of the part's loss unexplained, the versions before
 * it and after it are compared too. */
static bool add_unexplained(RangeSearch *search, SlowPart part, SlowParts *parts, Error *err) {
    Suspect culprit = search->latest;
    if (change_of(&part.whole) - change_of(&culprit.step) < log1p(search->prober->threshold_pct / 100) / 2)
        return true;
    return add_if_slower(search, part.first, culprit.good, part.whole.measure_s, parts, err) &&
           add_if_slower(search, culprit.bad, part.first + part.count - 1, part.whole.measure_s, parts, err);
}

bool search_range(const Prober *prober, size_t count, const BisectStep *whole, Error *err) {
    RangeSearch search = {.prober = prober,
                          .states = xcalloc(count, sizeof(VersionState)),
                          .tried_leads = xcalloc(prober->lead_count + 1, sizeof(bool))};
    /* The ends were built from nothing, and later builds are quicker. The ends count as one build, so that
     * the average soon shows that. */
    if (whole->builds) {
        search.builds = 1;
        search.build_s = whole->build_s / (double)whole->builds;
    }
    search.states[0] = VERSION_BUILT;
    search.states[count - 1] = VERSION_BUILT;
    SlowParts parts = {0};
    *PUSH(parts.items, parts.count) = (SlowPart){.count = count, .whole = *whole};
    bool ok = true;
    for (size_t i = 0; ok && i < parts.count; i++) {
        SlowPart part = parts.items[i];
        bool found = false;
        ok = search_part(&search, &part, &found, err);
        if (ok && found)
            ok = add_unexplained(&search, part, &parts, err);
    }
    free(search.tried_leads);
    free(parts.items);
    free(search.states);
    return ok;
}
