/* The race of `tokpace tune`, on a fake clock. */
#include "results/stats/compare/race.h"
#include "tests/support/races.h"
#include "tests/support/support.h"

static const Script PLAIN = {.load_ms = 100, .prompt_ms = 100, .token_ms = 10};
static Tuning tuning;

static Script times(double factor, Script script) {
    script.prompt_ms *= factor;
    script.token_ms *= factor;
    return script;
}

static void race(const Script *scripts, size_t count, TuneConfig config) {
    tuning_release(&tuning);
    assert_ok(sim_race("pp64+tg11", scripts, count, config, &tuning, &err));
    for (size_t i = 0; i < count; i++)
        assert_false(running_target_is_alive(&sim.sides[i]));
}

static const RankedTarget *ranked(size_t target) {
    for (size_t i = 0; i < tuning.ranked_count; i++)
        if (tuning.ranking[i].target_index == target)
            return &tuning.ranking[i];
    fail_at(__FILE__, __LINE__, "target %zu is not ranked", target);
}

TEST(known_differences_come_out_exactly_and_equals_tie) {
    race((Script[]){times(2, PLAIN), PLAIN, times(1.5, PLAIN), PLAIN}, 4, (TuneConfig){0});
    const size_t order[] = {1, 3, 2, 0};
    const Standing standings[] = {STANDING_BEST, STANDING_TIE, STANDING_SLOWER, STANDING_SLOWER};
    const double slowdowns[] = {0, 0, 50, 100};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_int_equal(tuning.ranking[i].target_index, order[i]);
        assert_int_equal(tuning.ranking[i].standing, standings[i]);
        assert_near(tuning.ranking[i].slowdown.pct, slowdowns[i], 1e-6);
    }
    assert_true(tuning.settled && tuning.ranking->slowdown.high <= 3);
    assert_true(sim.sides[0].starts <= 3 && sim.sides[1].starts > 3);
}

TEST(the_time_without_dropping_is_that_of_the_same_rounds_for_all) {
    race((Script[]){PLAIN, PLAIN, times(3, PLAIN)}, 3, (TuneConfig){0});
    double turns = 0;
    for (size_t i = 0; i < sim.run.measurements->results->sample_count; i++)
        turns += !sim.run.measurements->results->samples[i].warmup;
    /* A start is 100 ms and a warm-up of four tokens, and a turn has eleven. */
    double full_s = (double)tuning.rounds * (3 * 0.1 + 5 * 0.13) + turns * 5 * 0.2;
    assert_near(tuning.full_s, full_s, 0.01 * full_s);
    assert_true(tuning.elapsed_s < 0.7 * full_s);
}

static int64_t gigabyte(__attribute__((unused)) const ProcessTree *tree) {
    return 1000000000;
}

TEST(only_as_many_are_loaded_as_fit_in_half_of_the_memory) {
    const Script scripts[] = {times(2, PLAIN), times(3, PLAIN), times(4, PLAIN), times(5, PLAIN), PLAIN};
    const size_t gigabytes[] = {1, 7, 100}, loaded[] = {1, 3, 5};
    for (size_t i = 0; i < COUNT_OF(loaded); i++) {
        race(scripts, 5, (TuneConfig){.available_bytes = gigabytes[i] * 1000000000, .peak_bytes = gigabyte});
        assert_int_equal(sim.most_loaded, loaded[i]);
        assert_int_equal(tuning.ranking->target_index, 4);
    }
}

TEST(a_target_that_works_only_alone_can_still_win) {
    Script on_gpu = PLAIN, greedy = PLAIN, fragile = PLAIN, remote = PLAIN;
    on_gpu.layers = 30;
    on_gpu.layers_beside = 3;
    greedy.fault = FAILS_BESIDE_ANOTHER;
    fragile.fault = FAILS_WHEN_THAWED;
    remote.cannot_freeze = true;
    const Script loners[] = {on_gpu, greedy, fragile, remote};
    for (size_t i = 0; i < COUNT_OF(loners); i++) {
        race((Script[]){times(2, loners[i]), loners[i], times(3, loners[i])}, 3, (TuneConfig){0});
        assert_int_equal(tuning.ranking->target_index, 1);
        assert_near(ranked(0)->slowdown.pct, 100, 1e-6);
        assert_near(ranked(2)->slowdown.pct, 200, 1e-6);
        assert_non_null(tuning.why_alone);
    }
}

TEST(the_fastest_is_skipped_if_it_breaks_the_output) {
    Script repeats = times(0.5, PLAIN), stops = repeats, cuts = repeats, sometimes = repeats;
    repeats.text = sometimes.text = "!";
    sometimes.text_share = 0.8;
    stops.stops_after = 2;
    cuts.reads_at_most = 16;
    const Script faulty[] = {repeats, stops, cuts, sometimes};
    const char *const reasons[] = {"repeat one token", "stop early", "cut short", "repeat one token"};
    for (size_t i = 0; i < COUNT_OF(faulty); i++) {
        sim.rng = (Rng){1};
        race((Script[]){faulty[i], times(2, PLAIN), PLAIN}, 3, (TuneConfig){0});
        assert_int_equal(tuning.ranking->target_index, 2);
        assert_int_equal(ranked(0)->standing, STANDING_BROKEN);
        assert_contains(ranked(0)->reason, reasons[i]);
    }
}

TEST(faults_that_all_have_by_chance_skip_nobody) {
    Script scripts[8];
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        scripts[i] = times(1 + (double)i, PLAIN);
        scripts[i].text = "!";
        scripts[i].text_share = 0.5;
    }
    sim.rng = (Rng){2};
    for (int repeat = 0; repeat < 5; repeat++) {
        race(scripts, COUNT_OF(scripts), (TuneConfig){0});
        assert_null(tuning.ranking[COUNT_OF(scripts) - 1].reason);
    }
}

TEST(a_reply_that_ends_a_little_sooner_is_not_faster) {
    Script sooner = times(1.1, PLAIN);
    sooner.stops_after = 7;
    race((Script[]){sooner, PLAIN}, 2, (TuneConfig){0});
    assert_near(ranked(0)->slowdown.pct, 10, 1e-6);
}

TEST(a_hang_is_skipped_and_nothing_working_is_an_error) {
    const Script hangs = {.hangs = true};
    race((Script[]){hangs, PLAIN}, 2, (TuneConfig){0});
    assert_int_equal(ranked(0)->standing, STANDING_FAILED);
    assert_contains(ranked(0)->reason, "timed out");
    assert_int_equal(ranked(1)->standing, STANDING_BEST);
    tuning_release(&tuning);
    assert_refused(sim_race("pp8", (Script[]){hangs, hangs}, 2, (TuneConfig){0}, &tuning, &err),
                   "none of the 2 combinations works");
    assert_null(tuning_best(&tuning));
}

TEST(a_budget_is_kept_and_one_round_proves_nothing) {
    Script noisy = PLAIN;
    noisy.request_noise = 0.3;
    sim.rng = (Rng){3};
    race((Script[]){noisy, noisy, noisy}, 3, (TuneConfig){.budget_s = 20});
    assert_true(tuning.elapsed_s > 16 && tuning.elapsed_s < 21 && !tuning.settled);
    race((Script[]){PLAIN, times(9, PLAIN)}, 2, (TuneConfig){.budget_s = 0.01});
    assert_true(tuning.rounds == 1 && !tuning.settled && isinf(tuning.ranking->slowdown.high));
    assert_int_equal(ranked(1)->standing, STANDING_TIE);
}

static void add_round(Race *table, const double *costs) {
    for (size_t i = 0; i < table->count; i++)
        if (table->entrants[i].state == ENTRANT_CONTENDS)
            table->entrants[i].log_costs[table->entrants[i].rounds++] = log(costs[i]);
    table->rounds++;
}

TEST(those_that_a_skipped_leader_has_beaten_come_back) {
    Entrant entrants[4] = {0};
    Race table = {.entrants = entrants, .count = 4};
    const double costs[] = {1, 1, 4, 4};
    for (size_t round = 1; round <= 5; round++) {
        add_round(&table, costs);
        if (race_is_at_analysis(&table))
            race_drop_losers(&table);
    }
    assert_int_equal(race_contenders(&table), 2);
    race_exclude(&table, 1);
    assert_true(race_contenders(&table) == 1 && table.rounds == 5);
    race_exclude(&table, 0);
    assert_true(race_contenders(&table) == 2 && table.rounds == 2);
}

TEST(one_stall_does_not_drop_the_best) {
    static Entrant entrants[200];
    Race table = {.entrants = entrants, .count = COUNT_OF(entrants)};
    double costs[COUNT_OF(entrants)];
    for (size_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(costs); i++)
            costs[i] = 1.1;
        costs[0] = round ? 20 : 1;
        add_round(&table, costs);
    }
    race_drop_losers(&table);
    assert_int_equal(entrants[0].state, ENTRANT_CONTENDS);
}

/* With all entrants equal, noise alone decides, which is the hardest case for the best. */
TEST(noise_seldom_drops_the_best) {
    enum { RACES = 300, ENTRANTS = 6 };
    Rng rng = {4};
    size_t dropped = 0;
    for (int i = 0; i < RACES; i++) {
        Entrant entrants[ENTRANTS] = {0};
        Race table = {.entrants = entrants, .count = ENTRANTS};
        while (table.rounds < 19) {
            double costs[ENTRANTS], drift = random_normal(&rng);
            for (size_t j = 0; j < ENTRANTS; j++)
                costs[j] = exp(drift + 0.2 * random_normal(&rng));
            add_round(&table, costs);
            if (race_is_at_analysis(&table))
                race_drop_losers(&table);
        }
        dropped += entrants[0].state == ENTRANT_DROPPED;
    }
    assert_in_range(dropped, 0, RACES / 40);
}

TEST(on_recorded_noise_24_combinations_take_under_a_third_of_the_time) {
    Scenario scenario = {"zen3-alternating.pp64+tg16.csv", PAIRING_ALTERNATING, .start_pct = 2, .replays = 6};
    RaceTally tally = replay_races(&scenario, "0/40/90,0/25,0/12,0/5");
    assert_true(tally.seconds < tally.full_s / 3);
    assert_true(tally.dropped == 0 && tally.near >= 5);
    tuning_release(&tuning);
}

RUN_TESTS(T(known_differences_come_out_exactly_and_equals_tie),
          T(the_time_without_dropping_is_that_of_the_same_rounds_for_all),
          T(only_as_many_are_loaded_as_fit_in_half_of_the_memory),
          T(a_target_that_works_only_alone_can_still_win), T(the_fastest_is_skipped_if_it_breaks_the_output),
          T(faults_that_all_have_by_chance_skip_nobody), T(a_reply_that_ends_a_little_sooner_is_not_faster),
          T(a_hang_is_skipped_and_nothing_working_is_an_error),
          T(a_budget_is_kept_and_one_round_proves_nothing),
          T(those_that_a_skipped_leader_has_beaten_come_back), T(one_stall_does_not_drop_the_best),
          T(noise_seldom_drops_the_best), T(on_recorded_noise_24_combinations_take_under_a_third_of_the_time))
