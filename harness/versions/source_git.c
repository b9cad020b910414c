/* Versions that are commits of the project's repository. Each is built in our own clone, and then copied to
 * its folder in the cache. */
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"
#include "harness/versions/clone.h"
#include "harness/versions/script.h"
#include "harness/versions/toolchain.h"
#include "harness/versions/version_range.h"
#include "suites/config/preset_scripts.h"

static bool applies_to(const TargetDefinition *definition) {
    (void)definition;
    return true;
}

static const char *command(const TargetDefinition *definition) {
    return definition ? definition->build : NULL;
}

static bool has_version(const Project *project, const TargetDefinition *definition, const char *name) {
    (void)definition;
    char *commit = git_resolve(project->folder, name);
    bool found = commit != NULL;
    free(commit);
    return found;
}

/* `name` is REVISION[+PATH=COMMIT]... A branch's name may hold '+' too, so pins are recognised by
 * their '='. */
static char *resolve(const Project *project, const TargetDefinition *definition, const char *name,
                     Error *err) {
    (void)definition;
    char *repository = git_top_folder(project->folder);
    if (!repository) {
        error_set(err, "'%s' needs a git repository, and %s is not in one", name, project->folder);
        return NULL;
    }
    size_t length = strchr(name, '=') ? strcspn(name, "+") : strlen(name);
    char *revision = xstrndup(name, length), *text = NULL;
    PinnedVersion version = {.commit = git_resolve(repository, revision)};
    if (!version.commit)
        error_set(err, "unknown revision '%s' in %s", revision, repository);
    else if (pinned_version_add_typed_pins(&version, name + length, err))
        text = pinned_version_text(&version);
    pinned_version_release(&version);
    free(revision);
    free(repository);
    return text;
}

typedef struct {
    const char *name; /* as the user wrote it */
    char *commit;
} RangeEnd;

static bool resolve_end(const char *repository, RangeEnd *end, Error *err) {
    end->commit = git_resolve(repository, end->name);
    return end->commit || FAIL(err, "unknown revision '%s' in %s", end->name, repository);
}

static bool check_ancestry(const char *repository, const RangeEnd *first, const RangeEnd *last, Error *err) {
    if (git_is_ancestor(repository, first->commit, last->commit))
        return true;
    /* A shallow clone may lack the commits between the two. */
    git_deepen(repository);
    if (git_is_ancestor(repository, first->commit, last->commit))
        return true;
    char *fork = git_line(repository, GIT_WORDS("merge-base", first->commit, last->commit));
    if (text_equal(fork, last->commit))
        error_set(err, RANGE_IS_REVERSED, first->name, last->name);
    else if (fork)
        error_set(err, "'%s' is not an ancestor of '%s'; their histories part at %.12s, so start from there",
                  first->name, last->name, fork);
    else
        error_set(err, "'%s' is not an ancestor of '%s'; they have no history in common", first->name,
                  last->name);
    free(fork);
    return false;
}

static bool list(const Project *project, const TargetDefinition *definition, const char *first,
                 const char *last, VersionRange *range, Error *err) {
    (void)definition;
    range->repository = git_top_folder(project->folder);
    if (!range->repository)
        return FAIL(err, "%s is not in a git repository", project->folder);
    RangeEnd oldest = {.name = first}, newest = {.name = last ? last : "HEAD"};
    bool ok = !first || resolve_end(range->repository, &oldest, err);
    ok = ok && resolve_end(range->repository, &newest, err);
    if (ok && first)
        ok = check_ancestry(range->repository, &oldest, &newest, err);
    else if (ok)
        git_deepen(range->repository);
    if (ok)
        version_range_list_commits(range, oldest.commit, newest.commit);
    free(newest.commit);
    free(oldest.commit);
    return ok;
}

static bool pin_dependency(Build *build, const Clone *clone, const char *folder, Error *err) {
    const char *commit = pinned_version_dependency(&clone->version);
    if (!commit)
        return true;
    if (!build->builder->config.pin_command)
        return FAIL(err, "pinning a dependency needs --pin COMMAND");
    char *value = xprintf("rev=%s", commit);
    char *pin = placeholders_fill(build->builder->config.pin_command, &(Strings){&value, 1}, true);
    Buf script = {0};
    script_set(&script, "pin", pin);
    script_add_file(&script, "run_pin");
    bool ok = build_run_command(build, script.data, folder, clone->home, err) ||
              FAIL_IN(err, "pinning the dependency");
    buf_release(&script);
    free(pin);
    free(value);
    return ok;
}

/* The artifacts are no part of the recipe. So targets whose one command makes only the artifacts that it is
 * asked for share their objects. */
static bool run_build_command(Build *build, const Clone *clone, const char *folder, Error *err) {
    Buf script = {0};
    script_set(&script, "export TOKPACE_ARTIFACTS", build->artifacts);
    toolchain_add_object_cache(&script);
    buf_puts(&script, build->command);
    bool ok = build_run_command(build, script.data, folder, clone->home, err);
    buf_release(&script);
    return ok;
}

static bool check_artifacts(Build *build, const Clone *clone, const char *folder, Error *err) {
    char *check = xprintf("ls -d -- %s >/dev/null", build->artifacts ? build->artifacts : ".");
    bool ok = build_run_command(build, check, folder, clone->home, err);
    free(check);
    return ok || FAIL_IN(err, "it did not make its artifacts");
}

static bool copy_to_cache(Build *build, const Clone *clone, Error *err) {
    Buf script = script_with_gnu_tools();
    script_set(&script, "folder", build->folder);
    script_set(&script, "prefix", clone->prefix);
    script_set(&script, "artifacts", build->artifacts);
    script_add_file(&script, "copy_build");
    build_add_seal(&script);
    return script_run(&script, build->target, clone->building, clone->home, err) ||
           FAIL_IN(err, "keeping its artifacts");
}

/* `*commands_succeeded` tells a failed build from one that left no artifacts. */
static bool try_build(Build *build, const Clone *clone, bool incremental, bool *commands_succeeded,
                      Error *err) {
    const char *recipe = build->recipe.hex;
    if (!clone_begin_build(clone, build->target, build->artifacts, incremental ? recipe : NULL,
                           &build->builder->broken, err))
        return false;
    char *folder = path_join(clone->building, clone->prefix);
    bool ok = pin_dependency(build, clone, folder, err);
    if (ok && build->command)
        ok = run_build_command(build, clone, folder, err);
    *commands_succeeded = ok;
    ok = ok && check_artifacts(build, clone, folder, err) && copy_to_cache(build, clone, err);
    bool ran_to_its_end = ok || script_is_to_blame(clone->home);
    clone_end_build(clone, ran_to_its_end ? recipe : NULL);
    free(folder);
    return ok;
}

static bool build_commit(Build *build, void *clone, Error *err) {
    bool commands_succeeded = false;
    if (try_build(build, clone, true, &commands_succeeded, err))
        return true;
    /* The old artifacts were removed first. A build tool that did not notice gets a second try,
     * from nothing. */
    bool lacks_artifacts = commands_succeeded && build->builder->broken;
    return lacks_artifacts && try_build(build, clone, false, &commands_succeeded, err);
}

/* Without a [target], only tokpace's own repository can be built. */
static bool check_has_bundled_engine(const Clone *clone, Error *err) {
    char *file = xprintf("%s:engine/cli/worker.c", clone->version.commit);
    bool ok = git_lines(clone->source, GIT_WORDS("cat-file", "-e", file), NULL) ||
              FAIL(err, "another revision needs a [target] in " PROJECT_FILE
                        " that says how to build it; see 'tokpace init'. "
                        "For 'git bisect run', give --config a copy of that file that is not tracked");
    free(file);
    return ok;
}

static Revision revision_of(const Clone *clone) {
    const PinnedVersion *version = &clone->version;
    char *parents = git_commit_field(clone->source, version->commit, "%P");
    return (Revision){.commit = xstrdup(version->commit),
                      .parents = parents ? parents : xstrdup(""),
                      .dirty = version->pin_count > 0};
}

static bool make_ready(Build *build, Error *err) {
    const TargetDefinition *definition = build->spec->definition;
    build->artifacts = definition ? definition->artifacts : ENGINE_ARTIFACTS;
    Clone clone;
    bool ok = clone_open(&clone, build->builder->config.project->folder, build->spec->version, err);
    if (ok && !definition)
        ok = check_has_bundled_engine(&clone, err);
    char *scope = xprintf("%s\n%s\n%s", ok ? clone.prefix : "", toolchain_description(),
                          preset_scripts_are_used(build->command) ? preset_scripts_hash().hex : "");
    BuildPlan plan = {.activity = "Building",
                      .noun = "build",
                      .scope = scope,
                      .extra_identity = pinned_version_dependency(&clone.version)
                                            ? build->builder->config.pin_command
                                            : NULL,
                      .start_folder = clone.prefix,
                      .fill = build_commit,
                      .context = &clone};
    ok = ok && build_in_cache(build, &plan, err);
    if (ok) {
        build_add_library_path(build);
        build->info->revision = revision_of(&clone);
    }
    free(scope);
    clone_release(&clone);
    return ok;
}

const VersionSource GIT_SOURCE = {
    .is_repository = true,
    .applies_to = applies_to,
    .command = command,
    .has_version = has_version,
    .resolve = resolve,
    .list = list,
    .make_ready = make_ready,
};
