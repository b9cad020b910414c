/* Tests the AVX-512 kernels on any CPU, by compiling them against emulated/immintrin.h. On a CPU with
 * AVX-512, engine.kernels also tests the real instructions. */
#include "engine/cpu/check.h"
#include "tests/support/support.h"

#if __has_include(<simde/x86/avx512/dpbusd.h>)

#define KERNELS_ROLLED
#define kernels_fill_avx512_matmul kernels_fill_emulated
#include "engine/cpu/avx512_matmul.c" // NOLINT(bugprone-suspicious-include)

TEST(the_avx512_matmuls_match_the_reference) {
    Kernels kernels = kernels_for(ISA_PORTABLE);
    kernels_fill_emulated(&kernels);
    CheckResult results[CHECK_COUNT];
    kernels_check(&kernels, results);
    for (WeightType type = 0; type < WEIGHT_TYPE_COUNT; type++) {
        assert_true(kernels.matmul[type] != kernels_for(ISA_PORTABLE).matmul[type]);
        REQUIRE(results[type].passed, "%s is off by %g", results[type].kernel, results[type].worst_error);
    }
}

RUN_TESTS(T(the_avx512_matmuls_match_the_reference))

#else

int main(void) {
    puts("skipped: this SIMDe has no VNNI; it needs 0.7.4");
    return 77;
}

#endif
