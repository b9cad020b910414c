#include "tests/support/races.h"

#include "common/util/text.h"
#include "harness/measure/interleaved_run.h"
#include "results/stats/summary/summary.h"
#include "tests/support/support.h"

#define THRESHOLD_PCT 3.0

static int64_t one_byte(__attribute__((unused)) const ProcessTree *tree) {
    return 1;
}

/* Begins a run in which each target has a measurement of its own, with the limits of the suite `quick`. */
static void prepare_each(const char *case_name, const Script *scripts, size_t count) {
    Case spec = sim_prepare(case_name, scripts, count)->spec;
    spec.min_samples = 4;
    spec.max_samples = 9;
    spec.time_s = 5;
    run_drop_measurements(&sim.run, 0);
    for (size_t i = 0; i < count; i++)
        *PUSH(sim.run.measurements, sim.run.measurement_count) =
            (Measurement){spec, {{.target_index = i}}, .result_count = 1};
}

bool sim_race(const char *case_name, const Script *scripts, size_t count, TuneConfig config, Tuning *tuning,
              Error *error) {
    prepare_each(case_name, scripts, count);
    *tuning =
        (Tuning){.metrics = xcalloc(1, sizeof(Metric)), .case_count = 1, .threshold_pct = THRESHOLD_PCT};
    tuning->metrics[0] = METRIC_E2E_MS;
    if (!config.peak_bytes)
        config.peak_bytes = one_byte;
    return tune_race(sim.sides, &config, tuning, error);
}

/* Fills in each combination's time as a multiple of the first's, and returns their number. */
static size_t read_factors(const char *sweep, double factors[SIM_MOST_TARGETS]) {
    Strings settings = {0};
    strings_split(&settings, sweep, ",");
    size_t count = 1;
    factors[0] = 1;
    for (size_t i = 0; i < settings.count; i++) {
        Strings values = {0};
        strings_split(&values, settings.items[i], "/");
        REQUIRE(count * values.count <= SIM_MOST_TARGETS, "%s has too many combinations", sweep);
        for (size_t at = count * values.count; at--;) {
            double extra_pct = 0;
            REQUIRE(text_to_real(values.items[at / count], &extra_pct), "%s is not a sweep of numbers",
                    sweep);
            factors[at] = factors[at % count] * (1 + extra_pct / 100);
        }
        count *= values.count;
        strings_release(&values);
    }
    strings_release(&settings);
    return count;
}

static bool is_near(double factor) {
    return factor <= 1 + THRESHOLD_PCT / 100;
}

static void tally_race(const Tuning *tuning, const double *factors, RaceTally *tally) {
    bool covered = true;
    for (const RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++) {
        double true_pct = 100 * (factors[each->target_index] - 1);
        covered &= each->slowdown.low <= true_pct && true_pct <= each->slowdown.high;
        tally->dropped +=
            each->target_index == 0 && each->standing != STANDING_BEST && each->standing != STANDING_TIE;
        tally->ties += each->standing == STANDING_TIE;
    }
    tally->covered += covered;
    tally->exact += factors[tuning->ranking->target_index] == 1;
    tally->near += is_near(factors[tuning->ranking->target_index]);
    tally->settled += tuning->settled;
    tally->seconds += tuning->elapsed_s;
    tally->full_s += tuning->full_s;
}

/* Measures the combinations as `tokpace run` does, in turns or one after another. */
static void tally_run(const Script *scripts, const double *factors, size_t count, bool alone,
                      RaceTally *tally) {
    prepare_each(replay_case_name(), scripts, count);
    Measurement *measurements = sim.run.measurements;
    size_t together = alone ? 1 : count, lowest = 0;
    for (size_t i = 0; i < count; i += together) {
        assert_ok(measure_interleaved(&sim.sides[i], &measurements[i], together, 0, &err));
        running_target_stop(&sim.sides[i]);
    }
    for (size_t i = 0; i < count; i++) {
        summary_figures(&measurements[i]);
        if (measurements[i].results->figures[METRIC_E2E_MS].value <
            measurements[lowest].results->figures[METRIC_E2E_MS].value)
            lowest = i;
    }
    tally->run_near += is_near(factors[lowest]);
    tally->run_s += ns_to_s(sim.now_ns);
}

RaceTally replay_races(const Scenario *scenario, const char *sweep) {
    double factors[SIM_MOST_TARGETS] = {0};
    size_t count = read_factors(sweep, factors);
    bool alone = scenario->pairing == PAIRING_RESTARTING;
    RaceTally tally = {0};
    replay_begin(scenario);
    for (int64_t replayed = 0; replayed < scenario->replays; replayed++) {
        Script scripts[SIM_MOST_TARGETS], usual = replay_by_the_clock(scenario);
        for (size_t i = 0; i < count; i++) {
            scripts[i] = usual;
            scripts[i].prompt_ms *= factors[i];
            scripts[i].token_ms *= factors[i];
        }
        Tuning tuning;
        TuneConfig config = {scenario->budget_s, .available_bytes = alone ? 1 : 0};
        assert_ok(sim_race(replay_case_name(), scripts, count, config, &tuning, &err));
        tally_race(&tuning, factors, &tally);
        tuning_release(&tuning);
        tally_run(scripts, factors, count, alone, &tally);
    }
    replay_end();
    double *means[] = {&tally.ties, &tally.seconds, &tally.full_s, &tally.run_s};
    for (size_t i = 0; i < COUNT_OF(means); i++)
        *means[i] /= (double)scenario->replays;
    return tally;
}
