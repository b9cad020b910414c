/* The values that shell completion offers, such as the names of suites, targets and branches. A file that
 * cannot be read just adds no values. */
#include "common/git/git.h"
#include "harness/cli/topics_and_completions.h"
#include "harness/target/spec.h"
#include "results/record/metric.h"
#include "suites/config/preset_targets.h"
#include "suites/config/project.h"
#include "suites/config/suite.h"

static void add_suites(Strings *values) {
    Project project;
    Error ignored;
    project_load(&project, NULL, &ignored);
    suite_names(project.suite_folder, values);
    project_release(&project);
}

static void add_cases(Strings *values) {
    Project project;
    Error ignored;
    Strings names = {0};
    project_load(&project, NULL, &ignored);
    suite_names(project.suite_folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        Suite suite;
        bool ok = suite_load(&suite, names.items[i], project.suite_folder, &ignored);
        for (size_t j = 0; ok && j < suite.case_count; j++)
            strings_add(values, suite.cases[j].name);
        suite_release(&suite);
    }
    strings_release(&names);
    project_release(&project);
}

static void add_targets(Strings *values) {
    Project project;
    Error ignored;
    bool ok = project_load(&project, NULL, &ignored);
    for (size_t i = 0; ok && i < project.target_count; i++)
        strings_add(values, project.targets[i].name);
    strings_add(values, BUNDLED_ENGINE);
    if (ok && !project.target_count)
        preset_release_targets(values);
    project_release(&project);
}

static void add_revisions(Strings *values) {
    git_lines(
        NULL,
        GIT_WORDS("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags", "refs/remotes"),
        values);
}

static void add_metrics(Strings *values) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        strings_add(values, METRICS[metric].name);
}

const Suggester SUGGESTERS[] = {
    {"SUITE", add_suites},
    {"CASE", add_cases},
    {"TARGET|BASE", add_targets},
    {"REV|REF|TAG|GOOD|RANGE|BASE", add_revisions},
    {"METRIC", add_metrics},
    {"PRESET", preset_names},
    {0},
};
