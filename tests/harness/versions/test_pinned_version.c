/* A version's text is stored by bisections and keys the cache of builds, so it is checked letter
 * for letter. */
#include "harness/versions/pinned_version.h"
#include "tests/support/support.h"

static void assert_text(char *text, const char *expected) {
    assert_string_equal(text, expected);
    free(text);
}

TEST(typed_pins_become_lines_of_the_text_and_come_back_in_the_label) {
    PinnedVersion version = pinned_version_from_text("0123456789");
    assert_ok(pinned_version_add_typed_pins(&version, "+deps/c++ lib=abcdef12+=99887766", &err));
    assert_text(pinned_version_text(&version), "0123456789\ndeps/c++ lib=abcdef12\n=99887766");
    assert_text(pinned_version_label(&version, 4), "0123+deps/c++ lib=abcd+=9988");
    assert_string_equal(pinned_version_dependency(&version), "99887766");
    pinned_version_release(&version);
}

TEST(a_stored_text_gives_each_pin_its_kind) {
    PinnedVersion version = pinned_version_from_text("0123\n..=ff00\na=b/lib=abcd");
    assert_string_equal(version.commit, "0123");
    assert_int_equal(version.pin_count, 2);
    assert_int_equal(version.pins[0].kind, PIN_UNCOMMITTED);
    assert_int_equal(version.pins[1].kind, PIN_SUBMODULE);
    assert_string_equal(version.pins[1].path, "a=b/lib");
    assert_null(pinned_version_dependency(&version));
    pinned_version_release(&version);
}

TEST(a_typed_pin_needs_a_commit_id) {
    static const char *const BAD[] = {"+lib", "+lib=", "+lib=main", "=abcd", "+a\nb=abcd"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        PinnedVersion version = pinned_version_from_text("0123");
        assert_refused(pinned_version_add_typed_pins(&version, BAD[i], &err), "is not +PATH=COMMIT");
        pinned_version_release(&version);
    }
}

RUN_TESTS(T(typed_pins_become_lines_of_the_text_and_come_back_in_the_label),
          T(a_stored_text_gives_each_pin_its_kind), T(a_typed_pin_needs_a_commit_id))
