#include "harness/target/spec.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/git.h"
#include "common/base/text.h"
#include "harness/target/placeholders.h"

enum { LARGEST_SWEEP = 256 };

bool target_spec_uses(const TargetSpec *spec, const char *name) {
    const TargetDefinition *definition = spec->definition;
    bool used = placeholder_is_used(spec->command, name) ||
                (definition && placeholder_is_used(definition->build, name));
    for (size_t i = 0; definition && i < definition->env.count; i++)
        used |= placeholder_is_used(definition->env.items[i], name);
    return used;
}

static bool look_up(TargetSpec *spec, const char *name, const Project *project, Error *err) {
    const TargetDefinition *definition = project_target(project, name);
    if (definition) {
        *spec = (TargetSpec){.kind = target_kind(definition->kind, err),
                             .definition = definition,
                             .command = definition->start};
        return spec->kind || FAIL_AT_LINE(err, &project->ini, definition->line);
    }
    *spec = (TargetSpec){.kind = &DRIVER_KIND};
    if (text_equal(name, BUNDLED_ENGINE))
        return true;
    if (git_is_revision(name))
        return FAIL(err, "'%s' is a git revision, and this version measures only the work tree", name);
    Strings known = {0};
    strings_add(&known, BUNDLED_ENGINE);
    for (size_t i = 0; i < project->target_count; i++)
        strings_add(&known, project->targets[i].name);
    strings_add(&known, "driver:COMMAND");
    text_unknown(err, "target", name, &known);
    return false;
}

/* Adds KEY=VALUE once, or once for each number of a sweep. */
static bool read_param(const TargetSpec *spec, const char *text, Strings *choices, Error *err) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (!length || text[length] != '=' || !text[length + 1])
        return FAIL(err, "'%s' is not key=value", text);
    char *key = xstrndup(text, length);
    bool ok = !spec->command || text_equal(key, "model") || target_spec_uses(spec, key) ||
              FAIL(err, "its commands have no {%s} to fill in", key);
    Strings numbers = {0};
    strings_split(&numbers, text + length + 1, "/");
    bool sweep = numbers.count > 1;
    double number = 0;
    for (size_t i = 0; i < numbers.count; i++)
        sweep = sweep && text_to_real(numbers.items[i], &number);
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

bool target_specs_add(TargetSpecs *specs, const char *text, const Project *project, Error *err) {
    if (!text)
        text = project->target_count ? project->targets[0].name : BUNDLED_ENGINE;
    const char *command = text_after(text, "driver:");
    if (command && !command[strspn(command, " \t")])
        return FAIL(err, "'driver:' needs a command, as in 'driver:python3 my_driver.py'");
    if (command) {
        *PUSH(specs->items, specs->count) =
            (TargetSpec){xstrdup(text), xstrdup(text), &DRIVER_KIND, .command = command};
        return true;
    }
    if (text_after(text, "http://") || text_after(text, "https://"))
        return FAIL(err, "this version cannot measure a URL; wrap the server in a driver:COMMAND");
    if (strchr(text, '@'))
        return FAIL(err, "'%s' names a revision, and this version measures only the work tree", text);
    Strings parts = {0};
    strings_split(&parts, text, ",");
    bool ok = parts.count ? add_named(specs, &parts, project, err) : FAIL(err, "a target's name is empty");
    strings_release(&parts);
    return ok;
}

void target_specs_release(TargetSpecs *specs) {
    for (size_t i = 0; i < specs->count; i++) {
        free(specs->items[i].label);
        free(specs->items[i].name);
        strings_release(&specs->items[i].params);
    }
    free(specs->items);
    *specs = (TargetSpecs){0};
}
