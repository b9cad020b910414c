/* The statistics of a paired profile, on simulated samples whose true times are known. */
#include <stdio.h>

#include "common/util/text.h"
#include "results/record/run.h"
#include "results/stats/profile/growth.h"
#include "tests/support/support.h"

#define SAMPLE_MS 0.5
enum { TOKENS = 20, FUNCTIONS = 24 };

/* A stack's names are separated by ';'. A leading '~' marks a runtime's frame, and '@' a busy wait. */
typedef struct {
    const char *stack;
    double ms[2]; /* for a token */
} Truth;

typedef struct {
    double side_sd;     /* of the logarithm of a side's speed in a block */
    double function_sd; /* the same for each function by itself */
    double start_sd;    /* the same, but drawn only once, for blocks that use one start */
} Noisiness;

static const Noisiness USUAL = {0.02, 0.03, 0};

static double poisson(Rng *rng, double mean) {
    if (mean > 30)
        return fmax(round(mean + sqrt(mean) * random_normal(rng)), 0);
    double count = 0, product = rng_unit(rng);
    for (; product > exp(-mean); count++)
        product *= rng_unit(rng);
    return count;
}

static void add_time(Profile *profile, size_t side, const char *stack, double ms) {
    Strings names = {0};
    strings_split(&names, stack, ";");
    Frame frames[8];
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        FrameKind kind = *name == '~' ? FRAME_RUNTIME : *name == '@' ? FRAME_SPIN : FRAME_CODE;
        frames[i] = (Frame){name + (kind != FRAME_CODE), kind};
    }
    if (ms > 0)
        profile_add(profile, side, frames, names.count, ms);
    strings_release(&names);
}

/* Adds blocks as the profiler does, until it is settled. With a `slowdown` of 0 it goes on longest. */
static Growths simulate(const Truth *truths, size_t count, Noisiness noise, double slowdown,
                        size_t most_blocks, Rng *rng) {
    Profile profile;
    profile_init(&profile, "tg20", PROFILED_GENERATION);
    profile.sample_ms = SAMPLE_MS;
    profile.one_start = noise.start_sd > 0;
    double of_start[2][FUNCTIONS];
    for (size_t i = 0; i < 2 * count; i++)
        of_start[i % 2][i / 2] = noise.start_sd * random_normal(rng);
    Growths growths = {0};
    do {
        double common = 0.15 * random_normal(rng);
        for (size_t side = BASE; side <= HEAD; side++) {
            double of_side = common + noise.side_sd * random_normal(rng);
            for (size_t i = 0; i < count; i++) {
                double factor = exp(of_side + of_start[side][i] + noise.function_sd * random_normal(rng));
                add_time(&profile, side, truths[i].stack,
                         SAMPLE_MS * poisson(rng, factor * truths[i].ms[side] * TOKENS / SAMPLE_MS));
            }
            profile_add_tokens(&profile, side, TOKENS, 1);
        }
        profile_end_block(&profile);
        growths_release(&growths);
        growths = profile_growths(&profile, 1, profile.blocks == most_blocks);
    } while (profile.blocks < most_blocks && !profile_is_settled(&profile, &growths, slowdown));
    profile_release(&profile);
    return growths;
}

/* Functions whose times fall off as a real engine's do, and add up to about 20 ms. */
static void fill_engine(Truth truths[FUNCTIONS]) {
    static char names[FUNCTIONS][16];
    for (size_t i = 0; i < FUNCTIONS; i++) {
        snprintf(names[i], sizeof names[i], "main;f%zu", i);
        double ms = 7.5 / pow((double)i + 1, 1.3);
        truths[i] = (Truth){names[i], {ms, ms}};
    }
}

static size_t count_sure(const Growths *growths) {
    size_t count = 0;
    for (size_t i = 0; i < growths->count; i++)
        count += growths->items[i].sure;
    return count;
}

static const Growth *first_sure(const Growths *growths) {
    for (size_t i = 0; i < growths->count; i++)
        if (growths->items[i].sure)
            return &growths->items[i];
    fail_at(__FILE__, __LINE__, "nothing surely grew");
}

TEST(unchanged_code_is_seldom_said_to_grow_however_often_it_is_analysed) {
    enum { RUNS = 200 };
    const Noisiness kinds[] = {USUAL, {0.15, 0.1, 0}, {0.02, 0.03, 0.03}};
    Truth truths[FUNCTIONS];
    fill_engine(truths);
    Rng rng = {1};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        size_t alarms = 0;
        for (size_t run = 0; run < RUNS; run++) {
            Growths growths =
                simulate(truths, FUNCTIONS, kinds[kind], 0, run % 4 ? 12 : MOST_PROFILE_BLOCKS, &rng);
            alarms += count_sure(&growths) > 0;
            growths_release(&growths);
        }
        print_message("noise %zu: %zu false alarms in %d runs\n", kind, alarms, RUNS);
        REQUIRE(alarms <= 0.025 * RUNS, "%zu false alarms", alarms);
    }
}

TEST(a_function_that_adds_a_tenth_comes_first_and_all_the_intervals_hold) {
    enum { RUNS = 120 };
    Rng rng = {2};
    size_t right = 0, missed_bounds = 0;
    for (size_t run = 0; run < RUNS; run++) {
        Truth truths[FUNCTIONS];
        fill_engine(truths);
        size_t planted = run % FUNCTIONS;
        truths[planted].ms[HEAD] += 2;
        Growths growths = simulate(truths, FUNCTIONS, USUAL, 0.1, MOST_PROFILE_BLOCKS, &rng);
        const char *name = truths[planted].stack + strlen("main;");
        right += count_sure(&growths) && text_equal(first_sure(&growths)->name, name);
        bool holds = true;
        for (size_t i = 0; i < growths.count; i++) {
            /* The noise is log-normal, which raises the mean a little. */
            double truth = text_equal(growths.items[i].name, name) ? 2 * 1.012 : 0;
            holds &= growths.items[i].low <= truth && truth <= growths.items[i].high;
        }
        missed_bounds += !holds;
        growths_release(&growths);
    }
    print_message("right in %zu of %d runs; a bound was wrong in %zu\n", right, RUNS, missed_bounds);
    REQUIRE(right >= 0.95 * RUNS && missed_bounds <= 0.05 * RUNS, "%zu right, %zu missed", right,
            missed_bounds);
}

#define SIMULATE(slowdown, ...)                                                                              \
    simulate((const Truth[]){__VA_ARGS__}, COUNT_OF(((const Truth[]){__VA_ARGS__})), USUAL, slowdown,        \
             MOST_PROFILE_BLOCKS, &(Rng){3})

TEST(a_neighbour_that_doubles_leaves_a_function_as_it_was) {
    Growths growths = SIMULATE(0.5, {"main;a", {5, 5}}, {"main;b", {5, 10}});
    assert_int_equal(count_sure(&growths), 1);
    assert_string_equal(growths.items->name, "b");
    assert_near(growths.items->growth_ms, 5, 1);
    for (size_t i = 0; i < growths.count; i++)
        if (text_equal(growths.items[i].name, "a"))
            assert_true(growths.items[i].low < 0 && growths.items[i].high > 0);
    growths_release(&growths);
}

TEST(time_that_only_moved_is_no_growth) {
    Growths moves[] = {
        SIMULATE(0, {"main;run", {5, 5}}, {"main;run;old_name", {4, 0}}, {"main;run;new_name", {0, 4}}),
        SIMULATE(0, {"main;run", {5, 9}}, {"main;run;inlined", {4, 0}}),
        SIMULATE(0, {"main;run", {9, 5}}, {"main;run;split_off", {0, 4}}),
        SIMULATE(0, {"main;a", {2, 4}}, {"main;b", {2, 4}}, {"main;a;both", {2, 0}}, {"main;b;both", {2, 0}}),
        SIMULATE(0, {"[stripped]", {9, 0}}, {"main;a", {0, 5}}, {"main;b", {0, 4}}),
    };
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        REQUIRE(!count_sure(&moves[i]), "in move %zu, %s grew", i, first_sure(&moves[i])->name);
        growths_release(&moves[i]);
    }
}

TEST(a_renamed_function_is_set_against_its_old_self) {
    Growths growths = SIMULATE(0.3, {"main;run", {5, 5}}, {"main;run;old", {4, 0}}, {"main;run;new", {0, 7}});
    const Growth *growth = first_sure(&growths);
    assert_string_equal(growth->name, "new");
    assert_string_equal(growth->replaces, "old");
    assert_near(growth->growth_ms, 3, 0.7);
    assert_string_equal(growth->callers.items[0], "run");
    growths_release(&growths);
}

TEST(a_new_function_is_named_and_a_rename_beside_it_is_not) {
    Growths growths = SIMULATE(0.5, {"main;run", {3, 3}}, {"main;run;old", {4, 0}}, {"main;run;new", {0, 4}},
                               {"main;run;added", {0, 6}});
    assert_int_equal(count_sure(&growths), 1);
    assert_string_equal(first_sure(&growths)->name, "added");
    assert_null(first_sure(&growths)->replaces);
    growths_release(&growths);
}

TEST(the_runtime_is_charged_to_its_caller_and_spinning_is_no_work) {
    Growths growths =
        SIMULATE(1, {"main;sort;less", {1, 1}}, {"main;sort;less;~snprintf;~__printf_fp", {0, 5}},
                 {"main;work", {5, 5}}, {"main;work;@barrier;~sched_yield", {1, 7}});
    assert_int_equal(count_sure(&growths), 2);
    const Growth *spinning = &growths.items[0], *function = &growths.items[1];
    assert_int_equal(spinning->kind, TIME_SPINNING);
    assert_string_equal(spinning->name, "barrier");
    assert_string_equal(function->name, "less");
    assert_string_equal(function->mostly_in, "snprintf");
    growths_release(&growths);
}

RUN_TESTS(T(unchanged_code_is_seldom_said_to_grow_however_often_it_is_analysed),
          T(a_function_that_adds_a_tenth_comes_first_and_all_the_intervals_hold),
          T(a_neighbour_that_doubles_leaves_a_function_as_it_was), T(time_that_only_moved_is_no_growth),
          T(a_renamed_function_is_set_against_its_old_self),
          T(a_new_function_is_named_and_a_rename_beside_it_is_not),
          T(the_runtime_is_charged_to_its_caller_and_spinning_is_no_work))
