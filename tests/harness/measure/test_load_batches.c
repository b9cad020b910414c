/* Rounds under load on a fake clock, against a server with one slot and a client that takes time to send. */
#include "harness/measure/measurement_warnings.h"
#include "harness/measure/timed_request.h"
#include "harness/target/event_queue.h"
#include "results/stats/summary/summary.h"
#include "tests/support/simulation.h"
#include "tests/support/support.h"

#define SERVICE_NS (10 * NS_PER_MS)

static int64_t sending_ns, free_ns;
static EventQueue events;

static bool prepare(Target *target, const Request *request, Error *error) {
    return target && request && error;
}

static bool submit(Target *target, const Request *request, int64_t *sent_ns, Error *error) {
    (void)target, (void)error;
    *sent_ns = sim.now_ns += sending_ns;
    free_ns = MAX(free_ns, sim.now_ns) + SERVICE_NS;
    event_queue_add(
        &events,
        (Event){
            .kind = EVENT_TOKENS, .at_ns = free_ns, .request = request->number, .tokens = 1, .text = "a"});
    event_queue_add(&events, (Event){.kind = EVENT_DONE, .at_ns = free_ns, .request = request->number});
    return true;
}

static bool next_event(Target *target, Event *event, Error *error) {
    (void)error;
    target->wake_ns = events.taken < events.count ? events.items[events.taken].at_ns : 0;
    *event = target->wake_ns <= sim.now_ns ? event_queue_next(&events) : (Event){0};
    return true;
}

static const Estimate *measure(const char *name, int64_t send_ns) {
    static TargetKind kind;
    Measurement *measurement = sim_prepare(name, &(Script){0}, 1);
    measurement->spec.load.goal_ttft_s = 0.035;
    assert_ok(running_target_start(sim.sides, &err));
    static const Concurrency CONCURRENCY = {.prepare = prepare};
    const TargetKind *usual = sim.sides->target->kind;
    kind = *usual;
    kind.concurrency = &CONCURRENCY;
    kind.submit = submit;
    kind.next_event = next_event;
    sim.sides->target->kind = &kind;
    sending_ns = send_ns;
    free_ns = 0;
    assert_ok(
        timed_request_whole(sim.sides, &measurement->spec, (Sample){0}, NULL, measurement->results, &err));
    event_queue_clear(&events);
    sim.sides->target->kind = usual;
    summary_figures(measurement);
    warn_about_measurement(&sim.run, measurement);
    return measurement->results->figures;
}

/* The first four wait 10, 19.5, 29 and 38.5 ms, and the four that replace them 40. */
TEST(a_queue_shows_in_the_percentiles_and_the_goal) {
    const Estimate *figures = measure("pp1@c4", 0);
    assert_near(figures[METRIC_TOTAL_TPS].value, 100, 1e-9);
    assert_near(figures[METRIC_TTFT_MS].value, 38.5, 1e-9);
    assert_near(figures[METRIC_TTFT_P99_MS].value, 40, 1e-9);
    assert_near(figures[METRIC_WITHIN_GOAL_PCT].value, 37.5, 1e-9);
    assert_near(figures[METRIC_GOODPUT_RPS].value, 3 / 0.08, 1e-9);
    assert_false(sim_found("client-bound"));
}

/* Timed from the sending, every request would take 10 ms. */
TEST(a_client_that_falls_behind_adds_to_the_latency_and_is_reported) {
    const Estimate *figures = measure("pp1@r100", 50 * NS_PER_MS);
    assert_near(figures[METRIC_TTFT_P99_MS].value, 400 * (50 - 10), 1000);
    assert_true(sim_found("client-bound"));
}

RUN_TESTS(T(a_queue_shows_in_the_percentiles_and_the_goal),
          T(a_client_that_falls_behind_adds_to_the_latency_and_is_reported))
