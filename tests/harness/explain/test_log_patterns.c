/* The tables of log patterns, and the numbers that their regular expressions read. */
#include <string.h>

#include "harness/explain/logs/formats.h"
#include "tests/support/support.h"

static double value_of(LogPattern *pattern, const char *text) {
    LogMatch match;
    assert_true(log_pattern_match(pattern, text, text + strlen(text), &match));
    return match.values[0];
}

/* A pattern is compiled only when a log has its first word, so a mistake could otherwise stay hidden. */
TEST(every_pattern_compiles_and_starts_with_literal_text) {
    LogPatterns patterns = log_patterns();
    assert_true(patterns.count > 100);
    for (LogPattern *pattern = patterns.items; pattern < patterns.items + patterns.count; pattern++) {
        const char *empty = "";
        assert_false(log_pattern_match(pattern, empty, empty, &(LogMatch){0}));
        char *literal = log_pattern_literal(pattern);
        if (strlen(literal) < 3)
            fail_msg("too little literal text: %s", pattern->regex);
        free(literal);
    }
}

TEST(every_file_of_patterns_loads) {
    Error err;
    if (!log_formats_check(&err))
        fail_msg("%s", err.message);
}

TEST(numbers_are_read_in_any_locale_and_sizes_in_mib) {
    static LogPattern count = {.regex = "n = {count}"}, real = {.regex = "{real} ms"},
                      size = {.regex = "{size}"};
    assert_near(value_of(&count, "n=32,000"), 32000, 0);
    assert_near(value_of(&count, "n\n =  4096, 128"), 4096, 0);
    assert_near(value_of(&real, "1.234,5 ms"), 1234.5, 0);
    assert_near(value_of(&real, "1,234.5ms"), 1234.5, 0);
    assert_near(value_of(&real, "1 234,5 ms"), 1234.5, 0);
    assert_true(isnan(value_of(&real, "-nan(ind) ms")));
    assert_near(value_of(&size, "1.5 GiB"), 1536, 0);
    assert_near(value_of(&size, "512 KiB"), 0.5, 0);
}

RUN_TESTS(T(every_pattern_compiles_and_starts_with_literal_text), T(every_file_of_patterns_loads),
          T(numbers_are_read_in_any_locale_and_sizes_in_mib))
