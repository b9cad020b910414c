#include "harness/bisect/upstream.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/path.h"
#include "common/util/text.h"
#include "common/util/version.h"
#include "harness/versions/release_list.h"

/* The target's label with another source, or with none if that is NULL. The caller frees it. */
static char *label_with_source(const TargetSpec *target, const char *source) {
    TargetSpec other = *target;
    other.params = (Strings){0};
    for (size_t i = 0; i < target->params.count; i++) {
        const char *param = target->params.items[i];
        if (!text_after(param, "source=") && (source || !text_after(param, "backend=")))
            strings_add(&other.params, param);
    }
    if (source)
        strings_adopt(&other.params, xprintf("source=%s", source));
    char *label = target_spec_unversioned_label(&other);
    strings_release(&other.params);
    return label;
}

/* Ends a `tokpace bisect` with the options that follow the culprit's rows, and adds it. It takes both texts.
 */
static void add_search(const Bisection *bisection, Culprit *culprit, const JobOptions *options, char *into,
                       Buf *command) {
    Strings cases = {0};
    for (size_t i = 0; i < culprit->effect_count; i++) {
        const char *name = bisection->rows[culprit->effects[i].row].step.case_name;
        if (!strings_contain(&cases, name)) {
            strings_add(&cases, name);
            shell_add_option(command, "case", name);
        }
    }
    strings_release(&cases);
    job_add_options(options, command);
    buf_puts(command, bisection->gain ? " --gain" : "");
    *PUSH(culprit->next, culprit->next_count) = (NextSearch){into, buf_take(command)};
}

static void offer_finer_builds(const Bisector *bisector, const ReleaseList *releases, Culprit *culprit) {
    const char *finest = releases->preset->releases.finest;
    if (!finest || text_equal(finest, releases->source->name) || !release_list_fits_source(releases, finest))
        return;
    char *label = label_with_source(bisector->target, finest);
    Buf command = {0};
    buf_puts(&command, "tokpace bisect");
    shell_add_word(&command, culprit->good);
    shell_add_word(&command, culprit->commit);
    shell_add_option(&command, "target", label);
    add_search(&bisector->bisection, culprit, bisector->job->options,
               xprintf("any builds that source=%s has between them", finest), &command);
    free(label);
}

/* The search stays in the current folder, so that the paths in its options still hold. */
static void offer_commits(const Bisector *bisector, const Preset *preset, const char *url,
                          char *const tags[2], Culprit *culprit) {
    char *label = label_with_source(bisector->target, NULL),
         *config = xprintf("%s-source/" PROJECT_FILE, preset->name);
    const ReleaseKeys *keys = &preset->releases;
    Buf command = {0};
    buf_printf(&command, "test -d %s-source || (git clone", preset->name);
    shell_add_word(&command, url);
    buf_printf(&command, " %s-source && cd %s-source && tokpace init %s); tokpace bisect %s %s", preset->name,
               preset->name, preset->name, tags[BASE], tags[HEAD]);
    shell_add_option(&command, "target", label);
    shell_add_option(&command, "dependency", keys->dependency);
    shell_add_option(&command, "pin", keys->pin);
    JobOptions options = *bisector->job->options;
    options.config = config;
    add_search(&bisector->bisection, culprit, &options,
               keys->dependency
                   ? xprintf("their commits, and on into %s, by building them", path_name(keys->dependency))
                   : xstrdup("their commits, by building them"),
               &command);
    free(config);
    free(label);
}

static void add_setup(const Bisector *bisector, const ReleaseList *releases, Strings *setup) {
    const Job *job = bisector->job;
    const Host *host = &job->run.host;
    const TargetInfo *measured = job->run.target_count ? job->run.targets : NULL;
    const char *model =
        measured ? measured->model
                 : target_spec_model(bisector->target, job->options->settings.model, &job->project);
    if (releases)
        strings_adopt(setup, xprintf("Builds: from %s, for %s", releases->source->title, releases->platform));
    else
        strings_add(setup, "Builds: made on this machine");
    strings_adopt(setup, xprintf("Model: %s", model ? model : "tokpace's default"));
    strings_adopt(setup, xprintf("Machine: %s, %zu CPUs, %.0f GB, %s", host->cpu, host->allowed_cpus,
                                 (double)host->memory_bytes / 1e9, host->system));
    strings_adopt(setup,
                  xprintf("Measured by tokpace %s, which sent both versions the same requests in turns",
                          BUILD_VERSION));
}

void bisector_add_upstream(Bisector *bisector) {
    const TargetSpec *target = bisector->target;
    Bisection *bisection = &bisector->bisection;
    const Preset *preset = preset_with_releases(target->name);
    const ReleaseList *releases =
        target_spec_is_release(target) ? release_list_of(target->definition, &(Error){0}) : NULL;
    if (!preset || !bisection->culprit_count)
        return;
    char *url = release_repository_url(preset);
    /* A checkout may be a fork's, whose commits are not upstream. */
    char *origin = git_line(bisector->job->project.folder, GIT_WORDS("config", "remote.origin.url"));
    bool is_clone = version_source_of(target->definition)->is_repository && origin &&
                    strstr(origin, preset->releases.repository);
    for (size_t i = 0; (releases || is_clone) && i < bisection->culprit_count; i++) {
        Culprit *culprit = &bisection->culprits[i];
        char *tags[] = {releases ? release_list_tag(releases, culprit->good) : xstrdup(culprit->good),
                        releases ? release_list_tag(releases, culprit->commit) : xstrdup(culprit->commit)};
        const char *within = culprit->within ? culprit->within : url;
        if (!culprit->within || http_is_url(within))
            culprit->changes_url = xprintf("%.*s/compare/%s...%s",
                                           (int)(strlen(within) - (text_ends_with(within, ".git") ? 4 : 0)),
                                           within, tags[BASE], tags[HEAD]);
        if (releases && !releases->repository) {
            offer_finer_builds(bisector, releases, culprit);
            offer_commits(bisector, preset, url, tags, culprit);
        }
        free(tags[BASE]);
        free(tags[HEAD]);
    }
    if (releases || is_clone) {
        bisection->tracker_url = xprintf("%s/issues", url);
        add_setup(bisector, releases, &bisection->setup);
    }
    free(origin);
    free(url);
}
