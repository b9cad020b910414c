#include "tests/support/false_steps.h"

#include <stdio.h>

#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/paired_check.h"
#include "results/stats/changepoint/trend.h"
#include "tests/support/replay.h"
#include "tests/support/support.h"

enum { FEWEST = 12, MOST = 50, MOST_SERIES = 40, MOST_RECORDED = 4000 };

typedef struct {
    const MadeSeries *made;
    Rng rng;
    double recorded[MOST_RECORDED];
    size_t recorded_count;
    double values[MOST_SERIES][MOST];
    size_t step_at; /* 0 for none */
    History history;
    StepTally tally;
} Trials;

static double student_4(Rng *rng) {
    double chi_square = -2 * log((1 - rng_unit(rng)) * (1 - rng_unit(rng)));
    return random_normal(rng) / sqrt(chi_square / 2);
}

static void make_walk(double *noise, double share, Rng *rng) {
    double level = 0;
    for (size_t i = 0; i < MOST; i++) {
        level += sqrt(share) * random_normal(rng);
        noise[i] = (level + sqrt(1 - share) * random_normal(rng)) / sqrt(1 - share / 2);
    }
}

static void make_autoregressive(double *noise, double correlation, double (*draw)(Rng *), Rng *rng) {
    double level = random_normal(rng);
    for (size_t i = 0; i < MOST; i++) {
        level = correlation * level + sqrt(1 - correlation * correlation) * draw(rng);
        noise[i] = level / sqrt(1 - correlation);
    }
}

static void make_smooth(double *noise, size_t width, Rng *rng) {
    double draws[2 * MOST];
    for (size_t i = 0; i < COUNT_OF(draws); i++)
        draws[i] = random_normal(rng) / sqrt((double)width);
    for (size_t i = 0; i < MOST; i++) {
        noise[i] = random_normal(rng);
        for (size_t j = 0; j < MIN(width, MOST); j++)
            noise[i] += 3 * draws[i + j];
        noise[i] /= sqrt(10);
    }
}

static void make_wave(double *noise, double period, Rng *rng) {
    double phase = rng_unit(rng);
    for (size_t i = 0; i < MOST; i++)
        noise[i] =
            (random_normal(rng) + 3 * M_SQRT2 * sin(2 * M_PI * (phase + (double)i / period))) / sqrt(10);
}

static void read_recording(Trials *trials) {
    FILE *file = fopen(trials->made->noise, "r");
    REQUIRE(file, "%s is no form of noise, and no file", trials->made->noise);
    double *values = trials->recorded;
    size_t count = 0;
    for (char line[100]; count < MOST_RECORDED && fgets(line, sizeof line, file);)
        values[count++] = strtod(line, NULL);
    fclose(file);
    MeanEstimate estimate = estimate_mean(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] - estimate.mean) / estimate_standard_deviation(estimate);
    trials->recorded_count = count;
}

/* A recording that is too short is followed back from its end, which adds no jump. */
static void take_recorded(Trials *trials, double *noise) {
    if (!trials->recorded_count)
        read_recording(trials);
    size_t count = trials->recorded_count, there_and_back = 2 * count - 2;
    REQUIRE(count > 1, "the recording is empty");
    for (size_t i = 0, at = rng_below(&trials->rng, there_and_back); i < MOST; i++) {
        noise[i] = trials->recorded[MIN(at, there_and_back - at)];
        at = (at + 1) % there_and_back;
    }
}

static void make_values(Trials *trials, double *values, size_t step_at) {
    const MadeSeries *made = trials->made;
    Rng *rng = &trials->rng;
    if (text_equal(made->noise, "walk"))
        make_walk(values, made->shape, rng);
    else if (text_equal(made->noise, "ar") || text_equal(made->noise, "ar-heavy"))
        make_autoregressive(values, made->shape, text_equal(made->noise, "ar") ? random_normal : student_4,
                            rng);
    else if (text_equal(made->noise, "smooth"))
        make_smooth(values, (size_t)made->shape, rng);
    else if (text_equal(made->noise, "wave"))
        make_wave(values, made->shape, rng);
    else
        take_recorded(trials, values);
    for (size_t i = 0; i < MOST; i++)
        values[i] = 100 * exp(values[i] * made->spread_pct / 100) *
                    (step_at && i >= step_at ? 1 + made->step_pct / 100 : 1);
}

static void add_versions(History *history) {
    history->versions = xcalloc(MOST, sizeof *history->versions);
    for (size_t i = 0; i < MOST; i++) {
        char *id = xprintf("%zu", i);
        *PUSH(history->sources, history->source_count) =
            (RunSource){.version = string_table_keep(&history->ids, id), .place = i};
        free(id);
    }
}

/* Finds the changes in the first `count` points. The series' cases borrow the versions' names. */
static void judge(Trials *trials, size_t count) {
    const MadeSeries *made = trials->made;
    History *history = &trials->history;
    while (history->series_count)
        series_release(&history->series[--history->series_count]);
    for (size_t number = 0; number < (size_t)made->series; number++) {
        Series series = {.target = "made",
                         .case_name = history->sources[number].version,
                         .metric = made->recording || made->step_pct > 0 ? METRIC_TTFT_MS : METRIC_COUNT,
                         .origin = made->recording ? history->sources[0].version : NULL};
        for (uint32_t i = 0; i < count; i++) {
            double value = trials->values[number][i];
            *PUSH(series.points, series.count) = (SeriesPoint){value, .measured = (float)value, .source = i};
        }
        history->series[history->series_count++] = series;
    }
    trend_find(history,
               &(Thresholds){.pct = {METRIC_BIT(METRIC_COUNT), {[METRIC_COUNT] = made->threshold_pct}}});
}

static void compare_across(Trials *trials, const Series *series, const ChangePoint *change_point,
                           size_t due) {
    History *history = &trials->history;
    size_t ends[2], step_at = series->case_name == history->sources[0].version ? trials->step_at : 0;
    paired_check_choose_ends(series, change_point, ends);
    Scenario scenario = {.recording = trials->made->recording,
                         .extra_pct =
                             ends[BASE] < step_at && step_at <= ends[HEAD] ? trials->made->step_pct : 0,
                         .threshold_pct = trials->made->threshold_pct,
                         .other_rows = (double)due - 1};
    const Measurement *measurement = replay_comparison(&scenario, METRIC_BIT(METRIC_TTFT_MS), 0);
    *PUSH(history->comparisons, history->comparison_count) = (VersionComparison){
        .target = series->target,
        .case_name = series->case_name,
        .commits = {history->sources[ends[BASE]].version, history->sources[ends[HEAD]].version},
        .metric = METRIC_TTFT_MS,
        .slowdown = measurement_row(measurement, METRIC_TTFT_MS)->slowdown,
        .by_track = true,
        .of_step = change_point->cause == CAUSE_COMMIT};
    trials->tally.comparisons++;
}

/* Does what `track` does after it has measured. Returns whether it compared anything. */
static bool confirm(Trials *trials) {
    const History *history = &trials->history;
    size_t due = 0;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++)
            due += paired_check_is_due(&series->change_points[i]);
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++)
            if (paired_check_is_due(&series->change_points[i]))
                compare_across(trials, series, &series->change_points[i], due);
    return due > 0;
}

static void look_at_changes(const Trials *trials, bool *has_candidate, bool *has_open) {
    const History *history = &trials->history;
    size_t at = trials->step_at;
    for (size_t number = 0; number < (at ? 1 : history->series_count); number++)
        for (size_t i = 0; i < history->series[number].change_point_count; i++) {
            const ChangePoint *change = &history->series[number].change_points[i];
            if (at && (change->earliest > at + 2 || change->latest + 2 < at))
                continue;
            *has_open |= change->status == CHANGE_OPEN;
            *has_candidate |= change->status == CHANGE_OPEN || change->status >= CHANGE_DOUBTFUL;
        }
}

static void run_trial(Trials *trials) {
    const MadeSeries *made = trials->made;
    size_t count = made->nightly ? MOST : FEWEST + rng_below(&trials->rng, MOST - FEWEST + 1);
    size_t after = made->after ? (size_t)made->after : 3 + rng_below(&trials->rng, count - 5);
    trials->step_at = made->step_pct > 0 ? count - after : 0;
    for (size_t number = 0; number < (size_t)made->series; number++)
        make_values(trials, trials->values[number], number ? 0 : trials->step_at);
    trials->history.comparison_count = 0;
    bool has_candidate = false, has_open = false;
    for (size_t points = made->nightly ? FEWEST : count; points <= count; points++) {
        judge(trials, points);
        if (made->recording && confirm(trials))
            judge(trials, points);
        look_at_changes(trials, &has_candidate, &has_open);
    }
    trials->tally.candidates += has_candidate;
    trials->tally.open += has_open;
}

StepTally false_steps_count(const MadeSeries *made) {
    REQUIRE(made->series >= 1 && made->series <= MOST_SERIES && made->after < FEWEST, "no such history");
    Trials *trials = xcalloc(1, sizeof *trials);
    trials->made = made;
    trials->rng = rng_stream((uint64_t)made->seed, 0);
    add_versions(&trials->history);
    trials->history.series = xcalloc(MOST_SERIES, sizeof(Series));
    if (made->recording)
        replay_begin(&(Scenario){.recording = made->recording, .seed = made->seed});
    for (int64_t trial = 0; trial < made->trials; trial++)
        run_trial(trials);
    if (made->recording)
        replay_end();
    StepTally tally = trials->tally;
    history_release(&trials->history);
    free(trials);
    return tally;
}
