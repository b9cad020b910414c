/* Tests of INI files and of the option tables that they share with the command line. */
#include "common/options/ini.h"
#include "tests/support/support.h"

typedef struct {
    const char *start;
    int64_t count;
    double time_s, share_pct;
    bool on;
    Strings env;
} Values;

static const Option KEYS[] = {
    {"start", "", OPTION_TEXT, offsetof(Values, start), "", 0, 0},
    {"max_count", "N", OPTION_INTEGER, offsetof(Values, count), "", 1, 10},
    {"time", "", OPTION_SECONDS, offsetof(Values, time_s), "", 0, 1e6},
    {"share", "", OPTION_PERCENT, offsetof(Values, share_pct), "", 0, 100},
    {"on", "", OPTION_FLAG, offsetof(Values, on), "", 0, 0},
    {"env", "", OPTION_LIST, offsetof(Values, env), "", 0, 0},
    {0},
};
static const OptionGroup GROUPS[] = {{KEYS, 0}, {0}};
static Ini ini;
static Values values;

static bool load(const void *bytes, size_t size) {
    ini_release(&ini);
    options_release(GROUPS, &values);
    values = (Values){0};
    const char *path = scratch("file.ini");
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write");
    return ini_read(&ini, path, &err) && ini_apply(&ini, &ini.sections[0], GROUPS, &values, &err);
}

static bool load_text(const char *text) {
    return load(text, strlen(text));
}

TEST(a_value_runs_to_the_end_of_its_line) {
    char *command = xprintf("a ; b # c = %0900d", 7),
         *text = xprintf("# note\n[target x]\n; note\nstart = %s  \n", command);
    assert_ok(load_text(text));
    assert_string_equal(values.start, command);
    assert_string_equal(ini.sections[0].name, "x");
    free(command);
    free(text);
}

TEST(values_take_units_and_any_letter_case) {
    assert_ok(load_text("[s]\nMax-Count=3\nTIME = 1.5m\nshare = 2.5 %\non = Yes\nenv = A=1\nenv = B=2"));
    assert_int_equal(values.count, 3);
    assert_near(values.time_s, 90, 0);
    assert_near(values.share_pct, 2.5, 0);
    assert_true(values.on);
    assert_int_equal(values.env.count, 2);
}

TEST(windows_and_mac_files_read_the_same) {
    const char *texts[] = {"\xEF\xBB\xBF[s]\r\nstart = \xC3\xA9\r\n", "[s]\rstart = \xC3\xA9\r",
                           "[s]\nstart\xC2\xA0=\xC2\xA0\xC3\xA9"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_ok(load_text(texts[i]));
        assert_string_equal(values.start, "\xC3\xA9");
    }
    static const uint16_t WIDE[] = u"\uFEFF[s]\r\nstart = \u00E9\U0001F600";
    assert_ok(load(WIDE, sizeof WIDE - 2));
    assert_string_equal(values.start, "\xC3\xA9\xF0\x9F\x98\x80");
}

TEST(mistakes_name_their_line_and_cause) {
    const char *cases[][2] = {
        {"[s]\n\nmax_cuont = 3", "file.ini:3: unknown key 'max_cuont'; did you mean 'max_count'?"},
        {"[s]\r\nmax_count = 11", "file.ini:2: max_count: 11 is outside the range 1 to 10"},
        {"[s]\nmax_count = 3 # three", "a comment needs a line of its own"},
        {"[s]\nshare = 2,5", "decimal point"},
        {"[s]\nshare = \"2\"", "without quotes"},
        {"[s]\nshare = nan", "expected a number"},
        {"[s]\ntime = 1\ntime = 2", "file.ini:3: time is already set on line 2"},
        {"[s]\n[S]", "file.ini:2: this section is already on line 1"},
        {"time = 1", "before any [section]"},
        {"[s", "closing ']'"},
        {"[s]\ntime 1", "expected 'key = value'"},
        {"[s]\nstart = caf\xE9", "file.ini:2: the line is not valid UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(load_text(cases[i][0]), cases[i][1]);
}

TEST(the_command_line_uses_the_same_table) {
    Values parsed = {0};
    Strings operands = {0};
    char *good[] = {"a", "--max-count=4", "--start", "--on", "--on", "--", "--time"};
    assert_ok(options_parse(GROUPS, &parsed, COUNT_OF(good), good, &operands, &err));
    assert_int_equal(parsed.count, 4);
    assert_string_equal(parsed.start, "--on");
    assert_true(parsed.on);
    assert_int_equal(operands.count, 2);
    assert_refused(options_parse(GROUPS, &parsed, 1, (char *[]){"--max-count"}, &operands, &err),
                   "needs a value");
    assert_refused(options_parse(GROUPS, &parsed, 1, (char *[]){"--max-cout"}, &operands, &err),
                   "'--max-count'?");
    strings_release(&operands);
}

RUN_TESTS(T(a_value_runs_to_the_end_of_its_line), T(values_take_units_and_any_letter_case),
          T(windows_and_mac_files_read_the_same), T(mistakes_name_their_line_and_cause),
          T(the_command_line_uses_the_same_table))
