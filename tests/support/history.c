#include "tests/support/history.h"

#include "common/util/alloc.h"
#include "harness/bisect/search.h"
#include "tests/support/support.h"

enum { VERSIONS = 86 };
#define BUILD_S 20.0

/* One made-up history, and what its bisection has cost so far. */
typedef struct {
    const Scenario *scenario;
    double levels[VERSIONS]; /* logarithms of cost */
    bool guilty[VERSIONS], broken[VERSIONS], built[VERSIONS], will_lie;
    MetricSet gate;
    size_t builds;
    double seconds;
    Suspect *suspects;
    size_t suspect_count;
} MadeHistory;

static bool ask(void *context, const StepQuestion *question, BisectStep *step,
                __attribute__((unused)) Error *error) {
    MadeHistory *made = context;
    *step = (BisectStep){.outcome = STEP_MEASURED};
    if (made->broken[question->base])
        step->outcome = STEP_BASE_BROKEN;
    else if (made->broken[question->head])
        step->outcome = STEP_HEAD_BROKEN;
    const size_t sides[] = {question->base, question->head};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (!made->built[sides[i]])
            step->builds++;
        made->built[sides[i]] = true;
    }
    step->build_s = BUILD_S * (double)step->builds;
    if (step->outcome == STEP_MEASURED) {
        double change = made->levels[question->head] - made->levels[question->base];
        if (made->will_lie && question->blocks) {
            change = made->levels[VERSIONS - 1] - change;
            made->will_lie = false;
        }
        Scenario scenario = *made->scenario;
        scenario.extra_pct = 100 * expm1(change);
        scenario.threshold_pct = question->threshold_pct;
        replay_comparison(&scenario, made->gate, question->blocks);
        step_from_run(step, &sim.run);
    }
    made->builds += step->builds;
    made->seconds += step->build_s + step->measure_s;
    return true;
}

static bool keep_suspect(void *context, const Suspect *suspect, __attribute__((unused)) Error *error) {
    MadeHistory *made = context;
    *PUSH(made->suspects, made->suspect_count) = *suspect;
    return true;
}

static void make_history(MadeHistory *made, const History *history) {
    for (int64_t placed = 0; placed < history->culprits;) {
        size_t at = 1 + rng_below(&sim.rng, VERSIONS - 1);
        placed += !made->guilty[at];
        made->guilty[at] = true;
    }
    double size = log1p(made->scenario->extra_pct / 100);
    for (size_t i = 1; i < VERSIONS; i++) {
        made->levels[i] =
            made->levels[i - 1] + (history->drifts ? size / (VERSIONS - 1) : 0) + made->guilty[i] * size;
        made->broken[i] = i + 1 < VERSIONS && rng_unit(&sim.rng) < history->broken_share;
    }
}

static void score(const MadeHistory *made, const History *history, Outcomes *outcomes) {
    int64_t held = 0, named = 0;
    bool exact = true, sound = true;
    for (size_t i = 0; i < made->suspect_count; i++) {
        const Suspect *suspect = &made->suspects[i];
        int64_t within = 0;
        for (size_t at = suspect->good + 1; at <= suspect->bad; at++)
            within += made->guilty[at];
        held += within;
        named += suspect->kind == CULPRIT_COMMIT && within;
        exact &= suspect->kind == CULPRIT_COMMIT;
        sound &= within && (suspect->kind == CULPRIT_COMMIT || suspect->kind == CULPRIT_HIDDEN);
    }
    outcomes->covered += sound && held == history->culprits;
    outcomes->exact += sound && held == history->culprits && exact;
    outcomes->named += named == history->culprits;
    outcomes->blamed += made->suspect_count > 0;
    outcomes->drifts += made->suspect_count == 1 && made->suspects->kind == CULPRIT_DRIFT;
}

static Span lead_for(const MadeHistory *made, Lead lead) {
    size_t at = VERSIONS / 2;
    while (lead != LEAD_NONE && made->guilty[at] != (lead == LEAD_GUILTY))
        at = at % (VERSIONS - 1) + 1;
    return (Span){at - 1, at};
}

Outcomes replay_bisections(const Scenario *scenario, const History *history) {
    Outcomes outcomes = {0};
    replay_begin(scenario);
    for (int64_t i = 0; i < scenario->replays; i++) {
        MadeHistory made = {scenario, .will_lie = history->lies_once};
        make_history(&made, history);
        BisectStep whole;
        ask(&made, &(StepQuestion){.head = VERSIONS - 1}, &whole, &err);
        made.gate = METRIC_BIT(whole.metric);
        Span lead = lead_for(&made, history->lead);
        Prober prober = {ask, keep_suspect, &made, DEFAULT_THRESHOLD_PCT, &lead, history->lead != LEAD_NONE};
        if (whole.verdict == VERDICT_SLOWER)
            assert_ok(search_range(&prober, VERSIONS, &whole, &err));
        score(&made, history, &outcomes);
        outcomes.mean_builds += (double)made.builds / (double)scenario->replays;
        outcomes.mean_s += made.seconds / (double)scenario->replays;
        free(made.suspects);
    }
    replay_end();
    return outcomes;
}
