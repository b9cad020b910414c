/* From a function that grew to the line of a diff. */
#include "common/util/text.h"
#include "harness/profile/changed_lines.h"
#include "tests/support/support.h"

#define FILE_HEADING(name)                                                                                   \
    "diff --git a/" name " b/" name "\n--- a/" name "\n+++ b/" name "\n@@ -1,9 +1,9 @@\n"

/* clang-format off */
static const char DIFF[] =
    FILE_HEADING("notes.md")
    "+pick(x) {\n+    slow();\n" /* no source */
    FILE_HEADING("src/a b.c")
    "+#include <stdio.h>\n" /* 1 */
    " static bool less(int a,\n"
    "                  int b)\n"
    " {\n"
    "+    /* snprintf is cheap */\n" /* 5 */
    "+    char why[9];\n"
    "+    snprintf(why, 9, \"%d\", a);\n"
    "     return a < b;\n"
    " }\n"
    " int pick(int *all) {\n" /* 10 */
    "     return less(all[0], all[1]);\n"
    " }\n"
    " void step(void) {\n"
    "+    steps++;\n"
    "+    matmul();\n" /* 15 */
    " }\n"
    " void lookup(void) {\n"
    "-    if (cached) return;\n"
    "     compute();\n" /* 18 */
    " }\n"
    FILE_HEADING("lib.rs")
    " impl Sampler {\n"
    "     pub(crate) fn top_k<T>(&self) -> u32 {\n"
    "         v.sort_by(|a, b| {\n"
    "+            format!(\"{a}\");\n"
    "         })\n"
    "     }\n"
    FILE_HEADING("x.go")
    " func (s *Runner) Decode(n int) error {\n"
    "+\ttime.Now()\n"
    " }\n"
    FILE_HEADING("m.py")
    " class Model(Base):\n"
    "     def forward(self):\n"
    "+        check()\n";
/* clang-format on */

static void assert_joined(const char *name, const char *mostly_in, const char *caller, const char *expected) {
    Growths growths = {0};
    Growth *growth = PUSH(growths.items, growths.count);
    *growth = (Growth){.name = xstrdup(name), .mostly_in = xstrdup(mostly_in), .sure = true};
    if (caller)
        strings_add(&growth->callers, caller);
    growths_join_diff(&growths, DIFF);
    char *place =
        growth->file ? xprintf("%s:%zu %s", growth->file, growth->line, growth->changed_function) : NULL;
    REQUIRE(text_equal(place, expected), "%s leads to %s", name, place ? place : "nothing");
    free(place);
    growths_release(&growths);
}

TEST(the_line_that_calls_what_grew_is_chosen) {
    assert_joined("less", "snprintf", NULL, "src/a b.c:7 less");
    assert_joined("matmul", NULL, "step", "src/a b.c:15 step");
}

TEST(a_function_that_was_inlined_is_found_from_the_one_that_holds_it) {
    assert_joined("pick", "snprintf", NULL, "src/a b.c:7 less");
}

TEST(a_removed_line_stands_at_the_one_that_follows) {
    assert_joined("compute", NULL, "lookup", "src/a b.c:18 lookup");
}

TEST(other_languages_names_find_their_definitions) {
    assert_joined("ns::Cache<std::pair<int, int> >::lookup", NULL, NULL, "src/a b.c:18 lookup");
    assert_joined("ns::step(int)::{lambda()#1}::operator()", NULL, NULL, "src/a b.c:15 step");
    assert_joined("<engine::Sampler>::top_k::{{closure}}", NULL, NULL, "lib.rs:4 top_k");
    assert_joined("example.com/x/runner.(*Runner).Decode.func1", NULL, NULL, "x.go:2 Decode");
    assert_joined("py::Model.forward:/srv/m.py", NULL, NULL, "m.py:3 forward");
}

TEST(a_function_that_the_change_does_not_reach_gets_no_line) {
    assert_joined("attention", NULL, "main", NULL);
    assert_joined("[libblas.so]", NULL, NULL, NULL);
}

RUN_TESTS(T(the_line_that_calls_what_grew_is_chosen),
          T(a_function_that_was_inlined_is_found_from_the_one_that_holds_it),
          T(a_removed_line_stands_at_the_one_that_follows), T(other_languages_names_find_their_definitions),
          T(a_function_that_the_change_does_not_reach_gets_no_line))
