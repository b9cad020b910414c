/* The files in suites/presets and suites/templates, as they are compiled in. */
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/formats/json.h"
#include "common/modelfile/resolve.h"
#include "common/util/text.h"
#include "suites/config/presets.h"
#include "suites/config/project.h"
#include "tests/support/support.h"

static bool parses(const char *text, Error *error) {
    Preset preset;
    bool ok = preset_parse(&preset, "mine.ini", text, error);
    preset_release(&preset);
    return ok;
}

static void assert_is_object(const char *text) {
    if (!text)
        return;
    char *filled = preset_fill_number(text, 1);
    cJSON *json = json_parse(filled, strlen(filled));
    if (!cJSON_IsObject(json))
        fail_msg("not a JSON object: %s", text);
    cJSON_Delete(json);
    free(filled);
}

TEST(every_preset_loads_and_has_only_known_keys) {
    assert_ok(presets_check(&err));
    size_t files = 0;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (text_after(file->path, "suites/presets/") && text_ends_with(file->path, ".ini"))
            files++;
    assert_true(files > 10);
    assert_int_equal(presets_all().count + 1, files);
}

TEST(every_body_is_a_json_object) {
    Presets presets = presets_all();
    for (size_t i = 0; i <= presets.count; i++) {
        const Preset *preset = i < presets.count ? &presets.items[i] : preset_unknown();
        assert_is_object(preset->dialect.always);
        assert_is_object(preset->dialect.sampled);
        assert_is_object(preset->dialect.uncached);
        assert_is_object(preset->dialect.streamed);
        assert_is_object(preset->dialect.constrained);
        assert_is_object(preset->dialect.drafts);
        assert_is_object(preset->threads.body);
        assert_is_object(preset->gpu_layers.body);
    }
}

TEST(every_target_is_valid_in_a_project_file) {
    Presets presets = presets_all();
    for (size_t i = 0; i < presets.count; i++) {
        if (!presets.items[i].first_target_line)
            continue;
        assert_true(presets.items[i].needs_program || presets.items[i].needs_module);
        assert_non_null(presets.items[i].install_hint);
        /* In the source tree the targets have their build keys too. */
        Preset in_tree = presets.items[i];
        in_tree.source_file = ".";
        Buf text = {0};
        preset_write(&in_tree, false, &text);
        assert_null(strstr(text.data, "{program}"));
        scratch_write("tokpace.ini", text.data);
        Project project;
        assert_ok(project_load(&project, scratch("tokpace.ini"), &err));
        assert_non_null(project_target(&project, in_tree.name));
        project_release(&project);
        buf_release(&text);
    }
}

TEST(the_examples_in_the_reference_are_valid) {
    char *text = strdup(embedded_text("suites/presets/unknown.ini"));
    for (char *example = strstr(text, "\n; "); example; example = strstr(example, "\n; "))
        example[1] = ' ';
    assert_ok(parses(text, &err));
    free(text);
}

TEST(a_mistake_names_its_line) {
    assert_refused(parses("[server]\nowner = me", &err), "mine.ini:2: unknown key 'owner'");
    assert_refused(parses("[remedies]\nno-smid = x", &err), "mine.ini:2: unknown remedy 'no-smid'");
    assert_refused(parses("[remedies]\nno-simd = x\nno-simd = y", &err),
                   "mine.ini:3: no-simd is already set");
    assert_refused(parses("[servers]", &err), "mine.ini:1: unknown section");
    assert_refused(parses("[target mine]\n[init]", &err), "mine.ini:2: [init] must come before");
}

TEST(an_engine_is_found_by_its_name_for_itself) {
    assert_string_equal(preset_of_engine("llama-server")->name, "llama.cpp");
    assert_string_equal(preset_of_engine("Ollama-server 0.12")->name, "ollama");
    assert_string_equal(preset_of_engine("llama-cpp-python")->name, "llama-cpp-python");
    assert_ptr_equal(preset_of_engine("my engine"), preset_unknown());
    assert_ptr_equal(preset_of_engine(NULL), preset_unknown());
}

TEST(a_missing_remedy_is_the_unknown_engine_s) {
    char *own = preset_remedy(preset_of_engine("localai"), "too-many-threads", 6);
    char *general = preset_remedy(preset_of_engine("sglang"), "too-many-threads", 6);
    assert_string_equal(own, "Use --threads 6, or 'threads: 6' in the model's YAML.");
    assert_string_equal(general, "Give it 6 threads; many engines read OMP_NUM_THREADS.");
    free(own);
    free(general);
}

TEST(the_starter_file_describes_models_as_the_help_does) {
    assert_non_null(strstr(embedded_text("suites/templates/defaults.ini"),
                           "# " MODEL_HELP ".\n; model = " DEFAULT_MODEL "\n"));
}

RUN_TESTS(T(every_preset_loads_and_has_only_known_keys), T(every_body_is_a_json_object),
          T(every_target_is_valid_in_a_project_file), T(the_examples_in_the_reference_are_valid),
          T(a_mistake_names_its_line), T(an_engine_is_found_by_its_name_for_itself),
          T(a_missing_remedy_is_the_unknown_engine_s), T(the_starter_file_describes_models_as_the_help_does))
