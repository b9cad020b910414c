/* Searches on simulated queues, whose true capacity comes from queueing theory or from one very long round.
 */
#include "results/stats/basic/interval.h"
#include "results/stats/summary/rate_search.h"
#include "tests/support/support.h"

/* A server whose slots each take a fixed time for a request, and which has one token for it at the end. */
typedef struct {
    size_t slots;
    double service_s, goal_s;
} Queue;

enum { MOST_SLOTS = 16, SEARCHES = 200 };

static SteadyPart simulate_round(Queue queue, double rate, size_t count, Rng *rng) {
    Round round = {xcalloc(count, sizeof(Attempt)), .count = count};
    Arrival *arrivals = xcalloc(count, sizeof *arrivals);
    double *due_s = xcalloc(count, sizeof *due_s), free_s[MOST_SLOTS] = {0};
    for (size_t i = 1; i < count; i++)
        due_s[i] = due_s[i - 1] - log1p(-rng_unit(rng));
    for (size_t i = 0; i < count; i++) {
        double at_s = due_s[i] * (double)(count - 1) / rate / due_s[count - 1],
               *slot = &free_s[i % queue.slots];
        *slot = fmax(*slot, at_s) + queue.service_s;
        arrivals[i] = (Arrival){s_to_ns(*slot - at_s), .tokens = 1};
        round.attempts[i] =
            (Attempt){s_to_ns(at_s), .sample = {.arrivals = &arrivals[i], .arrival_count = 1, .tokens = 1}};
    }
    SteadyPart part = steady_part_of(&round, &(Case){.load = {.goal_ttft_s = queue.goal_s, .goal_gap_s = 1}});
    free(due_s);
    free(arrivals);
    free(round.attempts);
    return part;
}

/* The budget is the usual 15 minutes, or two hours for a slow server. */
static Capacity search(Queue queue, Rng *rng) {
    Capacity capacity = {.attainment_pct = 90, .precision_pct = 10};
    double rate = rate_rounded((0.6 + 0.2 * rng_unit(rng)) * (double)queue.slots / queue.service_s);
    double left_s = queue.service_s < 1 ? 900 : 7200, lowest = rate_rounded(0.05 / queue.service_s);
    for (size_t stretch = 1; rate > 0 && left_s > 0;) {
        size_t count = stretch * MAX((size_t)(rate * 30), rate_fewest_requests(90));
        RateTrial *trial = capacity_add_trial(&capacity, rate);
        SteadyPart parts[MOST_RATE_ROUNDS];
        while (!trial->is_final && left_s > 0) {
            parts[trial->rounds++] = simulate_round(queue, rate, count, rng);
            rate_judge(trial, parts, 90);
            left_s -= (double)count / rate;
        }
        rate = rate_search_next(&capacity, lowest, 10000);
        if (capacity.ending == SEARCH_NOISY && !isnan(capacity_low(&capacity))) {
            stretch *= ROUND_GROWTH;
            rate_search_reopen(&capacity);
            rate = rate_search_next(&capacity, lowest, 10000);
        }
    }
    return capacity;
}

static double capacity_by_long_rounds(Queue queue) {
    double low = 0, high = (double)queue.slots / queue.service_s;
    for (int step = 0; step < 9; step++) {
        SteadyPart part = simulate_round(queue, (low + high) / 2, 300000, &(Rng){1});
        *((double)part.within_goal >= 0.9 * (double)part.requests ? &low : &high) = (low + high) / 2;
    }
    return low;
}

/* It prints the figures of docs/benchmarks.md. */
static void assert_bracketed(Queue queue, double truth, double widest, double least_held) {
    Rng rng = {7};
    double held = 0, overstated = 0, widths[SEARCHES];
    for (size_t i = 0; i < SEARCHES; i++) {
        Capacity capacity = search(queue, &rng);
        double low = capacity_low(&capacity), high = capacity_high(&capacity);
        if (!(low > truth) && !(high < truth))
            held++;
        overstated = fmax(overstated, low / truth - 1);
        widths[i] = isnan(high / low) ? INFINITY : high / low;
        capacity_release(&capacity);
    }
    double width = quantile_of(widths, SEARCHES, 0.5);
    print_message("%zu slots of %g s, goal %g s: capacity %.3g, held %.1f%%, median width %.2f, overstated "
                  "by at most %.1f%%\n",
                  queue.slots, queue.service_s, queue.goal_s, truth, 100 * held / SEARCHES, width,
                  100 * overstated);
    assert_true(held >= least_held * SEARCHES);
    assert_true(width <= widest);
}

/* With one slot, Erlang's formula gives (1 - rate * s) * exp(rate * s) as the chance of waiting at most one
 * service time s. That is 0.9 where rate * s is 0.3917. */
TEST(the_bracket_holds_the_capacity_that_theory_gives) {
    assert_bracketed((Queue){1, 0.02, 0.04}, 0.3917 / 0.02, 1.5, 0.9);
    assert_bracketed((Queue){1, 2, 4}, 0.3917 / 2, 3.5, 0.9);
}

TEST(the_bracket_holds_the_capacity_of_many_slots) {
    Queue queue = {16, 0.5, 1};
    assert_bracketed(queue, capacity_by_long_rounds(queue), 1.3, 0.9);
    /* This queue settles slowly, which is a limit that the manual states. */
    queue = (Queue){4, 1, 2};
    assert_bracketed(queue, capacity_by_long_rounds(queue), 1.3, 0.8);
}

TEST(a_goal_that_a_short_round_cannot_miss_does_not_hide_a_growing_queue) {
    assert_bracketed((Queue){1, 0.02, 1000}, 50, 1.3, 0.9);
    assert_bracketed((Queue){1, 2, 1000}, 0.5, 3.5, 0.9);
}

TEST(a_goal_that_an_idle_server_misses_has_no_rate) {
    Capacity capacity = search((Queue){1, 0.1, 0.05}, &(Rng){1});
    assert_int_equal(capacity.ending, SEARCH_NO_RATE);
    assert_true(isnan(capacity_low(&capacity)));
    assert_near(capacity_high(&capacity), 0.5, 1e-9);
    capacity_release(&capacity);
}

TEST(a_rate_that_tokpace_cannot_send_is_no_upper_bound) {
    Capacity capacity = {.precision_pct = 10};
    capacity_add_trial(&capacity, 150)->verdict = RATE_CLIENT_BOUND;
    capacity_add_trial(&capacity, 100)->verdict = RATE_MEETS;
    assert_near(rate_search_next(&capacity, 1, 10000), 122, 0);
    capacity_add_trial(&capacity, 140)->verdict = RATE_MEETS;
    assert_near(rate_search_next(&capacity, 1, 10000), 0, 0);
    assert_int_equal(capacity.ending, SEARCH_CLIENT_BOUND);
    assert_true(isnan(capacity_high(&capacity)));
    capacity_release(&capacity);
}

RUN_TESTS(T(the_bracket_holds_the_capacity_that_theory_gives),
          T(the_bracket_holds_the_capacity_of_many_slots),
          T(a_goal_that_a_short_round_cannot_miss_does_not_hide_a_growing_queue),
          T(a_goal_that_an_idle_server_misses_has_no_rate),
          T(a_rate_that_tokpace_cannot_send_is_no_upper_bound))
