#include "harness/versions/builder.h"

#include <string.h>

#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/script.h"

/* In a version's folder: the folders that hold its shared libraries, one to a line. */
#define LIBRARY_LIST ".tokpace-libraries"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

bool build_run_command(Build *build, const char *command, const char *folder, const char *ceiling,
                       Error *err) {
    Buf script = {0};
    buf_puts(&script, command);
    bool ok = script_run(&script, build->target, folder, ceiling, err);
    build->builder->broken = !ok && script_is_to_blame(folder);
    return ok;
}

void build_add_seal(Buf *script) {
    script_set(script, "library_list", LIBRARY_LIST);
    script_set(script, "stamp", BUILD_STAMP);
    script_add_file(script, "seal_version");
}

void build_add_library_path(Build *build) {
    char *list = path_join(build->folder, LIBRARY_LIST);
    Buf text = {0}, variable = {0};
    Strings folders = {0}, *env = &build->target->env;
    Error ignored;
    file_read(list, 1 << 20, &text, &ignored);
    strings_split(&folders, buf_text(&text), "\n");
    for (size_t i = 0; i < folders.count; i++)
        buf_printf(&variable, "%s%s/%s", i ? ":" : "LD_LIBRARY_PATH=", build->folder, folders.items[i]);
    const char *own = placeholder_value(env, "LD_LIBRARY_PATH");
    const char *before = own ? own : text_env("LD_LIBRARY_PATH");
    if (folders.count)
        strings_adopt(env, xprintf("%s%s%s", variable.data, before ? ":" : "", or_empty(before)));
    strings_release(&folders);
    buf_release(&variable);
    buf_release(&text);
    free(list);
}

/* Most variables are for the engine. A download reads those that its command names, and the settings of
 * installers and of the compilers that they may run. */
static char *environment_of_download(const Build *build) {
    static Regex setting = {.pattern =
                                "^(PATH|CC|CXX|\\w*FLAGS|(PIP|UV|CONDA|MAMBA|CMAKE|SKBUILD|CARGO)_\\w+)="};
    const Strings *env = &build->target->env;
    Buf read = {0};
    for (size_t i = 0; i < env->count; i++) {
        char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
        char *plain = xprintf("$%s", name), *braced = xprintf("${%s", name);
        const char *command = or_empty(build->command);
        if (regex_search(&setting, env->items[i], NULL) || strstr(command, plain) || strstr(command, braced))
            buf_printf(&read, "%s\n", env->items[i]);
        free(braced);
        free(plain);
        free(name);
    }
    buf_puts(&read, "");
    return buf_take(&read);
}

/* Sets the recipe and the folder. The CPU is part of both, since a build may be tuned to it and a cache may
 * be shared between machines. */
static void choose_folder(Build *build, const BuildPlan *plan) {
    Host host;
    host_describe(&host);
    char *env = plan->is_download ? environment_of_download(build) : strings_join(&build->target->env, "\n");
    char *recipe =
        xprintf("%s\n%s\n%s\n%s %s", or_empty(build->command), env, plan->scope, host.cpu, host.cpu_features);
    build->recipe = hash_bytes(recipe, strlen(recipe));
    char *identity = xprintf("%s\n%s\n%s\n%s", build->spec->version, recipe, or_empty(build->artifacts),
                             or_empty(plan->extra_identity));
    build->folder = build_cache_folder(identity);
    free(identity);
    free(recipe);
    free(env);
}

static bool fill_folder(Build *build, const BuildPlan *plan, Error *err) {
    Builder *builder = build->builder;
    const char *label = build->info->label;
    int64_t began_ns = clock_now_ns();
    target_announce_build(build->target, plan->activity, label);
    build_cache_trim(builder->config.limit_bytes, &builder->in_use);
    bool ok = plan->fill(build, plan->context, err) || FAIL_IN(err, "the %s of %s failed", plan->noun, label);
    builder->builds++;
    builder->build_s += ns_to_s(clock_now_ns() - began_ns);
    return ok;
}

bool build_in_cache(Build *build, const BuildPlan *plan, Error *err) {
    Builder *builder = build->builder;
    if (!build_cache_is_ours(err))
        return false;
    choose_folder(build, plan);
    bool ok = build_cache_claim(build->folder) || fill_folder(build, plan, err);
    /* Only now is the folder protected, so that the trim before filling it removed any half-made
     * earlier try. */
    strings_adopt(&builder->in_use, (char *)build->folder);
    if (!ok)
        return false;
    build_cache_trim(builder->config.limit_bytes, &builder->in_use);
    char *start_folder = path_join(build->folder, plan->start_folder);
    strings_adopt(&builder->start_folders, start_folder);
    build->target->folder = start_folder;
    return true;
}

void builder_init(Builder *builder, BuilderConfig config) {
    *builder = (Builder){.config = config};
}

bool builder_make(void *builder, const TargetSpec *spec, const char *command, Target *target,
                  TargetInfo *info, Error *err) {
    Build build = {.builder = builder, .spec = spec, .command = command, .target = target, .info = info};
    build.builder->broken = false;
    return version_source_of(spec->definition)->make_ready(&build, err);
}

void builder_forget(Builder *builder) {
    strings_release(&builder->in_use);
    strings_release(&builder->start_folders);
}
