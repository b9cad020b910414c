#include "tests/support/replay.h"

#include <stdio.h>

#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "tests/support/support.h"

/* The five named rows of the gate suite, and four more guards at a fifth each. */
#define OTHER_ROWS_OF_GATE 5.8

typedef struct {
    long start;
    double ms[2][2]; /* by side: the prompt, and the generation */
    double ends_s;   /* if the track's requests ran back to back */
    size_t beside;   /* for a whole pair, the sliced one that followed it */
} Recorded;

typedef struct {
    Recorded *pairs;
    size_t count, at;
    size_t used; /* since the latest restart */
} Track;

static struct {
    Track whole, sliced, checks;
    double usual_ms[2], offset_s;
    Recorded current;
    size_t request, starts, swap;
    bool may_swap;
    char *case_name;
} tape;

static void load(const char *name, Track *sliced, Track *whole) {
    char *path = path_join(TOKPACE_SOURCE "/tests/bench/noise", name), line[256];
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(line, sizeof line, file), "cannot read %s", path);
    while (fgets(line, sizeof line, file)) {
        char *at = line;
        Recorded pair = {strtol(line, &at, 10), .beside = sliced->count};
        Track *track = text_after(at, ",sliced") ? sliced : whole;
        at = strchr(at + 1, ',');
        pair.ends_s = track->count ? track->pairs[track->count - 1].ends_s : 0;
        for (size_t i = 0; i < 4; i++) {
            pair.ms[i / 2][i % 2] = strtod(at + 1, &at) / 1e6;
            pair.ends_s += pair.ms[i / 2][i % 2] / 1e3;
        }
        *PUSH(track->pairs, track->count) = pair;
    }
    fclose(file);
    free(path);
    REQUIRE(whole->count, "%s has no whole pairs", name);
}

static Recorded *step(Track *track) {
    Recorded *pair = &track->pairs[track->at];
    track->used++;
    track->at = (track->at + 1) % track->count;
    return pair;
}

/* Unless the recorded start has room for another block like the last. */
static void skip_to_next_start(Track *track) {
    size_t used = track->used, room_end = MIN(track->at + used, track->count) - 1;
    track->used = 0;
    if (used && track->pairs[room_end].start == track->pairs[track->at].start)
        return;
    while (track->at && track->pairs[track->at].start == track->pairs[track->at - 1].start)
        track->at = (track->at + 1) % track->count;
}

static const double *by_the_clock(void) {
    const Recorded *pairs = tape.whole.pairs;
    double at_s = fmod(ns_to_s(sim.now_ns) + tape.offset_s, pairs[tape.whole.count - 1].ends_s);
    size_t low = 0, high = tape.whole.count - 1;
    while (low < high)
        if (pairs[(low + high) / 2].ends_s < at_s)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return pairs[low].ms[pairs[low].ends_s - at_s < (pairs[low].ms[1][0] + pairs[low].ms[1][1]) / 1e3];
}

/* A check's whole pair is as far from the sliced pair after it as the last recorded one before a sliced pair
 * was. */
static Recorded whole_pair_of_check(void) {
    Recorded pair = *step(&tape.checks);
    while (tape.checks.at && tape.checks.pairs[tape.checks.at].beside == pair.beside)
        pair = *step(&tape.checks);
    const Recorded *then = &tape.sliced.pairs[pair.beside % tape.sliced.count],
                   *now = &tape.sliced.pairs[tape.sliced.at];
    for (size_t i = 0; i < 4; i++)
        pair.ms[i / 2][i % 2] *= now->ms[i / 2][i % 2] / then->ms[i / 2][i % 2];
    return pair;
}

static Slowness recorded_noise(size_t side, const Request *request) {
    const Measurement *measurement = sim.run.measurements;
    if (!sim.sides[side].served)
        return (Slowness){(double)request->prompt_tokens / (double)measurement->spec.prompt_tokens, 1};
    if (tape.starts != sim.sides[side].starts) {
        tape.starts = sim.sides[side].starts;
        tape.swap = tape.may_swap ? rng_below(&sim.rng, 2) : 0;
        skip_to_next_start(measurement->method.pairing == PAIRING_SLICED ? &tape.sliced : &tape.whole);
    }
    if (tape.request != request->number)
        tape.current = sim.sides[side].last_request_sliced             ? *step(&tape.sliced)
                       : measurement->method.pairing == PAIRING_SLICED ? whole_pair_of_check()
                                                                       : *step(&tape.whole);
    tape.request = request->number;
    const double *ms = measurement->method.pairing == PAIRING_RESTARTING ? by_the_clock()
                                                                         : tape.current.ms[side ^ tape.swap];
    return (Slowness){ms[0] / tape.usual_ms[0], ms[1] / tape.usual_ms[1]};
}

static bool is_sized(Metric metric, double planted_ms) {
    const MetricComparison *row = planted_ms > 0 ? sim_row(metric) : NULL;
    return row && row->verdict == VERDICT_SLOWER &&
           fabs(row->base_cost * row->slowdown.pct / 100 / planted_ms - 1) <= 0.2;
}

Measurement *replay_comparison(const Scenario *scenario, MetricSet gate, size_t fixed_blocks) {
    const char *name = tape.case_name;
    Case spec;
    assert_ok(case_set_name(&spec, name, &err));
    Script base = {scenario->load_s > 0 ? 1000 * scenario->load_s : 130, tape.usual_ms[0],
                   tape.usual_ms[1] / (double)(spec.tokens - 1), .start_noise = scenario->start_pct / 100,
                   .spinner = scenario->spinner},
           head = base;
    head.prompt_ms *= 1 + scenario->extra_pct / 100;
    head.token_ms *= 1 + scenario->extra_pct / 100;
    head.first_wait_ms = scenario->first_wait_ms;
    head.token_wait_ms = scenario->token_wait_ms;
    head.stall_share = scenario->stall_pct / 100;
    head.pause_share = scenario->pause_pct / 100;
    head.stall_ms = scenario->stall_ms;
    head.ages_after = scenario->ageing_pct > 0 ? 100 : 0;
    head.ageing = scenario->ageing_pct / 100;
    char *labelled = xprintf("%s%s", name, scenario->endurance ? ":endurance" : "");
    Measurement *measurement = sim_prepare(labelled, (Script[]){base, head}, 2);
    free(labelled);
    if (scenario->endurance)
        sim_guard();
    sim.rows_elsewhere = scenario->endurance ? OTHER_ROWS_OF_GATE : 0;
    if (scenario->threshold_pct > 0)
        measurement->spec.thresholds.pct =
            (MetricLimits){METRIC_BIT(METRIC_COUNT), {[METRIC_COUNT] = scenario->threshold_pct}};
    measurement->spec.gate = gate ? gate : measurement->spec.gate;
    double place = rng_unit(&sim.rng);
    tape.whole.at = (size_t)(place * (double)tape.whole.count);
    tape.checks.at = (size_t)(place * (double)tape.checks.count);
    tape.sliced.at = (size_t)(place * (double)tape.sliced.count);
    tape.offset_s = place * tape.whole.pairs[tape.whole.count - 1].ends_s;
    tape.starts = tape.whole.used = tape.sliced.used = 0;
    tape.request = SIZE_MAX;
    Budget budget = {scenario->budget_s > 0 ? scenario->budget_s : 120, scenario->budget_s == 0};
    assert_ok(sim_compare((ComparisonPolicy){scenario->pairing, budget, .fixed_blocks = fixed_blocks}, &err));
    return measurement;
}

static void replay_once(const Scenario *scenario, Tally *tally) {
    const Measurement *measurement = replay_comparison(scenario, 0, 0);
    tally->verdicts[run_verdict(&sim.run)]++;
    bool could_be_large = false;
    for (size_t i = 0; i < measurement->row_count; i++)
        could_be_large |= row_could_be_large(&measurement->rows[i]);
    tally->held_up += could_be_large && run_verdict(&sim.run) == VERDICT_UNSURE;
    tally->sliced += measurement->method.pairing == PAIRING_SLICED;
    tally->sized += is_sized(METRIC_TTFT_MS, scenario->first_wait_ms) ||
                    is_sized(METRIC_GEN_TPS, scenario->token_wait_ms);
    tally->most_starts = MAX(tally->most_starts, sim.sides[BASE].starts + sim.sides[HEAD].starts);
}

void replay_begin(const Scenario *scenario) {
    memset(&tape, 0, sizeof tape);
    Track unused = {0};
    load(scenario->recording, &tape.sliced, &tape.checks);
    load(scenario->fallback ? scenario->fallback : scenario->recording, &unused, &tape.whole);
    free(unused.pairs);
    memcpy(tape.usual_ms, tape.whole.pairs[tape.whole.count / 2].ms[0], sizeof tape.usual_ms);
    REQUIRE(tape.sliced.count || scenario->endurance || scenario->pairing > PAIRING_SLICED,
            "%s has no sliced pairs", scenario->recording);
    tape.may_swap = !scenario->as_recorded;
    const char *after_dot = scenario->recording + strcspn(scenario->recording, ".") + 1;
    tape.case_name = xstrndup(after_dot, strcspn(after_dot, "."));
    sim.rng = (Rng){(uint64_t)scenario->seed};
    sim.noise = recorded_noise;
}

void replay_end(void) {
    sim.noise = NULL;
    sim.rows_elsewhere = 0;
    free(tape.case_name);
    free(tape.whole.pairs);
    free(tape.sliced.pairs);
    free(tape.checks.pairs);
}

Tally replay(const Scenario *scenario) {
    replay_begin(scenario);
    size_t count = (size_t)scenario->replays;
    double *seconds = xcalloc(count, sizeof *seconds);
    Tally tally = {0};
    for (size_t i = 0; i < count; i++) {
        replay_once(scenario, &tally);
        seconds[i] = ns_to_s(sim.now_ns);
    }
    tally.median_s = quantile_of(seconds, count, 0.5);
    tally.longest_s = seconds[count - 1];
    free(seconds);
    replay_end();
    return tally;
}
