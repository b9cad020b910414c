/* What the C tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* A file defines each test with TEST(name), and ends with RUN_TESTS(T(name), ...). A test that is missing
 * from that list is an unused function, which the build treats as an error. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

#define RUN_TESTS(...)                                                                                       \
    int main(void) {                                                                                         \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                                     \
        return cmocka_run_group_tests(tests, NULL, remove_scratch);                                          \
    }
#define T(name) cmocka_unit_test(name)

/* Fails the test. Unlike cmocka's fail(), this tells the compiler and clang-tidy that it does not return. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))

/* Unlike assert_float_equal, this fails on NaN. */
#define assert_near(got, expected, tolerance)                                                                \
    REQUIRE(fabs((double)(got) - (expected)) <= (tolerance), "%s is %.12g, not %.12g", #got, (double)(got),  \
            (double)(expected))
#define assert_contains(text, part) REQUIRE(strstr(text, part), "'%s' is not in '%s'", part, text)

/* For calls that take `&err`. */
extern Error err;
#define assert_ok(call) REQUIRE(call, "%s", err.message)
#define assert_refused(call, cause)                                                                          \
    (REQUIRE(!(call), "%s did not fail", #call), assert_contains(err.message, cause))

/* A path in a temporary folder, which is removed with everything in it when the tests end. */
const char *scratch(const char *name);
void scratch_write(const char *name, const char *text);
int remove_scratch(void **state);
/* The path of synthetic:tiny:TYPE, which is written in the temporary folder. */
const char *tiny_model(const char *type);
/* A standard normal value. */
double random_normal(Rng *rng);
