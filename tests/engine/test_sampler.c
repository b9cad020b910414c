/* Tests the sampler's filters by the frequencies of the tokens that it draws. */
#include "engine/sampling/sampler.h"
#include "tests/support/support.h"

enum { VOCAB = 5, DRAWS = 40000 };
static const double CHANCES[VOCAB] = {0.15, 0.4, 0.05, 0.3, 0.1};

/* `weights` need not sum to 1. A token with a weight of 0 must never be drawn. */
static void assert_draws(Sampling settings, const double weights[VOCAB]) {
    Sampler sampler;
    sampler_init(&sampler, VOCAB);
    sampler_start(&sampler, &settings, 7);
    double counts[VOCAB] = {0}, total = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        float logits[VOCAB];
        for (int id = 0; id < VOCAB; id++)
            logits[id] = (float)log(CHANCES[id]) + 3;
        counts[sampler_pick(&sampler, logits, NULL, 0)]++;
    }
    for (int id = 0; id < VOCAB; id++)
        total += weights[id];
    for (int id = 0; id < VOCAB; id++)
        assert_near(counts[id] / DRAWS, weights[id] / total, weights[id] ? 0.01 : 0);
    sampler_release(&sampler);
}

static Sampling with(double temperature, int64_t top_k, double top_p, double min_p) {
    return (Sampling){temperature, top_k, top_p, min_p, 1, 64};
}

TEST(each_filter_keeps_the_right_tokens_in_the_right_proportions) {
    assert_draws(with(0, 0, 1, 0), (double[]){0, 1, 0, 0, 0});
    assert_draws(with(1, 0, 1, 0), CHANCES);
    assert_draws(with(0.5, 0, 1, 0), (double[]){0.0225, 0.16, 0.0025, 0.09, 0.01});
    assert_draws(with(1, 2, 1, 0), (double[]){0, 4, 0, 3, 0});
    assert_draws(with(1, 99, 1, 0), CHANCES);
    assert_draws(with(1, 0, 0.8, 0), (double[]){15, 40, 0, 30, 0});
    assert_draws(with(1, 0, 0, 0), (double[]){0, 1, 0, 0, 0});
    assert_draws(with(1, 0, 1, 0.2), (double[]){15, 40, 0, 30, 10});
    assert_draws(with(1, 0, 1, 1), (double[]){0, 1, 0, 0, 0});
    /* Top-p applies to what top-k left. The best two have 0.7 of the remaining 0.85, which is more than 0.8
     * of it. */
    assert_draws(with(1, 3, 0.8, 0), (double[]){0, 4, 0, 3, 0});
}

TEST(top_p_finds_the_exact_cut_in_a_large_vocabulary_with_ties) {
    enum { LARGE = 1000 };
    Sampler sampler;
    sampler_init(&sampler, LARGE);
    Sampling settings = with(1, 0, 0.0995, 0);
    sampler_start(&sampler, &settings, 1);
    int32_t highest = 0;
    for (int draw = 0; draw < 2000; draw++) {
        int32_t id = sampler_pick(&sampler, (float[LARGE]){0}, NULL, 0);
        highest = MAX(highest, id);
    }
    assert_int_equal(highest, 99);
    sampler_release(&sampler);
}

TEST(recent_tokens_are_penalised_once_whatever_their_sign) {
    Sampler sampler;
    sampler_init(&sampler, 4);
    sampler_start(&sampler, &(Sampling){0, 0, 1, 0, 2, 3}, 0);
    float logits[] = {4, -1, 3, 1};
    assert_int_equal(sampler_pick(&sampler, logits, (int32_t[]){2, 0, 1, 0}, 4), 2);
    assert_true(logits[0] == 2 && logits[1] == -2 && logits[2] == 3 && logits[3] == 1);
    sampler_release(&sampler);
}

TEST(the_seed_decides_the_draws) {
    Sampler sampler;
    sampler_init(&sampler, 100);
    Sampling settings = with(1, 50, 0.9, 0.01);
    int32_t draws[3][20];
    for (int run = 0; run < 3; run++) {
        sampler_start(&sampler, &settings, run == 2 ? 8 : 7);
        for (int i = 0; i < 20; i++)
            draws[run][i] = sampler_pick(&sampler, (float[100]){0}, NULL, 0);
    }
    assert_memory_equal(draws[0], draws[1], sizeof draws[0]);
    assert_memory_not_equal(draws[0], draws[2], sizeof draws[0]);
    sampler_release(&sampler);
}

RUN_TESTS(T(each_filter_keeps_the_right_tokens_in_the_right_proportions),
          T(top_p_finds_the_exact_cut_in_a_large_vocabulary_with_ties),
          T(recent_tokens_are_penalised_once_whatever_their_sign), T(the_seed_decides_the_draws))
