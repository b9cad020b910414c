/* Runs the kernel checker on each instruction set that this CPU has, and on deliberately broken kernels. */
#include "engine/cpu/check.h"
#include "tests/support/support.h"

TEST(every_supported_level_matches_the_reference) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa))
            continue;
        Kernels kernels = kernels_for(isa);
        CheckResult results[CHECK_COUNT];
        kernels_check(&kernels, results);
        for (size_t i = 0; i < CHECK_COUNT; i++)
            REQUIRE(results[i].passed && results[i].cases, "%s %s is off by %g", isa_name(isa),
                    results[i].kernel, results[i].worst_error);
    }
}

static void drops_the_last_column(const MatmulArgs *matmul) {
    MatmulArgs shorter = *matmul;
    shorter.columns -= shorter.columns > 1000;
    kernels_for(ISA_PORTABLE).matmul[WEIGHT_F32](&shorter);
}

static void writes_past_its_rows(const MatmulArgs *matmul) {
    kernels_for(ISA_PORTABLE).matmul[WEIGHT_Q8_0](matmul);
    matmul->out[matmul->panels * PANEL_ROWS] = 0;
}

static float gives_nan_for_odd_lengths(float *values, size_t count, float scale, float *largest) {
    float total = kernels_for(ISA_PORTABLE).online_softmax(values, count, scale, largest);
    return count == 9 ? NAN : total;
}

TEST(the_checker_finds_planted_faults_and_blames_only_them) {
    Kernels kernels = kernels_for(ISA_PORTABLE);
    kernels.matmul[WEIGHT_F32] = drops_the_last_column;
    kernels.matmul[WEIGHT_Q8_0] = writes_past_its_rows;
    kernels.online_softmax = gives_nan_for_odd_lengths;
    CheckResult results[CHECK_COUNT];
    assert_false(kernels_check(&kernels, results));
    for (size_t i = 0; i < CHECK_COUNT; i++)
        assert_int_equal(results[i].passed, i != WEIGHT_F32 && i != WEIGHT_Q8_0 &&
                                                strcmp(results[i].kernel, "online_softmax") != 0);
}

RUN_TESTS(T(every_supported_level_matches_the_reference),
          T(the_checker_finds_planted_faults_and_blames_only_them))
