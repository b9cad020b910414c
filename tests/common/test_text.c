/* Tests of the text helpers: UTF-8, quoting, JSON, regular expressions, secrets, wrapping and suggestions. */
#include "common/formats/json.h"
#include "common/os/child.h"
#include "common/terminal/text_wrap.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "tests/support/support.h"

TEST(a_split_character_waits_and_a_broken_one_is_replaced) {
    Buf out = {0};
    assert_int_equal(utf8_add_valid(&out, "a\xE2\x82", 3, true), 1);
    assert_string_equal(out.data, "a");
    /* An overlong slash, a surrogate, and a character that never ends. */
    const char broken[] = "\xC0\xAF|\xED\xA0\x80|\xE2\x82\xAC|\xF0\x9F";
    utf8_add_valid(&out, broken, strlen(broken), false);
    assert_string_equal(out.data, "a\uFFFD\uFFFD|\uFFFD\uFFFD\uFFFD|\u20AC|\uFFFD\uFFFD");
    buf_release(&out);
}

TEST(shown_text_cannot_steer_a_terminal) {
    Buf out = {0};
    utf8_add_printable(&out, "a\033[2J\r\xC2\x9B\n\u00E9", "\n");
    assert_string_equal(out.data, "a [2J  \n\u00E9");
    buf_release(&out);
}

TEST(a_quoted_word_reaches_the_command_unchanged) {
    const char *words[] = {"", "two words", "it's", "$(echo no) `echo no` $HOME \\ * ~", "a\nb"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        Buf command = {0}, output = {0};
        buf_puts(&command, "printf %s ");
        shell_quote(&command, words[i]);
        assert_true(child_capture(command.data, NULL, &output));
        assert_string_equal(buf_text(&output), words[i]);
        buf_release(&command);
        buf_release(&output);
    }
}

TEST(json_with_anything_after_it_is_refused) {
    assert_null(json_parse("{} x", 4));
    assert_null(json_parse("{}{}", 4));
    cJSON *json = json_parse("{} \r", 4);
    assert_non_null(json);
    cJSON_Delete(json);
}

TEST(a_regex_gives_its_groups_and_sees_the_text_before_the_offset) {
    Regex regex = {.pattern = "(-)?\\b(\\d+) ms"};
    const char *text = "12 ms, 345 ms";
    RegexMatch match;
    assert_true(regex_find(&regex, text, strlen(text), 1, &match));
    assert_int_equal(match.start, 7);
    assert_null(match.groups[1].start);
    assert_int_equal(match.groups[2].length, 3);
    assert_false(regex_find(&regex, text, strlen(text) - 1, 1, NULL));
    assert_false(regex_match_at(&regex, text, strlen(text), 6, NULL));
    assert_true(regex_match_at(&regex, text, strlen(text), 7, NULL));
    regex_release(&regex);
}

TEST(half_a_surrogate_pair_is_a_broken_character_and_not_broken_json) {
    const char *text = "\"\\udcc3 \\ud83d\\ude00 \\\\ud800 \\ud83d\"";
    cJSON *json = json_parse(text, strlen(text));
    assert_string_equal(cJSON_GetStringValue(json), "\uFFFD \U0001F600 \\ud800 \uFFFD");
    cJSON_Delete(json);
}

TEST(secrets_are_removed_and_settings_are_kept) {
    setenv("SOME_API_KEY", "from-the-environment", 1);
    const char *cases[][2] = {
        {"HF_TOKEN=hf_abcdefghij run --x", "HF_TOKEN=*** run --x"},
        {"run --api-key 'sk long key' --password=a b", "run --api-key '***' --password=*** b"},
        {"curl -H 'Authorization: Bearer abcdefghij' https://me:pw@host/a@b",
         "curl -H 'Authorization: Bearer ***' https://me:***@host/a@b"},
        {"{\"api_key\":\"abc\\\"defghij\",\"secret\":12,\"n\":1}",
         "{\"api_key\":\"***\",\"secret\":12,\"n\":1}"},
        {"run from-the-environment", "run ***"},
        {"run --ms-per-token 5 --tokenizer tokenizer.json --api-key $SOME_API_KEY", NULL},
        {"unknown key something-long at http://host:8080/", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *redacted = secrets_redact(cases[i][0]);
        assert_string_equal(redacted, cases[i][1] ? cases[i][1] : cases[i][0]);
        free(redacted);
    }
}

/* Reading to the end of the value at each key would take quadratic time. */
TEST(a_megabyte_of_references_to_keys_is_kept) {
    Buf text = {0};
    while (text.length < 1 << 20)
        buf_puts(&text, "key=$");
    char *redacted = secrets_redact(text.data);
    assert_true(text_equal(redacted, text.data));
    free(redacted);
    buf_release(&text);
}

TEST(lines_break_at_spaces_and_count_cells) {
    const char *cases[][2] = {{"", ""},
                              {"one two three", "one two|three"},
                              {"a /a/long/path b", "a|/a/long/path|b"},
                              {"\u4E00\u4E8C \u4E09\u56DB", "\u4E00\u4E8C|\u4E09\u56DB"},
                              {"cafe\u0301 \u00B11", "cafe\u0301 \u00B11"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Strings lines = {0};
        text_wrap(cases[i][0], 7, &lines);
        char *joined = strings_join(&lines, "|");
        assert_string_equal(joined, cases[i][1]);
        free(joined);
        strings_release(&lines);
    }
    assert_int_equal(text_bytes_in_width("a\u4E00\u4E8C", 4), 4);
}

TEST(only_a_near_name_is_suggested) {
    Strings known = {0};
    strings_split(&known, "run threads threshold require_gpu", " ");
    const char *cases[][2] = {
        {"rnu", "run"}, {"THREDS", "threads"}, {"thresh", "threshold"}, {"require-gup", "require_gpu"},
        {"thr", NULL},  {"r", NULL},           {"walk", NULL},          {"fun", NULL},
        {"", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(text_equal(text_nearest(cases[i][0], &known), cases[i][1]));
    strings_release(&known);
}

RUN_TESTS(T(half_a_surrogate_pair_is_a_broken_character_and_not_broken_json),
          T(lines_break_at_spaces_and_count_cells), T(only_a_near_name_is_suggested),
          T(a_split_character_waits_and_a_broken_one_is_replaced), T(shown_text_cannot_steer_a_terminal),
          T(a_quoted_word_reaches_the_command_unchanged), T(json_with_anything_after_it_is_refused),
          T(a_regex_gives_its_groups_and_sees_the_text_before_the_offset),
          T(secrets_are_removed_and_settings_are_kept), T(a_megabyte_of_references_to_keys_is_kept))
