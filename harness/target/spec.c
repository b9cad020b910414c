#include "harness/target/spec.h"

#include <string.h>

#include "common/git/git.h"
#include "common/net/http.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/target/params.h"
#include "harness/target/placeholders.h"
#include "suites/config/preset_targets.h"

/* Limits on a target's text. The number of '@' is limited because git is asked about each one. */
enum { LONGEST_TEXT = 8192, MOST_AT_SIGNS = 16 };

static void list_placeholders(const TargetSpec *spec, Strings *names) {
    const TargetDefinition *definition = spec->definition;
    placeholder_names(spec->command, names);
    if (!definition)
        return;
    const ServerKeys *server = &definition->server;
    const char *texts[] = {version_source_of(definition)->command(definition),
                           definition->stop,
                           definition->env_if,
                           server->url,
                           server->ready,
                           server->setup,
                           server->served_model,
                           server->body};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        placeholder_names(texts[i], names);
    for (size_t i = 0; i < definition->env.count; i++)
        placeholder_names(definition->env.items[i], names);
}

bool target_spec_uses(const TargetSpec *spec, const char *name) {
    Strings names = {0};
    list_placeholders(spec, &names);
    bool used = strings_contain(&names, name);
    strings_release(&names);
    return used;
}

bool target_spec_is_bundled(const TargetSpec *spec) {
    return !spec->command && !spec->url;
}

bool target_spec_is_release(const TargetSpec *spec) {
    return spec->definition && spec->definition->source;
}

/* The project's default model is a file, which says nothing of what a URL serves, so a URL does not
 * get it. */
const char *target_spec_model(const TargetSpec *spec, const char *option, const Project *project) {
    const char *choices[] = {placeholder_value(&spec->params, "model"), option,
                             spec->definition ? spec->definition->model : NULL,
                             spec->url && !spec->command ? NULL : project->defaults.model};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i])
            return choices[i];
    return NULL;
}

void target_spec_serve(TargetSpec *spec) {
    if (!target_spec_is_bundled(spec) || placeholder_value(&spec->params, "via"))
        return;
    strings_add(&spec->params, "via=http");
    spec->kind = &OPENAI_KIND;
}

static bool check_kind(const TargetSpec *spec, Error *err) {
    /* Only the kinds that are servers take several requests at once. */
    if (!spec->kind->concurrency)
        return !spec->url || FAIL(err, "the kind %s has no url", spec->kind->name);
    return spec->url || target_spec_uses(spec, "port") ||
           FAIL(err, "a server's start command needs {port}, unless the target has a url");
}

/* Explains a text that looks like KIND:COMMAND and was not taken as such: the kind is unknown, or there is a
 * space before it. */
static bool refuse_kind(const char *text, Error *err) {
    char *name = xstrndup(text, strcspn(text, ":"));
    if (target_kind(name, err))
        error_set(err, "write '%s:COMMAND', with no space before it", name);
    free(name);
    return FAIL_IN(err, "unknown target or revision '%.100s'", text);
}

/* NULL if the definition names an unknown kind. */
static const TargetKind *kind_of(const TargetDefinition *definition, Error *err) {
    if (definition->kind)
        return target_kind(definition->kind, err);
    return definition->server.url ? &SERVER_KIND : &DRIVER_KIND;
}

/* `definition` is NULL if finding it has failed. */
static bool define(TargetSpec *spec, const TargetDefinition *definition, Error *err) {
    if (!definition)
        return false;
    spec->kind = kind_of(definition, err);
    spec->definition = definition;
    spec->command = definition->start;
    spec->url = definition->server.url;
    return spec->kind && check_kind(spec, err);
}

static bool look_up(TargetSpec *spec, const char *name, const char *params, const Project *project,
                    Error *err) {
    static Regex names_source = {.pattern = "(?i)(^|,) *source="};
    const TargetDefinition *definition = project_target(project, name);
    const Preset *preset = preset_with_releases(name);
    *spec = (TargetSpec){0};
    if (definition && !define(spec, definition, err))
        return FAIL_AT_LINE(err, &project->ini, definition->line);
    /* The project's own target wins, unless it has no use for the source that is asked for. */
    if (definition &&
        (!preset || !regex_search(&names_source, params, NULL) || target_spec_uses(spec, "source")))
        return true;
    /* The first source stands in until the parameters have been read. */
    if (preset)
        return define(spec, preset_release_target(preset, name, preset->sources->name, NULL, err), err);
    if (is_program_path(name))
        return define(spec, preset_program_target(name, err), err);
    *spec = (TargetSpec){.kind = &DRIVER_KIND};
    if (text_same_name(name, BUNDLED_ENGINE))
        return true;
    if (strchr(name, ':') && !strstr(name, ":/"))
        return refuse_kind(name, err);

    if (strchr(name, '/') && file_exists(name))
        return FAIL(err, "%.200s is not a program that can be run", name);

    Strings known = {0};
    strings_add(&known, BUNDLED_ENGINE);
    for (size_t i = 0; i < project->target_count; i++)
        strings_add(&known, project->targets[i].name);
    preset_release_targets(&known);
    strings_add(&known, "driver:COMMAND");
    strings_add(&known, "http://HOST:PORT");
    text_unknown(err, "target or revision", name, &known);
    return false;
}

/* The keys of the target, apart from its placeholders. */
static ParamKeys keys_of(const TargetSpec *spec) {
    return (ParamKeys){.takes = target_spec_is_bundled(spec) ? TAKES_OUR_OPTIONS : TAKES_PLACEHOLDERS,
                       .defaults = spec->definition ? &spec->definition->params : NULL};
}

char *target_spec_unversioned_label(const TargetSpec *spec) {
    ParamKeys keys = keys_of(spec);
    Buf label = {0};
    buf_puts(&label, spec->name);
    params_write(&spec->params, &keys, &label);
    return buf_take(&label);
}

/* A source that was chosen for the user becomes a parameter too, so that the label says what was measured and
 * means the same on another day. */
static bool settle_source(TargetSpec *spec, Error *err) {
    const TargetDefinition *stand_in = spec->definition;
    const char *source = placeholder_value(&spec->params, "source"),
               *backend = placeholder_value(&spec->params, "backend");
    if (source)
        return define(spec, preset_release_target(stand_in->preset, stand_in->name, source, backend, err),
                      err);
    if (!define(spec, default_release_target(stand_in->preset, stand_in->name, backend, err), err))
        return false;
    strings_adopt(&spec->params, xprintf("source=%s", spec->definition->source));
    return true;
}

static bool add_combinations(TargetSpecs *specs, TargetSpec base, const Params *params, Error *err) {
    const char *name = base.definition ? base.definition->name : BUNDLED_ENGINE;
    size_t number = 0;
    do {
        TargetSpec *spec = PUSH(specs->items, specs->count);
        *spec = base;
        params_combination(params, number, &spec->params);
        if (target_spec_is_release(spec) && !settle_source(spec, err))
            return false;
        if (target_spec_is_bundled(spec) && text_equal(placeholder_value(&spec->params, "via"), "http"))
            spec->kind = &OPENAI_KIND;
        spec->name = xstrdup(name);
        spec->label = target_spec_unversioned_label(spec);
    } while (++number < params->combinations);
    return true;
}

/* The first `length` bytes of `text` are NAME[,key=value...]. Any rest is a revision, which the
 * caller reads. */
static bool add_named(TargetSpecs *specs, const char *text, size_t length, const Project *project,
                      Error *err) {
    char *named = xstrndup(text, length), *list = named;
    const char *name = text_trim(strsep(&list, ","));
    TargetSpec base;
    Params params = {0};
    ParamKeys keys = {0};
    bool ok = (*name || FAIL(err, "a target's name is empty")) &&
              look_up(&base, name, list ? list : "", project, err);
    if (ok) {
        keys = keys_of(&base);
        /* Another revision of the bundled engine may have other options than this one. */
        if (target_spec_is_bundled(&base) && text[length])
            keys.takes = TAKES_ANY_OPTION;
        list_placeholders(&base, &keys.placeholders);
        if (target_spec_is_release(&base))
            strings_split(&keys.placeholders, "source backend", " ");
        ok = params_read(&params, list ? list : "", &keys, err) || FAIL_IN(err, "the target %s", name);
    }
    ok = ok && add_combinations(specs, base, &params, err);
    strings_release(&keys.placeholders);
    params_release(&params);
    free(named);
    return ok;
}

static const char *default_name(const Project *project) {
    return project->target_count ? project->targets[0].name : BUNDLED_ENGINE;
}

/* A preset's name alone gives way to a branch of that name. */
bool target_starts_with_name(const char *text, const Project *project) {
    char *name = xstrndup(text, strcspn(text, ",@"));
    bool known = text_same_name(name, BUNDLED_ENGINE) || project_target(project, name) ||
                 (text[strlen(name)] && preset_with_releases(name));
    free(name);
    return known;
}

static bool starts_with_program(const char *text) {
    char *path = xstrndup(text, strcspn(text, ","));
    bool is_program = is_program_path(path);
    free(path);
    return is_program;
}

static bool check_size(const char *text, Error *err) {
    size_t signs = 0;
    for (const char *at = strchr(text, '@'); at; at = strchr(at + 1, '@'))
        signs++;
    return (strlen(text) <= LONGEST_TEXT && signs <= MOST_AT_SIGNS) ||
           FAIL(err, "the target '%.40s...' is past the limits of %d bytes and %d '@'", text, LONGEST_TEXT,
                MOST_AT_SIGNS);
}

/* A parameter's value and a revision may each hold an '@' too. So
 * after parameters, it is the first '@' that a known commit follows, or else the last. */
const char *target_find_revision(const char *text, const Project *project) {
    const char *first = strchr(text, '@');
    if (!first || first == text + strcspn(text, ",@"))
        return first;
    for (const char *at = first; at; at = strchr(at + 1, '@')) {
        char *commit = git_commit_of(project->folder, at + 1);
        free(commit);
        if (commit)
            return at;
    }
    return strrchr(text, '@');
}

/* Sets the version of the specs from `first` on, which all come from one text. */
static bool set_version(TargetSpecs *specs, size_t first, const char *revision, const Project *project,
                        Error *err) {
    if (specs->items[first].url && !specs->items[first].command)
        return FAIL(err, "%s is a URL with no start command, so it has no version '%s'",
                    specs->items[first].name, revision);
    if (!*revision)
        return FAIL(err, "'@' needs a revision after it");
    const TargetDefinition *definition = specs->items[first].definition;
    if (definition && definition->preset && !definition->source)
        return FAIL(err, "%s is a program, so it has no version '%s'", definition->name, revision);
    char *version = version_source_of(definition)->resolve(project, definition, revision, err);
    bool ok = version != NULL;
    const Preset *preset = definition && !definition->preset ? preset_with_releases(definition->name) : NULL;
    if (!ok && preset)
        error_append(err,
                     "\nThat is the target of " PROJECT_FILE ". For a release, write %s,source=%s@VERSION.",
                     definition->name, preset->sources->name);
    for (TargetSpec *spec = specs->items + first; ok && spec < specs->items + specs->count; spec++) {
        char *label = xprintf("%s@%s", spec->label, revision);
        free(spec->label);
        spec->label = label;
        spec->version = xstrdup(version);
        ok = check_size(label, err);
    }
    free(version);
    return ok;
}

/* A target without '@' stands for its work tree. One that has no work tree stands for its newest version. */
static bool set_default_version(TargetSpecs *specs, size_t first, const Project *project, Error *err) {
    const TargetDefinition *definition = specs->items[first].definition;
    const VersionSource *source = version_source_of(definition);
    if (source->is_repository)
        return true;
    char *newest = source->newest(project, definition, err);
    bool ok = newest && set_version(specs, first, newest, project, err);
    free(newest);
    return ok;
}

/* Whether the text names a version of the default target. */
static bool is_version(const char *text, const Project *project) {
    const TargetDefinition *definition = project->target_count ? project->targets : NULL;
    return version_source_of(definition)->has_version(project, definition, text);
}

bool target_specs_add_unversioned(TargetSpecs *specs, const char *text, const Project *project, Error *err) {
    text = text ? text : default_name(project);
    return check_size(text, err) && add_named(specs, text, strlen(text), project, err);
}

/* The kind in KIND:COMMAND, or NULL. */
static const TargetKind *leading_kind(const char *text) {
    char *name = xstrndup(text, strcspn(text, ":"));
    Error ignored;
    const TargetKind *kind = text[strlen(name)] ? target_kind(name, &ignored) : NULL;
    free(name);
    return kind;
}

static bool add_verbatim(TargetSpecs *specs, const char *text, Error *err) {
    const char *rest = http_is_url(text) ? text : strchr(text, ':') + 1;
    TargetSpec *spec = PUSH(specs->items, specs->count);
    *spec =
        (TargetSpec){xstrdup(text), xstrdup(text), .kind = rest == text ? &SERVER_KIND : leading_kind(text)};
    if (http_is_url(rest))
        spec->url = rest;
    else
        spec->command = rest;
    if (!rest[strspn(rest, " \t")])
        return FAIL(err, "'%s:' needs a command, as in 'driver:python3 my_driver.py'", spec->kind->name);
    return check_kind(spec, err);
}

bool target_is_verbatim(const char *text) {
    return http_is_url(text) || leading_kind(text);
}

bool target_specs_add(TargetSpecs *specs, const char *text, const Project *project, Error *err) {
    text = text ? text : default_name(project);
    if (target_is_verbatim(text))
        return add_verbatim(specs, text, err);
    if (!check_size(text, err))
        return false;
    size_t first = specs->count;
    /* "@REV" can only be a revision. In "@", "@{1}", "@~" and "@^", the '@' is git's own name for HEAD. */
    bool forced = text[0] == '@' && text[1] && !strchr("{~^", text[1]);
    if (starts_with_program(text))
        return add_named(specs, text, strlen(text), project, err);
    if (forced || (*text && !target_starts_with_name(text, project) && is_version(text, project)))
        return target_specs_add_unversioned(specs, NULL, project, err) &&
               set_version(specs, first, forced ? text + 1 : text, project, err);
    const char *at = target_find_revision(text, project);
    if (!add_named(specs, text, at ? (size_t)(at - text) : strlen(text), project, err))
        return false;
    return at ? set_version(specs, first, at + 1, project, err)
              : set_default_version(specs, first, project, err);
}

TargetSpec *target_specs_add_copy(TargetSpecs *specs, const TargetSpec *spec) {
    TargetSpec *copy = PUSH(specs->items, specs->count);
    *copy = (TargetSpec){xstrdup(spec->label),
                         xstrdup(spec->name),
                         spec->kind,
                         spec->definition,
                         spec->command,
                         spec->url,
                         .version = xstrdup(spec->version)};
    strings_add_all(&copy->params, &spec->params);
    return copy;
}

void target_specs_add_version(TargetSpecs *specs, const TargetSpec *spec, const char *version,
                              const char *shown) {
    TargetSpec *copy = target_specs_add_copy(specs, spec);
    free(copy->label);
    free(copy->version);
    copy->label = xprintf("%s@%s", spec->label, shown);
    copy->version = xstrdup(version);
}

void target_specs_release(TargetSpecs *specs) {
    for (size_t i = 0; i < specs->count; i++) {
        free(specs->items[i].label);
        free(specs->items[i].name);
        free(specs->items[i].version);
        strings_release(&specs->items[i].params);
    }
    free(specs->items);
    *specs = (TargetSpecs){0};
}
