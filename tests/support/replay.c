#include "tests/support/replay.h"

#include <stdio.h>

#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

/* The five named rows of the gate suite, and four more guards at a fifth each. */
#define OTHER_ROWS_OF_GATE 5.8

typedef struct {
    long start;
    double ms[2][2];    /* by side: the prompt, and the generation */
    double ends_s;      /* when it would end if all the pairs before it ran back to back */
    size_t next_sliced; /* for a whole pair, the index of the sliced pair that followed it */
} RecordedPair;

typedef struct {
    RecordedPair *pairs;
    size_t count, at;
    size_t used; /* pairs that were replayed since the latest restart */
} RecordedPairs;

static struct {
    RecordedPairs whole, sliced, checks;
    double usual_ms[2], offset_s;
    RecordedPair current;
    size_t request, starts, swap;
    bool may_swap;
    char *case_name;
} playback;

static void load(const char *name, RecordedPairs *sliced, RecordedPairs *whole) {
    char *path = path_join(TOKPACE_SOURCE "/tests/bench/noise", name), line[256];
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(line, sizeof line, file), "cannot read %s", path);
    while (fgets(line, sizeof line, file)) {
        char *at = line;
        RecordedPair pair = {strtol(line, &at, 10), .next_sliced = sliced->count};
        RecordedPairs *recorded = text_after(at, ",sliced") ? sliced : whole;
        at = strchr(at + 1, ',');
        pair.ends_s = recorded->count ? recorded->pairs[recorded->count - 1].ends_s : 0;
        for (size_t i = 0; i < 4; i++) {
            pair.ms[i / 2][i % 2] = strtod(at + 1, &at) / 1e6;
            pair.ends_s += pair.ms[i / 2][i % 2] / 1e3;
        }
        *PUSH(recorded->pairs, recorded->count) = pair;
    }
    fclose(file);
    free(path);
    REQUIRE(whole->count, "%s has no whole pairs", name);
}

static RecordedPair *next_pair(RecordedPairs *recorded) {
    RecordedPair *pair = &recorded->pairs[recorded->at];
    recorded->used++;
    recorded->at = (recorded->at + 1) % recorded->count;
    return pair;
}

/* Moves on to the next recorded start, unless the current one has enough pairs left for another block like
 * the last. */
static void skip_to_next_start(RecordedPairs *recorded) {
    size_t used = recorded->used, room_end = MIN(recorded->at + used, recorded->count) - 1;
    recorded->used = 0;
    if (used && recorded->pairs[room_end].start == recorded->pairs[recorded->at].start)
        return;
    while (recorded->at && recorded->pairs[recorded->at].start == recorded->pairs[recorded->at - 1].start)
        recorded->at = (recorded->at + 1) % recorded->count;
}

/* The recorded times of the request that was running at the simulation's current time. */
static const double *by_the_clock(void) {
    const RecordedPair *pairs = playback.whole.pairs;
    double at_s = fmod(ns_to_s(sim.now_ns) + playback.offset_s, pairs[playback.whole.count - 1].ends_s);
    size_t low = 0, high = playback.whole.count - 1;
    while (low < high)
        if (pairs[(low + high) / 2].ends_s < at_s)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    double head_s = (pairs[low].ms[HEAD][0] + pairs[low].ms[HEAD][1]) / 1e3;
    return pairs[low].ms[pairs[low].ends_s - at_s < head_s ? HEAD : BASE];
}

/* A check of slicing compares a whole pair with the sliced pair that follows it. So this takes a recorded
 * check's whole pair, and scales it to differ from the next sliced pair of the replay as it differed from its
 * own. */
static RecordedPair whole_pair_of_check(void) {
    RecordedPair pair = *next_pair(&playback.checks);
    while (playback.checks.at && playback.checks.pairs[playback.checks.at].next_sliced == pair.next_sliced)
        pair = *next_pair(&playback.checks);
    const RecordedPair *then = &playback.sliced.pairs[pair.next_sliced % playback.sliced.count],
                       *now = &playback.sliced.pairs[playback.sliced.at];
    for (size_t i = 0; i < 4; i++)
        pair.ms[i / 2][i % 2] *= now->ms[i / 2][i % 2] / then->ms[i / 2][i % 2];
    return pair;
}

static Slowness recorded_noise(size_t side, const Request *request) {
    const Measurement *measurement = sim.run.measurements;
    if (!sim.sides[side].served)
        return (Slowness){(double)request->prompt_tokens / (double)measurement->spec.prompt_tokens, 1};
    if (playback.starts != sim.sides[side].starts) {
        playback.starts = sim.sides[side].starts;
        playback.swap = playback.may_swap ? rng_below(&sim.rng, 2) : 0;
        skip_to_next_start(measurement->method.pairing == PAIRING_SLICED ? &playback.sliced
                                                                         : &playback.whole);
    }
    /* The second side to get a request uses the pair that was chosen for the first. */
    if (playback.request != request->number) {
        if (sim.sides[side].last_request_sliced)
            playback.current = *next_pair(&playback.sliced);
        else if (measurement->method.pairing == PAIRING_SLICED)
            playback.current = whole_pair_of_check();
        else
            playback.current = *next_pair(&playback.whole);
    }
    playback.request = request->number;
    const double *ms = measurement->method.pairing == PAIRING_RESTARTING
                           ? by_the_clock()
                           : playback.current.ms[side ^ playback.swap];
    return (Slowness){ms[0] / playback.usual_ms[0], ms[1] / playback.usual_ms[1]};
}

static bool is_sized(Metric metric, double planted_ms) {
    const MetricComparison *row = planted_ms > 0 ? sim_row(metric) : NULL;
    return row && row->verdict == VERDICT_SLOWER &&
           fabs(row->base_cost * row->slowdown.pct / 100 / planted_ms - 1) <= 0.2;
}

static Script usual_script(const Scenario *scenario) {
    Case spec = {0};
    assert_ok(case_set_name(&spec, playback.case_name, &err));
    return (Script){scenario->load_s > 0 ? 1000 * scenario->load_s : 130, playback.usual_ms[0],
                    playback.usual_ms[1] / (double)(spec.tokens - 1),
                    .start_noise = scenario->start_pct / 100, .spinner = scenario->spinner};
}

static Slowness noise_by_the_clock(__attribute__((unused)) size_t side, const Request *request) {
    const double *ms = by_the_clock();
    double prompt_share = (double)request->prompt_tokens / (double)sim.run.measurements->spec.prompt_tokens;
    return (Slowness){prompt_share * ms[0] / playback.usual_ms[0], ms[1] / playback.usual_ms[1]};
}

Script replay_by_the_clock(const Scenario *scenario) {
    playback.offset_s = rng_unit(&sim.rng) * playback.whole.pairs[playback.whole.count - 1].ends_s;
    sim.noise = noise_by_the_clock;
    return usual_script(scenario);
}

const char *replay_case_name(void) {
    return playback.case_name;
}

Measurement *replay_comparison(const Scenario *scenario, MetricSet gate, size_t fixed_blocks) {
    const char *name = playback.case_name;
    Script base = usual_script(scenario), head = base;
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
    sim.rows_elsewhere = scenario->endurance ? OTHER_ROWS_OF_GATE : scenario->other_rows;
    if (scenario->threshold_pct > 0)
        measurement->spec.thresholds.pct =
            (MetricLimits){METRIC_BIT(METRIC_COUNT), {[METRIC_COUNT] = scenario->threshold_pct}};
    measurement->spec.gate = gate ? gate : measurement->spec.gate;
    double place = rng_unit(&sim.rng);
    playback.whole.at = (size_t)(place * (double)playback.whole.count);
    playback.checks.at = (size_t)(place * (double)playback.checks.count);
    playback.sliced.at = (size_t)(place * (double)playback.sliced.count);
    playback.offset_s = place * playback.whole.pairs[playback.whole.count - 1].ends_s;
    playback.starts = playback.whole.used = playback.sliced.used = 0;
    playback.request = SIZE_MAX;
    Budget budget = {scenario->budget_s > 0 ? scenario->budget_s : 120, scenario->budget_s == 0};
    assert_ok(sim_compare((ComparisonPolicy){scenario->pairing, budget, .fixed_blocks = fixed_blocks}, &err));
    return measurement;
}

static void replay_once(const Scenario *scenario, ReplayTally *tally) {
    const Measurement *measurement = replay_comparison(scenario, 0, 0);
    tally->verdicts[run_verdict(&sim.run)]++;
    bool could_be_large = false;
    for (size_t i = 0; i < measurement->row_count; i++)
        could_be_large |= row_could_be_large(&measurement->rows[i]);
    if (could_be_large && run_verdict(&sim.run) == VERDICT_UNSURE)
        tally->held_up++;
    if (measurement->method.pairing == PAIRING_SLICED)
        tally->sliced++;
    if (is_sized(METRIC_TTFT_MS, scenario->first_wait_ms) ||
        is_sized(METRIC_GEN_TPS, scenario->token_wait_ms))
        tally->sized++;
    tally->most_starts = MAX(tally->most_starts, sim.sides[BASE].starts + sim.sides[HEAD].starts);
}

void replay_begin(const Scenario *scenario) {
    memset(&playback, 0, sizeof playback);
    RecordedPairs unused = {0};
    load(scenario->recording, &playback.sliced, &playback.checks);
    load(scenario->fallback ? scenario->fallback : scenario->recording, &unused, &playback.whole);
    free(unused.pairs);
    memcpy(playback.usual_ms, playback.whole.pairs[playback.whole.count / 2].ms[0], sizeof playback.usual_ms);
    REQUIRE(playback.sliced.count || scenario->endurance || scenario->pairing > PAIRING_SLICED,
            "%s has no sliced pairs", scenario->recording);
    playback.may_swap = !scenario->as_recorded;
    const char *after_dot = scenario->recording + strcspn(scenario->recording, ".") + 1;
    playback.case_name = xstrndup(after_dot, strcspn(after_dot, "."));
    sim.rng = (Rng){(uint64_t)scenario->seed};
    sim.noise = recorded_noise;
}

void replay_end(void) {
    sim.noise = NULL;
    sim.rows_elsewhere = 0;
    free(playback.case_name);
    free(playback.whole.pairs);
    free(playback.sliced.pairs);
    free(playback.checks.pairs);
}

ReplayTally replay(const Scenario *scenario) {
    replay_begin(scenario);
    size_t count = (size_t)scenario->replays;
    double *seconds = xcalloc(count, sizeof *seconds);
    ReplayTally tally = {0};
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
