/* The workloads' metrics and the depth curve, on samples whose times are known. */
#include "results/record/workload_metrics.h"
#include "results/stats/summary/depth_curve.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

static Sample reply(size_t prompt_tokens, int64_t first_ms, size_t tokens, int64_t gap_ms) {
    Sample sample = {.prompt_tokens = prompt_tokens};
    for (size_t i = 0; i < tokens; i++)
        sample_add_arrival(&sample, (first_ms + (int64_t)i * gap_ms) * NS_PER_MS, 1);
    return sample;
}

static Sample after(Sample last, Sample first, Sample second) {
    *PUSH(last.earlier, last.earlier_count) = first;
    *PUSH(last.earlier, last.earlier_count) = second;
    return last;
}

static double figure(const Sample *sample, const char *name, Metric metric) {
    Case spec = {0};
    assert_ok(case_set_name(&spec, name, &err));
    return sample_metric(sample, &spec, metric).value;
}

TEST(the_cached_share_is_the_targets_count_or_else_follows_from_the_times) {
    /* A new token takes 1 ms, so the later turns read 50 of 200 tokens and 30 of 300. */
    Sample chat = after(reply(300, 30, 2, 1), reply(100, 100, 2, 1), reply(200, 50, 2, 1));
    assert_float_equal(figure(&chat, "chat", METRIC_CACHED_PCT), 100.0 * (150 + 270) / 500, 1e-4);
    chat.reports_cache = chat.earlier[1].reports_cache = true;
    chat.cached_tokens = 200;
    assert_float_equal(figure(&chat, "chat", METRIC_CACHED_PCT), 40, 1e-4);
    assert_true(isnan(figure(&chat, "pp8", METRIC_CACHED_PCT)));
    sample_release(&chat);
}

TEST(a_longer_answer_does_not_make_a_task_slower) {
    Sample brief = after(reply(9, 10, 3, 5), reply(9, 100, 3, 5), reply(9, 10, 3, 5));
    Sample wordy = after(reply(9, 10, 41, 5), reply(9, 100, 3, 5), reply(9, 10, 3, 5));
    assert_float_equal(figure(&brief, "agent", METRIC_TASK_MS), 150, 1e-4);
    assert_float_equal(figure(&wordy, "agent", METRIC_TASK_MS), 340, 1e-4);
    assert_float_equal(sample_task_ms(&wordy, &brief), 150, 1e-4);
    assert_float_equal(sample_task_ms(&brief, &wordy), 150, 1e-4);
    sample_release(&brief);
    sample_release(&wordy);
}

TEST(a_schema_is_set_against_the_free_reply_and_against_its_first_use) {
    Sample sample = after(reply(9, 20, 5, 12), reply(9, 20, 9, 4), reply(9, 95, 5, 12));
    sample.validity = REPLY_VALID;
    sample.earlier[1].validity = REPLY_MALFORMED;
    assert_float_equal(figure(&sample, "structured", METRIC_SCHEMA_RATIO), 3, 1e-6);
    assert_float_equal(figure(&sample, "structured", METRIC_SCHEMA_FIRST_USE_MS), 75, 1e-4);
    assert_float_equal(figure(&sample, "structured", METRIC_VALID_PCT), 50, 1e-4);
    sample_release(&sample);
}

TEST(drafts_give_their_share_and_the_tokens_of_a_step) {
    Sample sample = reply(9, 1, 40, 1);
    assert_true(isnan(figure(&sample, "speculative@edit", METRIC_DRAFT_ACCEPT_PCT)));
    sample.drafts = (Drafts){.proposed = 50, .accepted = 30};
    assert_float_equal(figure(&sample, "speculative@edit", METRIC_DRAFT_ACCEPT_PCT), 60, 1e-4);
    assert_float_equal(figure(&sample, "speculative@edit", METRIC_TOKENS_PER_STEP), 4, 1e-6);
    sample_release(&sample);
}

TEST(an_image_costs_what_it_adds_to_the_text_alone) {
    Sample sample = reply(230, 520, 2, 1);
    *PUSH(sample.earlier, sample.earlier_count) = reply(30, 20, 2, 1);
    sample.images = 2;
    assert_float_equal(figure(&sample, "vision", METRIC_IMAGE_MS), 250, 1e-4);
    assert_float_equal(figure(&sample, "vision", METRIC_IMAGE_TOKENS), 100, 1e-4);
    /* A server may read images without counting them. */
    sample.prompt_tokens = 32;
    assert_true(isnan(figure(&sample, "vision", METRIC_IMAGE_TOKENS)) && !sample_ignored_images(&sample));
    sample.arrivals->at_ns = 30 * NS_PER_MS;
    assert_true(sample_ignored_images(&sample));
    sample_release(&sample);
}

static Sample timed(int64_t first_ms, const char *phase, double phase_ms, unsigned flags) {
    Sample sample = reply(9, first_ms, 2, 1);
    sample.flags = flags;
    sample.phases_ns = cJSON_CreateObject();
    cJSON_AddNumberToObject(sample.phases_ns, phase, 1e6 * phase_ms);
    return sample;
}

static void assert_reloads(Sample warm, Sample after_pause, double reloads, double cost_ms) {
    Sample sample = after(after_pause, reply(9, 5000, 2, 1), warm);
    assert_float_equal(figure(&sample, "swap@pause", METRIC_RELOADS), reloads, 0);
    assert_float_equal(figure(&sample, "swap@pause", METRIC_RELOAD_MS), cost_ms, 1e-4);
    sample_release(&sample);
}

TEST(a_reload_is_the_servers_word_or_else_a_long_wait_that_is_no_computing) {
    const unsigned loaded = SAMPLE_MODEL_LOADED, unloaded = SAMPLE_MODEL_UNLOADED;
    assert_reloads(reply(9, 40, 2, 1), reply(9, 900, 2, 1), 1, 860);
    assert_reloads(reply(9, 40, 2, 1), reply(9, 130, 2, 1), 0, 0);
    assert_reloads(timed(40, "prompt", 35, 0), timed(900, "prompt", 890, 0), 0, 0);
    assert_reloads(timed(40, "prompt", 35, loaded), timed(900, "prompt", 35, loaded), 0, 0);
    assert_reloads(timed(40, "prompt", 35, loaded), timed(60, "prompt", 35, unloaded), 1, 20);
    assert_reloads(timed(300, "load", 250, 0), timed(900, "load", 280, 0), 0, 0);
    assert_reloads(timed(300, "load", 250, loaded), timed(900, "load", 800, loaded), 1, 600);
    /* With a keep-alive of 0, every request loads the model. */
    assert_reloads(timed(850, "load", 800, unloaded), timed(840, "load", 790, unloaded), 1, 790);
}

/* The times of a token at 1,024 to 8,192 tokens, each known to within the factor `margin`. */
static DepthCurve curve_of(const double times_ms[4], double margin) {
    Measurement *measurements = xcalloc(4, sizeof *measurements);
    for (size_t i = 0; i < 4; i++) {
        double rate = 1000 / times_ms[i];
        snprintf(measurements[i].spec.name, sizeof measurements[i].spec.name, "long@d%d", 1024 << i);
        measurements[i].complete = true;
        measurements[i].result_count = 1;
        measurements[i].results->figures[METRIC_GEN_TPS] = (Estimate){rate, rate / margin, rate * margin};
    }
    DepthCurve curve =
        depth_curve(&(Run){.measurements = measurements, .measurement_count = 4}, 0, METRIC_GEN_TPS);
    free(measurements);
    return curve;
}

TEST(a_curve_breaks_at_a_cliff_and_not_on_a_line_or_by_drift) {
    assert_int_equal(curve_of((double[]){10, 20, 40, 80}, 1.05).breaks_at, 0);
    assert_int_equal(curve_of((double[]){12, 10, 19, 24}, 1.05).breaks_at, 0);
    DepthCurve cliff = curve_of((double[]){10, 11, 40, 45}, 1.05);
    assert_true(cliff.is_sure && cliff.breaks_at == 4096 && cliff.last_sound == 2048 &&
                cliff.deepest == 8192);
    assert_float_equal(cliff.expected, 1000 / 13.0, 1e-4);
    DepthCurve doubtful = curve_of((double[]){10, 11, 40, 45}, 3);
    assert_true(!doubtful.is_sure && doubtful.breaks_at == 4096);
    DepthCurve one_sample = curve_of((double[]){10, 11, 40, 45}, NAN);
    assert_true(!one_sample.is_sure && one_sample.breaks_at == 4096);
}

RUN_TESTS(T(the_cached_share_is_the_targets_count_or_else_follows_from_the_times),
          T(a_longer_answer_does_not_make_a_task_slower),
          T(a_schema_is_set_against_the_free_reply_and_against_its_first_use),
          T(drafts_give_their_share_and_the_tokens_of_a_step),
          T(an_image_costs_what_it_adds_to_the_text_alone),
          T(a_reload_is_the_servers_word_or_else_a_long_wait_that_is_no_computing),
          T(a_curve_breaks_at_a_cliff_and_not_on_a_line_or_by_drift))
