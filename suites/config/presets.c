#include "suites/config/presets.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define FOLDER "suites/presets/"
#define UNKNOWN_FILE FOLDER "unknown.ini"

/* No command shows these keys, so their help is in unknown.ini. */
#define TEXT_KEY(key, member)                                                                                \
    { .name = (key), .value_name = "TEXT", .kind = OPTION_TEXT, .offset = offsetof(Preset, member) }
#define FLAG_KEY(key, member)                                                                                \
    { .name = (key), .kind = OPTION_FLAG, .offset = offsetof(Preset, member) }

static const Option ENGINE_KEYS[] = {
    TEXT_KEY("names", names),
    FLAG_KEY("offloads_by_default", offloads_by_default),
    TEXT_KEY("threads_flag", threads.flag),
    TEXT_KEY("gpu_layers_flag", gpu_layers.flag),
    FLAG_KEY("flags_need_server", flags_need_server),
    TEXT_KEY("threads_body", threads.body),
    TEXT_KEY("gpu_layers_body", gpu_layers.body),
    {0},
};

static const Option SERVER_KEYS[] = {
    TEXT_KEY("name", dialect.name),
    TEXT_KEY("owned_by", dialect.owned_by),
    TEXT_KEY("info_route", dialect.info_route),
    TEXT_KEY("signature", dialect.signature),
    TEXT_KEY("settings", dialect.settings),
    TEXT_KEY("version", dialect.version),
    TEXT_KEY("version_route", dialect.version_route),
    FLAG_KEY("ollama_api", dialect.ollama_api),
    FLAG_KEY("prefers_completions", dialect.completions),
    TEXT_KEY("tokenizer_route", dialect.tokenizer),
    TEXT_KEY("tokenizer_key", dialect.tokenizer_key),
    TEXT_KEY("penalty_key", dialect.penalty_key),
    FLAG_KEY("needs_min_tokens", dialect.min_tokens),
    FLAG_KEY("needs_max_completion_tokens", dialect.max_completion_tokens),
    FLAG_KEY("caches_silently", dialect.caches_silently),
    TEXT_KEY("worker_died", dialect.worker_died),
    TEXT_KEY("body", dialect.always),
    TEXT_KEY("sampled_body", dialect.sampled),
    TEXT_KEY("uncached_body", dialect.uncached),
    TEXT_KEY("streamed_body", dialect.streamed),
    TEXT_KEY("constrained_body", dialect.constrained),
    TEXT_KEY("drafts_body", dialect.drafts),
    {0},
};

static const Option RELEASE_KEYS[] = {
    TEXT_KEY("programs", releases.programs),
    TEXT_KEY("repository", releases.repository),
    TEXT_KEY("tag", releases.tag),
    TEXT_KEY("dependency", releases.dependency),
    TEXT_KEY("pin", releases.pin),
    TEXT_KEY("finest", releases.finest),
    {0},
};

#define SOURCE_KEY(key, type, member)                                                                        \
    { .name = (key), .value_name = "TEXT", .kind = (type), .offset = offsetof(ReleaseSourceKeys, member) }

static const Option SOURCE_KEYS[] = {
    SOURCE_KEY("package", OPTION_TEXT, package),     SOURCE_KEY("with", OPTION_TEXT, with),
    SOURCE_KEY("build", OPTION_LIST, builds),        SOURCE_KEY("entrypoint", OPTION_TEXT, entrypoint),
    SOURCE_KEY("variables", OPTION_TEXT, variables), SOURCE_KEY("driver", OPTION_TEXT, driver),
    SOURCE_KEY("first", OPTION_TEXT, first),         {0},
};

static const Option INIT_KEYS[] = {
    TEXT_KEY("source_file", source_file),
    TEXT_KEY("built_program", built_program),
    TEXT_KEY("installed_program", installed_program),
    TEXT_KEY("needs_program", needs_program),
    TEXT_KEY("needs_module", needs_module),
    TEXT_KEY("install_hint", install_hint),
    TEXT_KEY("build_tools", build_tools),
    {0},
};

static struct {
    Preset *items;
    size_t count;
    const Preset *unknown;
    bool failed;
    Error first_error;
} loaded;

static const char *value_of(const IniSection *section, const char *key) {
    for (size_t i = 0; section && i < section->entry_count; i++)
        if (text_same_name(section->entries[i].key, key))
            return section->entries[i].value;
    return NULL;
}

/* The known keys are those of the unknown engine's [remedies], so a new finding needs no change here. */
static bool check_remedies(const Ini *ini, const IniSection *remedies, Error *err) {
    const IniSection *known = loaded.unknown ? loaded.unknown->remedies : remedies;
    for (size_t i = 0; i < remedies->entry_count; i++) {
        const IniEntry *entry = &remedies->entries[i];
        if (!value_of(known, entry->key))
            error_set(err, "unknown remedy '%s'; " UNKNOWN_FILE " lists them", entry->key);
        else if (ini_line_of(remedies, entry->key) != entry->line)
            error_set(err, "%s is already set on line %zu", entry->key, ini_line_of(remedies, entry->key));
        else
            continue;
        return FAIL_AT_LINE(err, ini, entry->line);
    }
    return true;
}

static bool apply_keys(Preset *preset, const IniSection *section, const Option *keys, Error *err) {
    return ini_apply(&preset->ini, section, (const OptionGroup[]){{keys, 0}, {0}}, preset, err);
}

static bool read_releases(Preset *preset, const IniSection *section, Error *err) {
    if (!*section->name)
        return apply_keys(preset, section, RELEASE_KEYS, err);
    ReleaseSourceKeys *source = PUSH(preset->sources, preset->source_count);
    source->name = section->name;
    if (!text_check_choice("source", source->name, "github|conda|pypi|wheels|container", err))
        return FAIL_AT_LINE(err, &preset->ini, section->line);
    if (!ini_apply(&preset->ini, section, (const OptionGroup[]){{SOURCE_KEYS, 0}, {0}}, source, err))
        return false;
    if (source->package && preset->releases.repository && preset->releases.tag)
        return true;
    error_set(err, "[releases %s] needs a package, and before it a [releases] with a repository and a tag",
              source->name);
    return FAIL_AT_LINE(err, &preset->ini, section->line);
}

static bool read_section(Preset *preset, const IniSection *section, Error *err) {
    /* A target's keys are checked when the tokpace.ini that `init` wrote is loaded. */
    if (text_equal(section->kind, "target")) {
        if (!preset->first_target_line)
            preset->first_target_line = section->line;
        return true;
    }
    if (preset->first_target_line) {
        error_set(err, "[%s] must come before the [target] sections", section->kind);
        return FAIL_AT_LINE(err, &preset->ini, section->line);
    }
    if (text_equal(section->kind, "engine"))
        return apply_keys(preset, section, ENGINE_KEYS, err);
    if (text_equal(section->kind, "server"))
        return apply_keys(preset, section, SERVER_KEYS, err);
    if (text_equal(section->kind, "releases"))
        return read_releases(preset, section, err);
    if (text_equal(section->kind, "init"))
        return apply_keys(preset, section, INIT_KEYS, err);
    if (!text_equal(section->kind, "remedies"))
        return ini_refuse_section(&preset->ini, section, "engine|server|remedies|releases|init|target NAME",
                                  err);
    preset->remedies = section;
    return check_remedies(&preset->ini, section, err);
}

static bool parse(Preset *preset, const char *path, const char *text, Error *err) {
    const char *file = path_name(path);
    *preset = (Preset){.name = xstrndup(file, strlen(file) - strlen(".ini"))};
    bool ok = ini_parse(&preset->ini, path, text, err);
    for (size_t i = 0; ok && i < preset->ini.section_count; i++)
        ok = read_section(preset, &preset->ini.sections[i], err);
    return ok;
}

/* A file with a mistake is kept as far as it was read. `init` and the tests report the mistake. */
static void load_file(Preset *preset, const char *path) {
    Error err;
    if (!parse(preset, path, embedded_text(path), &err) && !loaded.failed) {
        loaded.failed = true;
        loaded.first_error = err;
    }
}

static void load_all(void) {
    static Preset unknown;
    load_file(&unknown, UNKNOWN_FILE);
    loaded.unknown = &unknown;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (text_after(file->path, FOLDER) && text_ends_with(file->path, ".ini") &&
            !text_equal(file->path, UNKNOWN_FILE))
            load_file(PUSH(loaded.items, loaded.count), file->path);
}

static void load_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_all);
}

Presets presets_all(void) {
    load_once();
    return (Presets){loaded.items, loaded.count};
}

bool presets_check(Error *err) {
    load_once();
    if (loaded.failed)
        *err = loaded.first_error;
    return !loaded.failed;
}

bool preset_parse(Preset *preset, const char *path, const char *text, Error *err) {
    load_once();
    return parse(preset, path, text, err);
}

void preset_release(Preset *preset) {
    free(preset->name);
    for (size_t i = 0; i < preset->source_count; i++)
        strings_release(&preset->sources[i].builds);
    free(preset->sources);
    ini_release(&preset->ini);
    *preset = (Preset){0};
}

const Preset *preset_unknown(void) {
    load_once();
    return loaded.unknown;
}

/* The match that starts first wins, so "ollama-server" is not taken for "llama-server". */
const Preset *preset_of_engine(const char *reported_name) {
    Presets presets = presets_all();
    const Preset *best = preset_unknown();
    const char *best_match = NULL;
    for (size_t i = 0; reported_name && i < presets.count; i++) {
        Strings names = {0};
        strings_split(&names, presets.items[i].names ? presets.items[i].names : "", " ");
        for (size_t j = 0; j < names.count; j++) {
            const char *match = strcasestr(reported_name, names.items[j]);
            if (match && (!best_match || match < best_match)) {
                best = &presets.items[i];
                best_match = match;
            }
        }
        strings_release(&names);
    }
    return best;
}

bool preset_is(const Preset *preset, const char *name) {
    return text_equal(preset->name, name);
}

static void add_replacing(Buf *out, const char *text, const char *placeholder, const char *value) {
    for (const char *found = strstr(text, placeholder); found; found = strstr(text, placeholder)) {
        buf_add(out, text, (size_t)(found - text));
        buf_puts(out, value);
        text = found + strlen(placeholder);
    }
    buf_puts(out, text);
}

char *preset_fill_number(const char *text, double number) {
    char *digits = xprintf("%.0f", number);
    Buf filled = {0};
    add_replacing(&filled, text, "{n}", digits);
    free(digits);
    return buf_take(&filled);
}

char *preset_remedy(const Preset *preset, const char *key, double number) {
    const char *text = value_of(preset->remedies, key);
    if (!text)
        text = value_of(preset_unknown()->remedies, key);
    assert(text);
    return preset_fill_number(text ? text : "", number);
}

void preset_names(Strings *names) {
    Presets presets = presets_all();
    for (size_t i = 0; i < presets.count; i++)
        if (presets.items[i].first_target_line)
            strings_add(names, presets.items[i].name);
}

static char *without_punctuation(const char *name) {
    Buf bare = {0};
    for (; *name; name++)
        if (!strchr(".-_ ", *name))
            buf_putc(&bare, *name);
    return buf_take(&bare);
}

const Preset *preset_named(const char *name, Error *err) {
    Presets presets = presets_all();
    const Preset *found = NULL;
    char *wanted = without_punctuation(name);
    for (size_t i = 0; !found && i < presets.count; i++) {
        char *bare = without_punctuation(presets.items[i].name);
        if (presets.items[i].first_target_line && text_same_name(bare, wanted))
            found = &presets.items[i];
        free(bare);
    }
    free(wanted);
    if (!found) {
        Strings known = {0};
        preset_names(&known);
        text_unknown(err, "preset", name, &known);
    }
    return found;
}

static bool is_in_source_tree(const Preset *preset) {
    return preset->source_file && file_exists(preset->source_file);
}

const Preset *preset_of_tree(void) {
    Presets presets = presets_all();
    for (size_t i = 0; i < presets.count; i++)
        if (presets.items[i].first_target_line && is_in_source_tree(&presets.items[i]))
            return &presets.items[i];
    return NULL;
}

static bool sets_key(const char *line, const char *key) {
    const char *rest = text_after(line, key);
    return rest && rest[strspn(rest, " ")] == '=';
}

void preset_write(const Preset *preset, bool has_model, Buf *text) {
    bool builds = is_in_source_tree(preset);
    const char *program = builds ? preset->built_program : preset->installed_program;
    char *copy = xstrdup(preset->ini.text), *rest = copy;
    for (size_t number = 1; rest && *rest; number++) {
        const char *line = strsep(&rest, "\n");
        if (number < preset->first_target_line)
            continue;
        if (!builds && text_after(line, "# The build "))
            continue;
        if (!builds && (sets_key(line, "build") || sets_key(line, "build_in") || sets_key(line, "artifacts")))
            continue;
        if (has_model && sets_key(line, "model"))
            continue;
        add_replacing(text, line, "{program}", program ? program : "");
        buf_putc(text, '\n');
    }
    free(copy);
}
