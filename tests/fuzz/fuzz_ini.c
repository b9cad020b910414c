/* Fuzzes the readers of INI files. Each input is read as plain INI, as a suite and as tokpace.ini. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "suites/config/project.h"
#include "suites/config/suite.h"
#include "suites/workload/workload.h"
#include "tests/fuzz/fuzz.h"

static char *written(const Ini *ini) {
    Buf text = {0};
    for (size_t i = 0; i < ini->section_count; i++) {
        const IniSection *section = &ini->sections[i];
        buf_printf(&text, "[%s %s]\n", section->kind, section->name);
        for (size_t j = 0; j < section->entry_count; j++) {
            REQUIRE(section->entries[j].line > (j ? section->entries[j - 1].line : section->line));
            buf_printf(&text, "%s = %s\n", section->entries[j].key, section->entries[j].value);
        }
    }
    return buf_take(&text);
}

static void add_code_unit(Buf *out, uint32_t unit) {
    buf_add(out, (uint8_t[]){(uint8_t)unit, (uint8_t)(unit >> 8)}, 2);
}

/* Adds the text as Windows saves "Unicode": UTF-16LE with a byte order mark and CRLF. */
static void add_as_windows(Buf *out, const char *text) {
    buf_puts(out, "\xFF\xFE");
    for (size_t left = strlen(text); left;) {
        uint32_t code = 0;
        int length = utf8_decode(text, left, &code);
        REQUIRE(length > 0);
        text += length;
        left -= (size_t)length;
        if (code == '\n')
            add_code_unit(out, '\r');
        if (code > 0xFFFF) {
            add_code_unit(out, 0xD7C0 + (code >> 10));
            add_code_unit(out, 0xDC00 + (code & 0x3FF));
        } else {
            add_code_unit(out, code);
        }
    }
}

static void check_round_trip(const Ini *ini) {
    char *text = written(ini);
    Buf saved = {0};
    add_as_windows(&saved, text);
    Ini again;
    REQUIRE(ini_read(&again, fuzz_file("again.ini", (uint8_t *)saved.data, saved.length), &(Error){0}));
    char *text_again = written(&again);
    REQUIRE(text_equal(text, text_again));
    free(text_again);
    ini_release(&again);
    buf_release(&saved);
    free(text);
}

static void check_thresholds(const Thresholds *thresholds) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        double pct = thresholds_pct(thresholds, metric, 1);
        REQUIRE(isfinite(pct) && pct >= 0);
    }
}

static void check_suite(const char *path) {
    Suite suite;
    Error err;
    bool ok = suite_load(&suite, path, NULL, &err);
    REQUIRE(ok ? suite.case_count && suite.description : !!text_after(err.message, path));
    for (size_t i = 0; ok && i < suite.case_count; i++) {
        const Case *spec = &suite.cases[i];
        REQUIRE(spec->min_samples >= 1 && spec->min_samples <= spec->max_samples && spec->time_s >= 0);
        REQUIRE(case_requests(spec) >= MAX(spec->load.concurrency, 1) && case_gate(spec));
        check_thresholds(&spec->thresholds);
        cJSON *params = case_params(spec);
        Sampling sampling;
        REQUIRE(sampling_from_json(&sampling, json_get(params, "sampler"), &err));
        REQUIRE(sampling.top_k == spec->sampling.top_k && fabs(sampling.top_p - spec->sampling.top_p) < 1e-9);
        cJSON_Delete(params);
    }
    suite_release(&suite);
}

static void check_project(const char *path) {
    Project project;
    Error err;
    bool ok = project_load(&project, path, &err);
    REQUIRE(ok || text_after(err.message, path));
    if (ok)
        check_thresholds(&project.thresholds);
    for (size_t i = 0; ok && i < project.target_count; i++) {
        const TargetDefinition *target = &project.targets[i];
        REQUIRE(project_target(&project, target->name) == target && !strpbrk(target->name, ",@:/ "));
        REQUIRE((target->start || target->server.url) && !(target->build && target->fetch));
    }
    project_release(&project);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file("file.ini", data, size);
    Ini ini;
    Error err;
    if (ini_read(&ini, path, &err)) {
        check_suite(path);
        check_project(path);
        check_round_trip(&ini);
    } else {
        REQUIRE(text_after(err.message, path));
    }
    ini_release(&ini);
    return 0;
}
