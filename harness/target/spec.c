#include "harness/target/spec.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/git.h"
#include "common/base/http.h"
#include "common/base/text.h"
#include "harness/target/placeholders.h"

enum { LARGEST_SWEEP = 256 };

bool target_spec_uses(const TargetSpec *spec, const char *name) {
    const TargetDefinition *definition = spec->definition;
    bool used = placeholder_is_used(spec->command, name);
    if (!definition)
        return used;
    const ServerKeys *server = &definition->server;
    const char *texts[] = {definition->build, definition->fetch, definition->stop,     server->url,
                           server->ready,     server->setup,     server->served_model, server->body};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        used |= placeholder_is_used(texts[i], name);
    for (size_t i = 0; i < definition->env.count; i++)
        used |= placeholder_is_used(definition->env.items[i], name);
    return used;
}

bool target_spec_is_bundled(const TargetSpec *spec) {
    return !spec->command && !spec->url;
}

static const char *param_of(const TargetSpec *spec, const char *key) {
    return placeholder_value(&spec->params, key, strlen(key));
}

/* The project's default is a file, which says nothing of what a URL serves. */
const char *target_spec_model(const TargetSpec *spec, const char *option, const Project *project) {
    const char *choices[] = {param_of(spec, "model"), option,
                             spec->definition ? spec->definition->model : NULL,
                             spec->url && !spec->command ? NULL : project->defaults.model};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i])
            return choices[i];
    return NULL;
}

void target_spec_serve(TargetSpec *spec) {
    if (!target_spec_is_bundled(spec) || param_of(spec, "via"))
        return;
    strings_add(&spec->params, "via=http");
    spec->kind = &OPENAI_KIND;
}

static bool check_kind(const TargetSpec *spec, Error *err) {
    if (!spec->kind->concurrency)
        return !spec->url || FAIL(err, "the kind %s has no url", spec->kind->name);
    return spec->url || target_spec_uses(spec, "port") ||
           FAIL(err, "a server's start command needs {port}, unless the target has a url");
}

static bool look_up(TargetSpec *spec, const char *name, const Project *project, Error *err) {
    const TargetDefinition *definition = project_target(project, name);
    if (definition) {
        *spec = (TargetSpec){.kind = definition->kind         ? target_kind(definition->kind, err)
                                     : definition->server.url ? &SERVER_KIND
                                                              : &DRIVER_KIND,
                             .definition = definition,
                             .command = definition->start,
                             .url = definition->server.url};
        return (spec->kind && check_kind(spec, err)) || FAIL_AT_LINE(err, &project->ini, definition->line);
    }
    *spec = (TargetSpec){.kind = &DRIVER_KIND};
    if (text_equal(name, BUNDLED_ENGINE))
        return true;

    Strings known = {0};
    strings_add(&known, BUNDLED_ENGINE);
    for (size_t i = 0; i < project->target_count; i++)
        strings_add(&known, project->targets[i].name);
    strings_add(&known, "driver:COMMAND");
    strings_add(&known, "http://HOST:PORT");
    text_unknown(err, "target or revision", name, &known);
    return false;
}

static bool check_via(const char *way, Error *err) {
    return text_equal(way, "direct") || text_equal(way, "http") || text_equal(way, "rpc") ||
           FAIL(err, "unknown via '%s'; choose from direct, http, rpc", way);
}

/* Adds KEY=VALUE once, or once for each value of a sweep. */
static bool read_param(const TargetSpec *spec, const char *text, Strings *choices, Error *err) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (!length || text[length] != '=' || !text[length + 1])
        return FAIL(err, "'%s' is not key=value", text);
    char *key = xstrndup(text, length);
    bool via = target_spec_is_bundled(spec) && text_equal(key, "via");
    bool ok = target_spec_is_bundled(spec) || text_equal(key, "model") || target_spec_uses(spec, key) ||
              FAIL(err, "its commands have no {%s} to fill in", key);
    Strings numbers = {0};
    strings_split(&numbers, text + length + 1, "/");
    bool sweep = numbers.count > 1;
    double number = 0;
    for (size_t i = 0; i < numbers.count; i++) {
        sweep = sweep && (via || text_to_real(numbers.items[i], &number));
        ok = ok && (!via || check_via(numbers.items[i], err));
    }
    for (size_t i = 0; i < (sweep ? numbers.count : 1); i++)
        strings_adopt(choices, sweep ? xprintf("%s=%s", key, numbers.items[i]) : xstrdup(text));
    strings_release(&numbers);
    free(key);
    return ok;
}

/* `choices[i]` are the values of parameter i. The last parameter varies fastest. */
static void add_combinations(TargetSpecs *specs, TargetSpec base, const char *name, const Strings *choices,
                             size_t count, size_t combinations) {
    for (size_t number = 0; number < combinations; number++) {
        TargetSpec *spec = PUSH(specs->items, specs->count);
        *spec = base;
        Buf label = {0};
        buf_puts(&label, name);
        for (size_t i = 0, period = combinations; i < count; i++) {
            period /= choices[i].count;
            strings_add(&spec->params, choices[i].items[number / period % choices[i].count]);
            buf_printf(&label, ",%s", spec->params.items[i]);
        }
        if (target_spec_is_bundled(spec) && text_equal(param_of(spec, "via"), "http"))
            spec->kind = &OPENAI_KIND;
        spec->name = xstrdup(name);
        spec->label = buf_take(&label);
    }
}

static bool add_named(TargetSpecs *specs, const Strings *parts, const Project *project, Error *err) {
    TargetSpec base;
    if (!look_up(&base, parts->items[0], project, err))
        return false;
    size_t count = parts->count - 1, combinations = 1;
    Strings *choices = xcalloc(count, sizeof *choices);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const char *param = parts->items[i + 1];
        const Strings earlier = {parts->items + 1, i};
        ok = read_param(&base, param, &choices[i], err) &&
             (!placeholder_value(&earlier, param, strcspn(param, "=")) ||
              FAIL(err, "'%s' sets its key a second time", param)) &&
             ((combinations *= choices[i].count) <= LARGEST_SWEEP ||
              FAIL(err, "it sweeps more than %d targets", LARGEST_SWEEP));
    }
    if (ok)
        add_combinations(specs, base, base.definition ? base.definition->name : BUNDLED_ENGINE, choices,
                         count, combinations);
    for (size_t i = 0; i < count; i++)
        strings_release(&choices[i]);
    free(choices);
    return ok || FAIL_IN(err, "the target %s", parts->items[0]);
}

static const char *default_name(const Project *project) {
    return project->target_count ? project->targets[0].name : BUNDLED_ENGINE;
}

static bool starts_with_name(const char *text, const Project *project) {
    char *name = xstrndup(text, strcspn(text, ",@"));
    bool known = text_equal(name, BUNDLED_ENGINE) || project_target(project, name);
    free(name);
    return known;
}

/* NAME[,key=value...] */
static bool add_unversioned(TargetSpecs *specs, const char *text, size_t length, const Project *project,
                            Error *err) {
    char *named = xstrndup(text, length);
    Strings parts = {0};
    strings_split(&parts, named, ",");
    bool ok = parts.count ? add_named(specs, &parts, project, err) : FAIL(err, "a target's name is empty");
    strings_release(&parts);
    free(named);
    return ok;
}

/* The first '@' that a revision follows, or else the last: a parameter and a revision may each hold one. */
static const char *find_revision(const char *text, const Project *project) {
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

/* `pins` is any number of +PATH=COMMIT. */
static char *with_pins(const char *commit, const char *pins, Error *err) {
    Buf version = {0};
    buf_puts(&version, commit);
    while (*pins) {
        size_t path = strcspn(pins, "=\n"),
               id = pins[path] == '=' ? strspn(pins + path + 1, "0123456789abcdef") : 0;
        if (*pins != '+' || !id) {
            error_set(err, "'%s' is not +PATH=COMMIT", pins);
            buf_release(&version);
            return NULL;
        }
        buf_printf(&version, "\n%.*s", (int)(path + id), pins + 1);
        pins += path + 1 + id;
    }
    return buf_take(&version);
}

static char *resolve_version(const TargetSpec *spec, const char *text, const Project *project, Error *err) {
    if (!*text) {
        error_set(err, "'@' needs a revision after it");
        return NULL;
    }
    if (spec->definition && spec->definition->fetch)
        return xstrdup(text);
    size_t length = strchr(text, '=') ? strcspn(text, "+") : strlen(text);
    char *revision = xstrndup(text, length), *top = git_top_folder(project->folder);
    char *commit = top ? git_resolve(top, revision) : NULL,
         *version = commit ? with_pins(commit, text + length, err) : NULL;
    if (!top)
        error_set(err, "'%s' needs a git repository, and %s is not in one", text, project->folder);
    else if (!commit)
        error_set(err, "unknown revision '%s' in %s", revision, top);
    free(commit);
    free(top);
    free(revision);
    return version;
}

static bool set_version(TargetSpecs *specs, size_t first, const char *revision, const Project *project,
                        Error *err) {
    if (specs->items[first].url && !specs->items[first].command)
        return FAIL(err, "%s is a URL with no start command, so it has no version '%s'",
                    specs->items[first].name, revision);
    char *version = resolve_version(&specs->items[first], revision, project, err);
    for (TargetSpec *spec = specs->items + first; version && spec < specs->items + specs->count; spec++) {
        char *label = xprintf("%s@%s", spec->label, revision);
        free(spec->label);
        spec->label = label;
        spec->version = xstrdup(version);
    }
    bool ok = version != NULL;
    free(version);
    return ok;
}

/* A fetched target has no work tree, so it stands for its newest version. */
static bool set_newest(TargetSpecs *specs, size_t first, const Project *project, Error *err) {
    const TargetDefinition *definition = specs->items[first].definition;
    if (!definition || !definition->fetch)
        return true;
    const Strings *versions = &definition->versions;
    return versions->count
               ? set_version(specs, first, versions->items[versions->count - 1], project, err)
               : FAIL(err, "%s is fetched, so it needs a version: write %s@VERSION, or list its versions",
                      definition->name, definition->name);
}

static bool is_version(const char *text, const Project *project) {
    const TargetDefinition *first = project->target_count ? project->targets : NULL;
    if (first && first->fetch)
        return strings_contain(&first->versions, text);
    char *commit = git_resolve(project->folder, text);
    bool found = commit != NULL;
    free(commit);
    return found;
}

bool target_specs_add_unversioned(TargetSpecs *specs, const char *text, const Project *project, Error *err) {
    text = text ? text : default_name(project);
    return add_unversioned(specs, text, strlen(text), project, err);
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
    *(http_is_url(rest) ? &spec->url : &spec->command) = rest;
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
    size_t first = specs->count;
    bool forced = text[0] == '@' && text[1] && !strchr("{~^", text[1]);
    if (forced || (*text && !starts_with_name(text, project) && is_version(text, project)))
        return target_specs_add_unversioned(specs, NULL, project, err) &&
               set_version(specs, first, text + forced, project, err);
    const char *at = find_revision(text, project);
    return add_unversioned(specs, text, at ? (size_t)(at - text) : strlen(text), project, err) &&
           (at ? set_version(specs, first, at + 1, project, err) : set_newest(specs, first, project, err));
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
    for (size_t i = 0; i < spec->params.count; i++)
        strings_add(&copy->params, spec->params.items[i]);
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
