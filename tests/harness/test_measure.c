/* The measuring loops, on a fake clock and simulated targets. */
#include "harness/measure/alternate.h"
#include "harness/measure/single.h"
#include "tests/support/support.h"

typedef struct {
    double load_ms, prompt_ms, token_ms, fill_ms;
    double cold_ms;                    /* added to the first request after a start */
    double start_noise, request_noise; /* standard deviations of the logarithm of speed */
    size_t cold_requests;              /* how many more than one are cold */
    double exit_ms;
    size_t reads_at_most; /* prompt tokens; 0 for all */
    bool buffers, hangs;
    size_t stops_after; /* tokens; 0 for never */
} Script;

typedef struct {
    Target target;
    Script script;
    double start_factor, factor;
    size_t cold;
    Event next;
    size_t left, prompt_tokens;
} Simulated;

static int64_t now_ns;
static Rng rng;
static Simulated targets[2];

static int64_t fake_now(__attribute__((unused)) Clock *clock) {
    return now_ns;
}

static void fake_wait(__attribute__((unused)) Clock *clock, struct pollfd *fds, size_t count,
                      int64_t until_ns) {
    now_ns = count ? MIN(targets[fds->fd].next.at_ns, until_ns) : until_ns;
}

static void schedule(Simulated *sim, EventKind kind, double delay_ms, size_t tokens) {
    sim->next = (Event){kind, now_ns + llround(delay_ms * 1e6), tokens, "x", sim->prompt_tokens, NULL};
}

static void schedule_first(Simulated *sim) {
    double first_ms = sim->script.prompt_ms * sim->factor + (sim->cold ? sim->script.cold_ms : 0);
    double rest_ms = (double)(sim->left - 1) * sim->script.token_ms * sim->factor;
    schedule(sim, EVENT_TOKENS, sim->script.hangs ? 1e12 : first_ms + (sim->script.buffers ? rest_ms : 0),
             sim->script.buffers ? sim->left : 1);
    sim->cold -= sim->cold > 0;
}

static bool sim_start(Target *target, __attribute__((unused)) Error *error) {
    Simulated *sim = (Simulated *)target;
    sim->start_factor = exp(sim->script.start_noise * random_normal(&rng));
    sim->cold = 1 + sim->script.cold_requests;
    schedule(sim, EVENT_READY, sim->script.load_ms, 0);
    return true;
}

static bool sim_submit(Target *target, const Request *request, int64_t *sent_ns,
                       __attribute__((unused)) Error *error) {
    Simulated *sim = (Simulated *)target;
    *sent_ns = now_ns;
    sim->factor = sim->start_factor * exp(sim->script.request_noise * random_normal(&rng));
    sim->left = sim->script.stops_after ? sim->script.stops_after : request->max_tokens;
    sim->prompt_tokens = sim->script.reads_at_most ? sim->script.reads_at_most : request->prompt_tokens;
    if (request->context)
        schedule(sim, EVENT_START, sim->script.fill_ms, 0);
    else
        schedule_first(sim);
    return true;
}

static size_t sim_descriptors(const Target *target, struct pollfd fds[TARGET_MOST_FDS]) {
    fds[0].fd = target == &targets[1].target;
    return 1;
}

static bool sim_transfer(__attribute__((unused)) Target *target, __attribute__((unused)) Error *error) {
    return true;
}

static bool sim_next_event(Target *target, Event *event, __attribute__((unused)) Error *error) {
    Simulated *sim = (Simulated *)target;
    *event = sim->next.at_ns <= now_ns ? sim->next : (Event){0};
    sim->left -= event->tokens;
    if (event->kind == EVENT_START)
        schedule_first(sim);
    else if (event->kind == EVENT_TOKENS && sim->left)
        schedule(sim, EVENT_TOKENS, sim->script.token_ms * sim->factor, 1);
    else if (event->kind == EVENT_TOKENS)
        schedule(sim, EVENT_DONE, 3, 0);
    return true;
}

static void sim_stop(Target *target, bool cancel) {
    now_ns += cancel ? 0 : llround(((Simulated *)target)->script.exit_ms * 1e6);
}

static const TargetKind SIMULATED = {"simulated",     false,        sim_start,      sim_submit,
                                     sim_descriptors, sim_transfer, sim_next_event, sim_stop};
static const Script PLAIN = {
    .load_ms = 100, .prompt_ms = 200, .token_ms = 20, .fill_ms = 5000, .cold_ms = 900};

static Run run;
static Prompts prompts;
static Bench bench;
static Side sides[2];

static Measurement *prepare(const char *name, const Script *scripts, size_t count) {
    static Clock clock = {fake_now, fake_wait};
    run_release(&run);
    run.seed = (int64_t)(rng_next(&rng) >> 40);
    if (!prompts.openers.count)
        prompts_init(&prompts);
    bench = (Bench){&run, &prompts};
    Measurement *measurement = PUSH(run.measurements, run.measurement_count);
    *measurement = (Measurement){.spec = {.gate = METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_GEN_TPS),
                                          .warmup = 1,
                                          .min_samples = 6,
                                          .max_samples = 30,
                                          .time_s = 10},
                                 .result_count = count,
                                 .complete = true};
    assert_ok(case_set_name(&measurement->spec, name, &err));
    for (size_t i = 0; i < count; i++) {
        PUSH(run.subjects, run.subject_count)->label = xstrdup("sim");
        targets[i] = (Simulated){{&SIMULATED, &clock, .log = {-1}}, scripts[i]};
        sides[i] = (Side){&bench, &targets[i].target, i};
    }
    return measurement;
}

static const Figure *measure(const char *name, Script script, double budget_s) {
    Measurement *measurement = prepare(name, &script, 1);
    assert_ok(measure_single(sides, measurement, budget_s, &err));
    summary_figures(measurement);
    return measurement->results[0].figures;
}

static Verdict compare(Script base, Script head, double budget_s) {
    Measurement *measurement = prepare("pp16+tg4", (Script[]){base, head}, 2);
    assert_ok(measure_alternating(sides, measurement, (Judging){3, 2}, budget_s, &err));
    return measurement_verdict(measurement);
}

static const Row *row_of(Metric metric) {
    for (size_t i = 0; i < run.measurements->row_count; i++)
        if (run.measurements->rows[i].metric == metric)
            return &run.measurements->rows[i];
    fail_at(__FILE__, __LINE__, "no row for %s", METRICS[metric].name);
}

TEST(known_delays_come_out_exactly_without_the_cold_requests) {
    const Figure *figures = measure("pp100+tg11", PLAIN, 0);
    const double expected[] = {
        [METRIC_PROMPT_TPS] = 500, [METRIC_GEN_TPS] = 50,    [METRIC_TTFT_MS] = 200, [METRIC_E2E_MS] = 400,
        [METRIC_ITL_P50_MS] = 20,  [METRIC_ITL_P99_MS] = 20, [METRIC_LOAD_MS] = 100};
    for (Metric metric = 0; metric < COUNT_OF(expected); metric++) {
        assert_near(figures[metric].low, expected[metric], 1e-6);
        assert_near(figures[metric].high, expected[metric], 1e-6);
    }
    assert_int_equal(figures[METRIC_LOAD_MS].samples, 3);
    assert_non_null(figures[METRIC_RSS_MB].absent);
}

TEST(filling_the_context_is_not_timed) {
    assert_near(measure("pp100@d4096", PLAIN, 0)[METRIC_TTFT_MS].value, 200, 1e-6);
}

TEST(a_run_keeps_to_its_budget_and_does_not_repeat_a_slow_start) {
    Script heavy = PLAIN;
    heavy.load_ms = 60000;
    int64_t began_ns = now_ns;
    assert_int_equal(measure("pp100+tg11", heavy, 3)[METRIC_LOAD_MS].samples, 1);
    assert_in_range(now_ns - began_ns, 62 * NS_PER_S, 63 * NS_PER_S);
}

TEST(a_silent_target_times_out_by_default) {
    Measurement *measurement = prepare("pp8", &(Script){.hangs = true}, 1);
    assert_refused(measure_single(sides, measurement, 0, &err), "no token for 62 s");
    assert_false(sides[0].running);
}

TEST(a_slowdown_is_growth_in_time_whichever_way_the_metric_points) {
    Script slow = PLAIN;
    slow.token_ms *= 2;
    assert_int_equal(compare(PLAIN, slow, 120), VERDICT_SLOWER);
    assert_near(row_of(METRIC_GEN_TPS)->slowdown.pct, 100, 1e-6);
    assert_near(row_of(METRIC_E2E_MS)->slowdown.pct, 100 * (320.0 / 260 - 1), 1e-6);
    assert_int_equal(row_of(METRIC_TTFT_MS)->verdict, VERDICT_SAME);
    assert_int_equal(compare(slow, PLAIN, 120), VERDICT_FASTER);
    assert_near(row_of(METRIC_GEN_TPS)->slowdown.pct, -50, 1e-6);
    slow.token_ms = 1.02 * PLAIN.token_ms;
    assert_int_equal(compare(PLAIN, slow, 120), VERDICT_SAME);
}

TEST(without_streaming_the_whole_request_is_gated) {
    Script base = PLAIN, head = PLAIN;
    base.buffers = head.buffers = true;
    head.token_ms *= 2;
    assert_int_equal(compare(base, head, 120), VERDICT_SLOWER);
    assert_true(row_of(METRIC_E2E_MS)->gated);
}

TEST(a_head_that_stops_early_never_passes) {
    Script head = PLAIN;
    head.stops_after = 1;
    assert_int_equal(compare(PLAIN, head, 120), VERDICT_UNSURE);
}

TEST(a_head_that_reads_less_of_the_prompt_is_judged_by_its_rate) {
    Script head = PLAIN;
    head.reads_at_most = 4;
    head.prompt_ms /= 2;
    assert_int_equal(compare(PLAIN, head, 120), VERDICT_SLOWER);
    assert_near(row_of(METRIC_PROMPT_TPS)->slowdown.pct, 100, 1e-6);
}

TEST(a_long_warm_up_is_repeated_after_every_start) {
    Script compiling = PLAIN;
    compiling.cold_requests = 3;
    compiling.cold_ms = 50;
    Measurement *measurement = prepare("pp16+tg4", (Script[]){PLAIN, compiling}, 2);
    measurement->spec.warmup = 4;
    assert_ok(measure_alternating(sides, measurement, (Judging){3, 2}, 120, &err));
    assert_true(measurement_verdict(measurement) == VERDICT_SAME && sides[HEAD].starts > 1);
    measurement = prepare("pp16+tg4", &compiling, 1);
    measurement->spec.warmup = 4;
    assert_ok(measure_single(sides, measurement, 0, &err));
    summary_figures(measurement);
    assert_true(measurement->results[0].figures[METRIC_TTFT_MS].high == 200 && sides[0].starts == 3);
}

TEST(a_slow_exit_is_waited_for_only_once) {
    Script lingering = PLAIN;
    lingering.exit_ms = 2000;
    assert_int_equal(compare(lingering, lingering, 25), VERDICT_SAME);
}

TEST(too_little_budget_is_unsure_and_a_slow_start_is_disclosed) {
    Script heavy = PLAIN;
    heavy.load_ms = 30000;
    assert_int_equal(compare(PLAIN, PLAIN, 3), VERDICT_UNSURE);
    assert_int_equal(compare(heavy, heavy, 120), VERDICT_SAME);
    assert_string_equal(run.findings[0].code, "single-start");
}

TEST(noise_between_starts_and_requests_raises_under_one_false_alarm_in_100) {
    Script noisy = {100, 200, 20, .start_noise = 0.02, .request_noise = 0.02}, slow = noisy;
    slow.prompt_ms *= 1.1;
    int counts[VERDICT_SLOWER + 1] = {0}, found = 0;
    for (int trial = 0; trial < 2000; trial++)
        counts[compare(noisy, noisy, 120)]++;
    for (int trial = 0; trial < 200; trial++)
        found += compare(noisy, slow, 120) == VERDICT_SLOWER;
    print_message("unchanged: %d slower, %d same of 2000; 10%% slower: %d found of 200\n",
                  counts[VERDICT_SLOWER], counts[VERDICT_SAME], found);
    assert_in_range(counts[VERDICT_SLOWER], 0, 20);
    assert_in_range(counts[VERDICT_SAME], 1900, 2000);
    assert_in_range(found, 195, 200);
}

RUN_TESTS(T(known_delays_come_out_exactly_without_the_cold_requests), T(filling_the_context_is_not_timed),
          T(a_run_keeps_to_its_budget_and_does_not_repeat_a_slow_start),
          T(a_silent_target_times_out_by_default),
          T(a_slowdown_is_growth_in_time_whichever_way_the_metric_points),
          T(without_streaming_the_whole_request_is_gated), T(a_head_that_stops_early_never_passes),
          T(a_head_that_reads_less_of_the_prompt_is_judged_by_its_rate),
          T(a_long_warm_up_is_repeated_after_every_start), T(a_slow_exit_is_waited_for_only_once),
          T(too_little_budget_is_unsure_and_a_slow_start_is_disclosed),
          T(noise_between_starts_and_requests_raises_under_one_false_alarm_in_100))
