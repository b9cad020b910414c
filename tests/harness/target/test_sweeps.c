/* Which values of a target's keys are sweeps, and the options that a key switches on. */
#include "common/util/text.h"
#include "harness/target/placeholders.h"
#include "harness/target/spec.h"
#include "tests/support/support.h"

static const char PROJECT[] = "[target mine]\n"
                              "start = run {x} {y} {folder} {draft_model} {api_key} {--flash-attn fa}\n"
                              "param = folder=out/bin\n";

/* `expected` has the values that the target's first key takes, with a space after each. */
static void check(const char *text, const char *expected) {
    Project project;
    scratch_write(PROJECT_FILE, PROJECT);
    assert_ok(project_load(&project, scratch(PROJECT_FILE), &err));
    TargetSpecs specs = {0};
    assert_ok(target_specs_add(&specs, text, &project, &err));
    Buf values = {0};
    for (const TargetSpec *spec = specs.items; spec < specs.items + specs.count; spec++) {
        buf_printf(&values, "%s ", strchr(spec->params.items[0], '=') + 1);
        /* A label is for the user to type, so it must name that one combination. */
        TargetSpecs again = {0};
        assert_ok(target_specs_add(&again, spec->label, &project, &err));
        assert_int_equal(again.count, 1);
        assert_string_equal(again.items->params.items[0], spec->params.items[0]);
        target_specs_release(&again);
    }
    assert_string_equal(buf_text(&values), expected);
    buf_release(&values);
    target_specs_release(&specs);
    project_release(&project);
}

TEST(numbers_and_words_are_swept) {
    check("mine,fa=on/off", "on off ");
    check("mine,x=f16/q8_0,y=1/2", "f16 f16 q8_0 q8_0 ");
    check("mine,x=auto/0.5/-1", "auto 0.5 -1 ");
    check("mine,folder=1/2", "1 2 ");
    check("engine,kv_type=f16/q8_0", "f16 q8_0 ");
    check("engine,via=Direct/http", "direct http ");
}

TEST(paths_models_urls_and_secrets_stay_whole) {
    const char *const texts[] = {
        "mine,x=/usr/bin",           "mine,x=./out/bin",     "mine,x=out/bin/",       "mine,x=models/a.gguf",
        "mine,x=~/models",           "mine,x=hf:org/name",   "mine,x=http://host/v1", "mine,x=a b/c",
        "mine,x=(up|down)",          "mine,x=[1]",           "mine,folder=other/bin", "mine,model=org/name",
        "mine,draft_model=org/name", "mine,api_key=abc/def", "engine,name=org/name"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *expected = xprintf("%s ", strchr(texts[i], '=') + 1);
        check(texts[i], expected);
        free(expected);
    }
}

TEST(brackets_list_any_values) {
    check("mine,x=[out/bin]", "out/bin ");
    check("mine,x=[1/2|3/4]", "1/2 3/4 ");
    check("mine,x=[[a/b]]", "[a/b] ");
    check("mine,model=[hf:org/a:q4_0|b.gguf]", "hf:org/a:q4_0 b.gguf ");
    check("engine,via=[direct|rpc]", "direct rpc ");
    TargetSpecs specs = {0};
    const Project none = {.folder = "."};
    assert_refused(target_specs_add(&specs, "engine,model=[a|]", &none, &err), "has an empty value");
    assert_refused(target_specs_add(&specs, "engine,via=direct/htp", &none, &err), "did you mean 'http'");
    target_specs_release(&specs);
}

TEST(an_optional_option_is_passed_only_if_its_key_has_a_value) {
    const Strings values = {(char *[]){"fa=on", "kv=q8_0"}, 2};
    char *settled = placeholders_settle_options(
        "run {--fa fa} {-t threads} {--kv=kv} ${-x y} | awk '{print x}' {--b batch}", &values);
    assert_string_equal(settled, "run --fa {fa} --kv={kv} ${-x y} | awk '{print x}'");
    free(settled);
}

RUN_TESTS(T(numbers_and_words_are_swept), T(paths_models_urls_and_secrets_stay_whole),
          T(brackets_list_any_values), T(an_optional_option_is_passed_only_if_its_key_has_a_value))
