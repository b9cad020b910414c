#include "tests/support/history.h"

#include "harness/versions/search.h"
#include "tests/support/support.h"

enum { VERSIONS = 86 };
#define BUILD_S 20.0

typedef struct {
    const Scenario *scenario;
    double levels[VERSIONS]; /* logarithms of cost */
    bool guilty[VERSIONS], broken[VERSIONS], built[VERSIONS], will_lie;
    MetricSet gate;
    size_t builds;
    double seconds;
} World;

static bool ask(void *context, const Question *question, BisectStep *step,
                __attribute__((unused)) Error *error) {
    World *world = context;
    *step = (BisectStep){.outcome = world->broken[question->base]   ? STEP_BASE_BROKEN
                                    : world->broken[question->head] ? STEP_HEAD_BROKEN
                                                                    : STEP_MEASURED,
                         .builds = (size_t)!world->built[question->base] + !world->built[question->head]};
    step->build_s = BUILD_S * (double)step->builds;
    world->built[question->base] = world->built[question->head] = true;
    if (step->outcome == STEP_MEASURED) {
        double change = world->levels[question->head] - world->levels[question->base];
        if (world->will_lie && question->blocks) {
            change = world->levels[VERSIONS - 1] - change;
            world->will_lie = false;
        }
        Scenario scenario = *world->scenario;
        scenario.extra_pct = 100 * expm1(change);
        scenario.threshold_pct = question->threshold_pct;
        replay_comparison(&scenario, world->gate, question->blocks);
        step_from_run(step, &sim.run);
    }
    world->builds += step->builds;
    world->seconds += step->build_s + step->measure_s;
    return true;
}

static void make_world(World *world, const History *history) {
    for (int64_t placed = 0; placed < history->culprits;) {
        size_t at = 1 + rng_below(&sim.rng, VERSIONS - 1);
        placed += !world->guilty[at];
        world->guilty[at] = true;
    }
    double size = log1p(world->scenario->extra_pct / 100);
    for (size_t i = 1; i < VERSIONS; i++) {
        world->levels[i] =
            world->levels[i - 1] + (history->drifts ? size / (VERSIONS - 1) : world->guilty[i] * size);
        world->broken[i] = i + 1 < VERSIONS && rng_unit(&sim.rng) < history->broken_share;
    }
}

static void score(const World *world, const History *history, const Suspects *suspects, Outcomes *outcomes) {
    int64_t held = 0;
    bool exact = true, sound = true;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        int64_t within = 0;
        for (size_t at = suspect->good + 1; at <= suspect->bad; at++)
            within += world->guilty[at];
        held += within;
        exact &= suspect->kind == CULPRIT_COMMIT;
        sound &= within && (suspect->kind == CULPRIT_COMMIT || suspect->kind == CULPRIT_HIDDEN);
    }
    outcomes->covered += sound && held == history->culprits;
    outcomes->exact += sound && held == history->culprits && exact;
    outcomes->blamed += suspects->count > 0;
    outcomes->drifts += suspects->count == 1 && suspects->items->kind == CULPRIT_DRIFT;
}

Outcomes replay_bisections(const Scenario *scenario, const History *history) {
    Outcomes outcomes = {0};
    replay_begin(scenario);
    for (int64_t i = 0; i < scenario->replays; i++) {
        World world = {scenario, .will_lie = history->lies_once};
        make_world(&world, history);
        BisectStep whole;
        ask(&world, &(Question){.head = VERSIONS - 1}, &whole, &err);
        world.gate = METRIC_BIT(whole.metric);
        Suspects suspects = {0};
        if (whole.verdict == VERDICT_SLOWER)
            assert_ok(search_range(&(Prober){ask, &world, DEFAULT_THRESHOLD_PCT}, VERSIONS, &whole, &suspects,
                                   &err));
        score(&world, history, &suspects, &outcomes);
        outcomes.mean_builds += (double)world.builds / (double)scenario->replays;
        outcomes.mean_s += world.seconds / (double)scenario->replays;
        free(suspects.items);
    }
    replay_end();
    return outcomes;
}
