#include "harness/versions/builder.h"

#include <string.h>

#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/clone.h"
#include "harness/versions/script.h"

#define LIBRARY_LIST ".tokpace-libraries"

/* In the version's folder, as its last step. A program finds its own libraries through the list, since the
 * paths that it was linked with lead nowhere now. */
static const char SEAL[] = "find . -name site-packages -prune -o -name 'lib*.so*' -print | sed 's,/[^/]*$,,' "
                           "| sort -u >" LIBRARY_LIST "\n"
                           "du -sk . >" BUILD_STAMP ".new && mv " BUILD_STAMP ".new " BUILD_STAMP "\n";

typedef struct {
    Builder *builder;
    Target *target;
    const char *command, *artifacts; /* either may be NULL */
    Clone clone;                     /* zeroed for a fetch */
    Hash recipe;
    char *entry; /* the version's folder */
} Build;

/* The version's own commands, whose failure is the version's. */
static bool run_own(Build *build, const char *folder, const char *command, Error *err) {
    Buf script = {0};
    buf_puts(&script, command);
    bool ok = script_run(&script, build->target, folder, build->clone.home, err);
    build->builder->broken = !ok && script_is_to_blame(folder);
    return ok;
}

static bool pin_dependency(Build *build, const char *folder, Error *err) {
    const Strings *version = &build->clone.version;
    const char *commit = text_after(version->items[version->count - 1], "=");
    if (!commit)
        return true;
    if (!build->builder->pin_command)
        return FAIL(err, "pinning a dependency needs --pin COMMAND");
    char *value = xprintf("rev=%s", commit),
         *command = placeholders_fill(build->builder->pin_command, &(Strings){&value, 1}, true);
    bool ok = run_own(build, folder, command, err) || FAIL_IN(err, "pinning the dependency");
    free(command);
    free(value);
    return ok;
}

/* The tracked files and the artifacts; or everything, if there is no list of those. */
static bool keep(Build *build, Error *err) {
    Buf script = {0};
    buf_puts(&script, host_gnu_tools());
    script_set(&script, "entry", build->entry);
    script_set(&script, "prefix", build->clone.prefix);
    buf_puts(&script, "set -e\nrm -rf \"$entry\"\nmkdir -p \"$entry/$prefix\"\n");
    if (build->artifacts)
        buf_printf(&script,
                   "git ls-files -z --recurse-submodules |\n"
                   "  tar --null --ignore-failed-read -T - -cf \"$entry/.tar\"\n"
                   "tar -xf \"$entry/.tar\" -C \"$entry\"\nrm \"$entry/.tar\"\ncd \"./$prefix\"\n"
                   "cp -a --remove-destination --parents -t \"$entry/$prefix\" -- %s\n",
                   build->artifacts);
    else
        buf_puts(
            &script,
            "find . -mindepth 1 -maxdepth 1 ! -name .git -exec cp -a --reflink=auto -t \"$entry\" {} +\n");
    buf_printf(&script, "cd \"$entry\"\n%s", SEAL);
    return script_run(&script, build->target, build->clone.building, build->clone.home, err) ||
           FAIL_IN(err, "keeping its artifacts");
}

/* `*ran` is whether the command itself succeeded. */
static bool build_once(Build *build, bool incremental, bool *ran, Error *err) {
    const Clone *clone = &build->clone;
    if (!clone_begin_build(clone, build->target, incremental ? build->recipe.hex : NULL,
                           &build->builder->broken, err))
        return false;
    char *folder = path_join(clone->building, clone->prefix),
         *check = xprintf("ls -d -- %s >/dev/null", build->artifacts ? build->artifacts : ".");
    *ran = pin_dependency(build, folder, err) &&
           (!build->command || run_own(build, folder, build->command, err));
    bool ok = *ran && (run_own(build, folder, check, err) || FAIL_IN(err, "it did not make its artifacts")) &&
              keep(build, err);
    clone_end_build(clone, ok || script_is_to_blame(clone->home) ? build->recipe.hex : NULL);
    free(check);
    free(folder);
    return ok;
}

/* A build tool may think that an artifact is still there, and is then given a clean start. */
static bool build_revision(Build *build, Error *err) {
    bool ran = false;
    return build_once(build, true, &ran, err) ||
           (ran && build->builder->broken && build_once(build, false, &ran, err));
}

/* In its final place, since environments from conda or pip cannot be moved. */
static bool fetch(Build *build, Error *err) {
    if (!run_own(build, build->entry, build->command, err))
        return false;
    Buf script = {0};
    buf_printf(&script, "%s%s", host_gnu_tools(), SEAL);
    return script_run(&script, build->target, build->entry, NULL, err);
}

static void add_library_path(Target *target, const char *entry) {
    char *list = path_join(entry, LIBRARY_LIST);
    Buf text = {0}, variable = {0};
    Strings folders = {0};
    Error ignored;
    file_read(list, 1 << 20, &text, &ignored);
    strings_split(&folders, buf_text(&text), "\n");
    for (size_t i = 0; i < folders.count; i++)
        buf_printf(&variable, "%s%s/%s", i ? ":" : "LD_LIBRARY_PATH=", entry, folders.items[i]);
    const char *own = placeholder_value(&target->env, "LD_LIBRARY_PATH");
    const char *before = own ? own : text_env("LD_LIBRARY_PATH");
    if (folders.count)
        strings_adopt(&target->env,
                      xprintf("%s%s%s", variable.data, before ? ":" : "", before ? before : ""));
    strings_release(&folders);
    buf_release(&variable);
    buf_release(&text);
    free(list);
}

/* A build may be tuned to the CPU, and a cache may be shared. */
static void name_entry(Build *build, const char *version, const char *place) {
    Host host;
    host_describe(&host);
    const char *pin = strstr(version, "\n=") ? build->builder->pin_command : NULL;
    char *env = strings_join(&build->target->env, "\n");
    char *recipe = xprintf("%s\n%s\n%s\n%s %s", build->command ? build->command : "", env, place, host.cpu,
                           host.cpu_features);
    build->recipe = hash_bytes(recipe, strlen(recipe));
    char *identity =
        xprintf("%s\n%s\n%s\n%s", version, recipe, build->artifacts ? build->artifacts : "", pin ? pin : "");
    build->entry = build_cache_folder(identity);
    free(identity);
    free(recipe);
    free(env);
}

static bool has_our_engine(const Clone *clone, Error *err) {
    char *file = xprintf("%s:engine/cli/worker.c", clone->version.items[0]);
    bool ok = git_lines(clone->source, GIT_WORDS("cat-file", "-e", file), NULL) ||
              FAIL(err, "another revision needs a [target] in " PROJECT_FILE
                        " that says how to build it; see 'tokpace init'. "
                        "For 'git bisect run', give --config a copy of that file that is not tracked");
    free(file);
    return ok;
}

static void describe(const Clone *clone, TargetInfo *info) {
    const char *commit = clone->version.items[0];
    char *parents = git_commit_field(clone->source, commit, "%P");
    info->revision = (Revision){xstrdup(commit), parents ? parents : xstrdup(""), clone->version.count > 1};
}

static bool make_entry(Build *build, const char *label, Error *err) {
    Builder *builder = build->builder;
    bool fetched = !build->clone.source;
    int64_t began_ns = clock_now_ns();
    progress_notice(builder->progress, "%s %s", fetched ? "Fetching" : "Building", label);
    build_cache_trim(builder->limit_bytes, &builder->in_use);
    bool ok = (fetched ? fetch(build, err) : build_revision(build, err)) ||
              FAIL_IN(err, "the %s of %s failed", fetched ? "fetch" : "build", label);
    builder->builds++;
    builder->build_s += ns_to_s(clock_now_ns() - began_ns);
    return ok;
}

bool builder_make(void *context, const TargetSpec *spec, const char *make, Target *target, TargetInfo *info,
                  Error *err) {
    Builder *builder = context;
    const TargetDefinition *definition = spec->definition;
    bool fetched = definition && definition->fetch;
    Build build = {.builder = builder,
                   .target = target,
                   .command = make,
                   .artifacts = definition ? definition->artifacts : ENGINE_ARTIFACTS};
    builder->broken = false;
    if (!fetched && !(clone_open(&build.clone, builder->project->folder, spec->version, err) &&
                      (definition || has_our_engine(&build.clone, err)))) {
        clone_release(&build.clone);
        return false;
    }
    build.clone.artifacts = build.artifacts;
    char *project = path_absolute(builder->project->folder);
    name_entry(&build, spec->version, fetched ? project : build.clone.prefix);
    free(project);
    bool ok =
        build_cache_is_ours(err) && (build_cache_claim(build.entry) || make_entry(&build, info->label, err));
    strings_adopt(&builder->in_use, build.entry);
    if (ok) {
        build_cache_trim(builder->limit_bytes, &builder->in_use);
        strings_adopt(&builder->folders, path_join(build.entry, fetched ? "." : build.clone.prefix));
        target->folder = builder->folders.items[builder->folders.count - 1];
    }
    if (ok && !fetched) {
        add_library_path(target, build.entry);
        describe(&build.clone, info);
    }
    clone_release(&build.clone);
    return ok;
}

char *builder_check_out(Builder *builder, const char *version, Error *err) {
    Clone clone;
    Target helper = {.log = log_open("checkout")};
    bool ok = clone_open(&clone, builder->project->folder, version, err) &&
              clone_check_out(&clone, &helper, &builder->broken, err);
    char *folder = ok ? xstrdup(clone.parked) : NULL;
    target_release(&helper);
    clone_release(&clone);
    return folder;
}

void builder_forget(Builder *builder) {
    strings_release(&builder->in_use);
    strings_release(&builder->folders);
}
