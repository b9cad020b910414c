#include "suites/config/preset_targets.h"

#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"

#define RELEASE_PROGRAMS "\"$" RELEASE_VARIABLE "\"/env/bin/"

/* A definition that was made. Its project owns its texts. */
typedef struct Made {
    Project project;
    char *name, *backend;
    struct Made *next;
} Made;

static Made *made;

static const TargetDefinition *find_made(const char *name, const char *source, const char *backend) {
    for (const Made *each = made; each; each = each->next)
        if (text_equal(each->name, name) && text_equal(each->project.targets->source, source) &&
            text_equal(each->backend, backend))
            return each->project.targets;
    return NULL;
}

/* Takes the text of one [target]. */
static TargetDefinition *make(const Preset *preset, Buf *text, const char *name, const char *backend,
                              Error *err) {
    Made *new = xcalloc(1, sizeof *new);
    bool ok = project_parse(&new->project, preset->ini.origin, buf_text(text), err);
    buf_release(text);
    if (!ok) {
        project_release(&new->project);
        free(new);
        return NULL;
    }
    new->next = made;
    made = new;
    TargetDefinition *target = new->project.targets;
    target->name = new->name = xstrdup(name);
    target->backend = new->backend = xstrdup(backend);
    target->preset = preset;
    return target;
}

/* Writes the section without its build, and with `program` in place of each match of `placeholder`. */
static void write_section(const IniSection *section, Regex *placeholder, const char *program, Buf *text) {
    buf_printf(text, "[target %s]\n", section->name);
    for (const IniEntry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        char *value = regex_replace(placeholder, entry->value, program);
        if (!text_after(entry->key, "build") && !text_equal(entry->key, "artifacts"))
            buf_printf(text, "%s = %s\n", entry->key, value);
        free(value);
    }
}

/* The first [target] that has this name and starts this program. Either may be NULL for any. */
static const IniSection *find_section(const Preset *preset, const char *name, const char *program) {
    for (size_t i = 0; i < preset->ini.section_count; i++) {
        const IniSection *section = &preset->ini.sections[i];
        bool starts_it = !program;
        for (size_t j = 0; !starts_it && j < section->entry_count; j++)
            starts_it =
                text_equal(section->entries[j].key, "start") && strstr(section->entries[j].value, program);
        if (text_equal(section->kind, "target") && starts_it &&
            (!name || text_same_name(section->name, name)))
            return section;
    }
    return NULL;
}

const Preset *preset_with_releases(const char *target_name) {
    Presets presets = presets_all();
    for (size_t i = 0; i < presets.count; i++)
        if (presets.items[i].source_count && find_section(&presets.items[i], target_name, NULL))
            return &presets.items[i];
    return NULL;
}

void preset_release_targets(Strings *names) {
    Presets presets = presets_all();
    for (const Preset *preset = presets.items; preset < presets.items + presets.count; preset++)
        for (size_t i = 0; preset->source_count && i < preset->ini.section_count; i++)
            if (text_equal(preset->ini.sections[i].kind, "target"))
                strings_add(names, preset->ini.sections[i].name);
}

const ReleaseSourceKeys *preset_source(const Preset *preset, const char *name, Error *err) {
    for (size_t i = 0; i < preset->source_count; i++)
        if (text_same_name(preset->sources[i].name, name))
            return &preset->sources[i];
    error_set(err, "%s has no source '%.60s'; its sources are", preset->name, name);
    for (size_t i = 0; i < preset->source_count; i++)
        error_append(err, "%s %s", i ? "," : "", preset->sources[i].name);
    return NULL;
}

const TargetDefinition *preset_release_target(const Preset *preset, const char *target_name,
                                              const char *source, const char *backend, Error *err) {
    static Regex placeholder = {.pattern = "\\{program\\}"};
    const IniSection *section = find_section(preset, target_name, NULL);
    const ReleaseSourceKeys *keys = preset_source(preset, source, err);
    if (!keys || (backend && !text_check_choice("backend", backend, "cpu|cuda|rocm|vulkan|metal", err)))
        return NULL;
    const TargetDefinition *known = find_made(section->name, keys->name, backend);
    if (known)
        return known;
    char *program =
        xprintf(RELEASE_PROGRAMS "%s", preset->installed_program ? preset->installed_program : "");
    Buf text = {0};
    if (keys->driver)
        buf_printf(&text, "[target %s]\nstart = " RELEASE_PROGRAMS "python3 " RELEASE_DRIVER " {model}\n",
                   section->name);
    else
        write_section(section, &placeholder, program, &text);
    /* The container must be given the model, and no signal to its client ends it for sure. */
    if (keys->entrypoint)
        buf_puts(&text, "env = TOKPACE_MODEL={model}\nenv = TOKPACE_CONTAINER=tokpace-{port}\n"
                        "stop = " RELEASE_PROGRAMS "stop\n");
    free(program);
    TargetDefinition *target = make(preset, &text, section->name, backend, err);
    if (target)
        target->source = keys->name;
    return target;
}

/* The first bytes tell a program from a file of results on a disk where every file is executable. */
bool is_program_path(const char *text) {
    static const char *const STARTS[] = {"#!", "\177ELF", "\317\372\355\376", "\312\376\272\276"};
    if (!strchr(text, '/') || access(text, X_OK) != 0 || file_is_folder(text))
        return false;
    char start[5] = "";
    FILE *file = fopen(text, "rb");
    bool is_program = false;
    if (file && fread(start, 1, sizeof start - 1, file))
        for (size_t i = 0; i < COUNT_OF(STARTS); i++)
            is_program |= text_after(start, STARTS[i]) != NULL;
    if (file)
        fclose(file);
    return is_program;
}

void prefer_libraries_in(const char *folder, Strings *env) {
    Strings names = {0};
    file_list(folder, &names);
    bool has_libraries = false;
    for (size_t i = 0; i < names.count; i++)
        has_libraries |= text_after(names.items[i], "lib") && strstr(names.items[i], ".so");
    const char *before = text_env("LD_LIBRARY_PATH");
    if (has_libraries)
        strings_adopt(env,
                      xprintf("LD_LIBRARY_PATH=%s%s%s", folder, before ? ":" : "", before ? before : ""));
    strings_release(&names);
}

static const TargetDefinition *make_program_target(const Preset *preset, const char *name, const char *path,
                                                   Error *err) {
    /* Where {program} is a folder, the program's name follows it. */
    static Regex placeholder = {.pattern = "\\{program\\}[\\w-]*"};
    char *in_folder = xprintf("{program}%s", name), *program = path_absolute(path),
         *folder = path_parent(program);
    const IniSection *section = find_section(preset, NULL, in_folder);
    Buf text = {0};
    write_section(section ? section : find_section(preset, NULL, NULL), &placeholder, "{program}", &text);
    TargetDefinition *target = make(preset, &text, path, NULL, err);
    if (target) {
        strings_adopt(&target->params, xprintf("program=%s", program));
        prefer_libraries_in(folder, &target->env);
    }
    free(folder);
    free(program);
    free(in_folder);
    return target;
}

const TargetDefinition *preset_program_target(const char *path, Error *err) {
    const TargetDefinition *target = find_made(path, NULL, NULL);
    if (target)
        return target;
    Presets presets = presets_all();
    Strings names = {0};
    bool found = false;
    for (const Preset *preset = presets.items; !found && preset < presets.items + presets.count; preset++) {
        size_t next = names.count;
        strings_split(&names, preset->releases.programs ? preset->releases.programs : "", " ");
        for (; !found && next < names.count; next++) {
            found = text_after(path_name(path), names.items[next]) != NULL;
            if (found)
                target = make_program_target(preset, names.items[next], path, err);
        }
    }
    char *known = strings_join(&names, ", ");
    if (!found)
        error_set(err,
                  "%.200s is a program that no preset starts; presets know %s. For another, write "
                  "'openai:COMMAND' with {port}, or 'driver:COMMAND'",
                  path, known);
    free(known);
    strings_release(&names);
    return target;
}
