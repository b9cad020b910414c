/* Prebuilt versions, which the target's `fetch` command installs. Its `versions` key lists them in order. */
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/script.h"
#include "harness/versions/version_range.h"

static bool applies_to(const TargetDefinition *definition) {
    return definition && definition->fetch;
}

static const char *command(const TargetDefinition *definition) {
    return definition->fetch;
}

static bool has_version(const Project *project, const TargetDefinition *definition, const char *name) {
    (void)project;
    return strings_contain(&definition->versions, name);
}

/* Any name is accepted, listed or not, since only the command can tell whether the version exists. */
static char *resolve(const Project *project, const TargetDefinition *definition, const char *name,
                     Error *err) {
    (void)project, (void)definition, (void)err;
    return xstrdup(name);
}

static char *newest(const Project *project, const TargetDefinition *definition, Error *err) {
    (void)project;
    const Strings *versions = &definition->versions;
    if (versions->count)
        return xstrdup(versions->items[versions->count - 1]);
    error_set(err, "%s is fetched, so it needs a version: write %s@VERSION, or list its versions",
              definition->name, definition->name);
    return NULL;
}

static bool list(const Project *project, const TargetDefinition *definition, const char *first,
                 const char *last, VersionRange *range, Error *err) {
    (void)project;
    if (!definition->versions.count)
        return FAIL(err, "the target %s needs a line 'versions = ...', oldest first", definition->name);
    return version_range_select(range, &definition->versions, first, last, err);
}

/* The command runs in the version's final folder, since environments from conda or pip cannot be moved. */
static bool fetch(Build *build, void *context, Error *err) {
    (void)context;
    if (!build_run_command(build, build->command, build->folder, NULL, err))
        return false;
    Buf script = script_with_gnu_tools();
    build_add_seal(&script);
    return script_run(&script, build->target, build->folder, NULL, err);
}

/* The command may use the project's files through $TOKPACE_PROJECT, so projects do not share
 * their fetches. */
static bool make_ready(Build *build, Error *err) {
    char *project = path_absolute(build->builder->config.project->folder);
    BuildPlan plan = {.activity = "Fetching",
                      .noun = "fetch",
                      .scope = project,
                      .start_folder = ".",
                      .fill = fetch,
                      .is_download = true};
    bool ok = build_in_cache(build, &plan, err);
    free(project);
    return ok;
}

const VersionSource FETCH_SOURCE = {
    .applies_to = applies_to,
    .command = command,
    .has_version = has_version,
    .resolve = resolve,
    .newest = newest,
    .list = list,
    .make_ready = make_ready,
};
