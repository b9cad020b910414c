/* Takes each line of the input as a target, a case's name, a threshold, a floor and a command. Nothing is
 * started. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "harness/target/params.h"
#include "results/record/summary_table.h"
#include "suites/config/preset_targets.h"
#include "tests/fuzz/fuzz.h"

/* Stands in for git. The revisions that exist are those that start with "main", or with 'v' and a digit. */
static char *commit_of(const char *name) {
    bool known = strncmp(name, "main", 4) == 0 || (name[0] == 'v' && isdigit((unsigned char)name[1]));
    return known ? xstrdup("0123abc") : NULL;
}
#define git_commit_of(folder, name) ((void)(folder), commit_of(name))
#define git_resolve(folder, name) commit_of(name)
#define git_top_folder(folder) xstrdup(folder)
/* No input may make it ask a real source for its releases. */
#define preset_with_releases(name) ((const Preset *)NULL)
#include "harness/target/spec.c" /* NOLINT(bugprone-suspicious-include) */
#include "suites/workload/workload.h"

static const char PROJECT[] =
    "[target mine]\nbuild = make {flags}\nstart = run {model} -t {threads} '{temp}'\nenv = A={a}\n"
    "[target served]\nkind = openai\nstart = serve {port} {threads}\n"
    "[target remote]\nurl = http://127.0.0.1:1/{path}\n"
    "[target fetched]\nfetch = get {version}\nstart = run\nversions = v1 v2\n"
    "[target unlisted]\nfetch = get {version}\nstart = run\n"
    "[target portless]\nkind = ollama\nstart = run\n";

static const Project *project(void) {
    static Project loaded;
    if (!loaded.folder)
        REQUIRE(project_load(&loaded, fuzz_file(PROJECT_FILE, (const uint8_t *)PROJECT, strlen(PROJECT)),
                             &(Error){0}));
    return &loaded;
}

/* A label is shown for the user to type, so it must name the same target. */
static void check_label(const TargetSpec *spec) {
    TargetSpecs again = {0};
    REQUIRE(target_specs_add(&again, spec->label, project(), &(Error){0}) && again.count == 1);
    REQUIRE(text_equal(again.items->label, spec->label) && text_equal(again.items->version, spec->version));
    REQUIRE(again.items->kind == spec->kind && again.items->params.count == spec->params.count);
    target_specs_release(&again);
}

static void check_target(const char *text) {
    TargetSpecs specs = {0};
    Error err = {""};
    bool ok = target_specs_add(&specs, text, project(), &err);
    REQUIRE(ok ? specs.count >= 1 && specs.count <= LARGEST_SWEEP : *err.message);
    for (size_t i = 0; ok && i < specs.count; i++) {
        const TargetSpec *spec = &specs.items[i];
        const char *via = target_spec_is_bundled(spec) ? placeholder_value(&spec->params, "via") : NULL;
        REQUIRE(spec->kind && *spec->name);
        REQUIRE(!via || text_equal(via, "direct") || text_equal(via, "http") || text_equal(via, "rpc"));
        for (size_t j = 0; j < spec->params.count; j++)
            REQUIRE(strchr(spec->params.items[j], '='));
    }
    if (ok)
        check_label(&specs.items[specs.count - 1]);
    target_specs_release(&specs);
}

static void check_case(const char *text) {
    Case spec = {0}, again = {0};
    Error err;
    if (!case_set_name(&spec, text, &err))
        return;
    REQUIRE(case_set_name(&again, spec.name, &err) && text_equal(again.name, spec.name));
    REQUIRE(spec.tokens >= 1 && spec.tokens <= CASE_MOST_TOKENS && spec.prompt_tokens <= CASE_MOST_TOKENS);
    /* The names of imported cases have a parser of their own, which must agree with this one. */
    CaseDimensions dimensions = case_dimensions_of_name(spec.name);
    REQUIRE(fmax(dimensions.prompt_tokens, 1) == (double)spec.prompt_tokens &&
            fmax(dimensions.tokens, 1) == (double)spec.tokens);
    REQUIRE(dimensions.depth == (double)spec.depth &&
            dimensions.concurrency == (double)spec.load.concurrency && dimensions.rate == spec.load.rate);
}

static void check_thresholds(const Strings *pcts, const Strings *floors) {
    Thresholds thresholds;
    if (!thresholds_from_options(&thresholds, pcts, floors, &(Error){0}))
        return;
    REQUIRE(thresholds.pct.given || thresholds.floor.given);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        double pct = thresholds_pct(&thresholds, metric, 1);
        REQUIRE(isfinite(pct) && pct >= thresholds_floor_pct(&thresholds, metric, 1) && pct >= 0);
    }
}

static void check_command(const char *text) {
    const Strings values = {(char *[]){"model=a 'b' $(c)"}, 1};
    char *kept = placeholders_fill(text, &(Strings){0}, true),
         *plain = placeholders_fill(text, &values, false);
    char *with = placeholders_settle_options(text, &values),
         *without = placeholders_settle_options(text, &(Strings){0});
    bool is_filled = !text_equal(plain, text) || !text_equal(with, without);
    REQUIRE(text_equal(kept, text) && placeholder_is_used(text, "model") == is_filled);
    free(with);
    free(without);
    free(placeholders_fill(text, &values, true));
    free(placeholder_first(text));
    free(plain);
    free(kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        check_target(line);
        check_case(line);
        check_thresholds(&(Strings){&line, 1}, &(Strings){0});
        check_thresholds(&(Strings){0}, &(Strings){&line, 1});
        check_command(line);
    }
    free(text);
    return 0;
}
