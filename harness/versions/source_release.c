/* Versions that are the releases of a preset's engine. release_list.h lists and installs them. */
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"
#include "harness/versions/version_range.h"

static bool applies_to(const TargetDefinition *definition) {
    return definition && definition->source;
}

static const char *command(const TargetDefinition *definition) {
    (void)definition;
    return NULL;
}

static char *resolve(const Project *project, const TargetDefinition *definition, const char *name,
                     Error *err) {
    (void)project;
    const ReleaseList *releases = release_list_of(definition, err);
    const Release *release = releases ? release_list_find(releases, name, err) : NULL;
    return release ? xstrdup(release->name) : NULL;
}

static bool has_version(const Project *project, const TargetDefinition *definition, const char *name) {
    char *version = resolve(project, definition, name, &(Error){0});
    bool found = version != NULL;
    free(version);
    return found;
}

static char *newest(const Project *project, const TargetDefinition *definition, Error *err) {
    (void)project;
    const ReleaseList *releases = release_list_of(definition, err);
    return releases ? xstrdup(releases->items[releases->count - 1].name) : NULL;
}

static bool list(const Project *project, const TargetDefinition *definition, const char *first,
                 const char *last, VersionRange *range, Error *err) {
    (void)project;
    const ReleaseList *releases = release_list_of(definition, err);
    if (!releases)
        return false;
    const Release *from = first ? release_list_find(releases, first, err) : releases->items;
    if (!from)
        return false;
    const Release *to = last ? release_list_find(releases, last, err) : &releases->items[releases->count - 1];
    if (!to)
        return false;
    if (from > to)
        return FAIL(err, RANGE_IS_REVERSED, first, last);
    for (; from <= to; from++)
        strings_add(&range->ids, from->name);
    range->repository = xstrdup(releases->repository);
    return true;
}

/* A preset without a program of its own is started through Python. */
static bool check_program(const ReleaseList *releases, Build *build, Error *err) {
    const char *programs = releases->keys->driver ? NULL : releases->preset->releases.programs;
    Strings names = {0};
    strings_split(&names, programs ? programs : "python3", " ");
    char *path = xprintf("%s/env/bin/%s", build->folder, names.items[0]);
    bool ok = access(path, X_OK) == 0 || FAIL(err, "it has no program %s", names.items[0]);
    build->builder->broken = !ok;
    free(path);
    strings_release(&names);
    return ok;
}

static bool fetch(Build *build, void *context, Error *err) {
    const ReleaseList *releases = context;
    const Release *release = release_list_find(releases, build->spec->version, err);
    if (!release || !releases->source->install(releases, release, build, err) ||
        !check_program(releases, build, err))
        return false;
    Buf script = script_with_gnu_tools();
    build_add_seal(&script);
    return script_run(&script, build->target, build->folder, NULL, err);
}

/* It is written each time, since the one that an older tokpace left may speak an older protocol. */
static bool write_driver(const ReleaseList *releases, const Build *build, Error *err) {
    char *path = path_join(build->folder, RELEASE_DRIVER);
    bool ok = file_write(path, embedded_text(releases->keys->driver), err);
    free(path);
    return ok;
}

static bool make_ready(Build *build, Error *err) {
    ReleaseList *releases = release_list_of(build->spec->definition, err);
    if (!releases)
        return false;
    release_list_show_notes(releases, build->builder->config.progress);
    char *scope = xprintf("%s %s %s %s", releases->source->name, releases->keys->package, releases->platform,
                          releases->build ? releases->build : "");
    BuildPlan plan = {.activity = "Fetching",
                      .noun = "fetch",
                      .scope = scope,
                      .start_folder = ".",
                      .fill = fetch,
                      .context = releases,
                      .is_download = true};
    bool ok =
        build_in_cache(build, &plan, err) && (!releases->keys->driver || write_driver(releases, build, err));
    if (ok) {
        const char *path = text_env("PATH");
        char *programs = path_join(build->folder, "env/bin");
        Strings *env = &build->target->env;
        strings_adopt(env, xprintf(RELEASE_VARIABLE "=%s", build->folder));
        /* An engine may run the tools that were installed with it. */
        strings_adopt(env, xprintf("PATH=%s:%s", path ? path : "/usr/bin:/bin", programs));
        prefer_libraries_in(programs, env);
        if (releases->repository)
            build->info->revision =
                (Revision){.commit = xstrdup(build->spec->version), .parents = xstrdup("")};
        free(programs);
    }
    free(scope);
    return ok;
}

const VersionSource RELEASE_SOURCE = {
    .applies_to = applies_to,
    .command = command,
    .has_version = has_version,
    .resolve = resolve,
    .newest = newest,
    .list = list,
    .make_ready = make_ready,
};
