#include "suites/config/project.h"

#include <ctype.h>
#include <string.h>

#include "common/git/git.h"
#include "common/modelfile/resolve.h"
#include "common/net/http.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/record/pairing.h"
#include "suites/workload/replay_case.h"

const Option SETTINGS_OPTIONS[] = {
    {"suite", "NAME|FILE", OPTION_TEXT, offsetof(Settings, suite),
     "what to measure; 'tokpace suites' lists them", 0, 0},
    REPLAY_OPTIONS(offsetof(Settings, replay)),
    {"model", "M", OPTION_TEXT, offsetof(Settings, model), MODEL_HELP, 0, 0},
    {"db", "FILE", OPTION_TEXT, offsetof(Settings, db), "the store (.tokpace/results.db)", 0, 0},
    {"threshold", "PCT", OPTION_LIST, offsetof(Settings, thresholds),
     "the smallest slowdown that counts (3); ttft_ms=10 is for one metric", 0, 0},
    {"budget", "TIME", OPTION_SECONDS, offsetof(Settings, budget_s),
     "the time for one case (120s in a comparison), or for a soak", 1e-3, 1e6},
    {"timeout", "TIME", OPTION_SECONDS, offsetof(Settings, timeout_s),
     "how long a target may be silent before it counts as hung", 1e-3, 1e6},
    {"build_timeout", "TIME", OPTION_SECONDS, offsetof(Settings, build_timeout_s),
     "how long a build or a fetch may take (1h)", 1e-3, 1e7},
    {"cache_mb", "N", OPTION_INTEGER, offsetof(Settings, cache_mb),
     "the size limit of the cached builds and downloads (10000)", 1, 1e9},
    {0},
};

const Option COMPARISON_OPTIONS[] = {
    {"floor", "SIZE", OPTION_LIST, offsetof(Settings, floors),
     "a slowdown must also be this large, as in 2ms or gen_tps=0.1ms", 0, 0},
    {"pairing", "auto|sliced|alternating|restarting", OPTION_TEXT, offsetof(Settings, pairing),
     "how the two targets take turns (auto)", 0, 0},
    {"profile", PROFILE_CHOICES, OPTION_CHOICE, offsetof(Settings, profile),
     "when to find the functions that grew (auto: after a slowdown)", 0, 0},
    {"profile_budget", "TIME", OPTION_SECONDS, offsetof(Settings, profile_budget_s),
     "the most time for that profile (30s)", 1e-3, 1e6},
    {0},
};

const Option GATE_OPTIONS[] = {
    {"target", "NAME", OPTION_TEXT, offsetof(GateSettings, target),
     "the target to measure, as NAME[,key=value...] (default: the first in " PROJECT_FILE ")", 0, 0},
    {"paths", "PATTERN", OPTION_LIST, offsetof(GateSettings, paths),
     "measure only if a file that matches this changed", 0, 0},
    {"ignore", "PATTERN", OPTION_LIST, offsetof(GateSettings, ignore),
     "changes to files that match this do not count", 0, 0},
    {"accept_label", "NAME", OPTION_TEXT, offsetof(GateSettings, accept_label),
     "the pull request label that accepts a slowdown (accept-slowdown), or none", 0, 0},
    {"accept_trailer", "NAME", OPTION_TEXT, offsetof(GateSettings, accept_trailer),
     "the commit trailer that accepts a slowdown, such as Accept-Slowdown (none)", 0, 0},
    {"fail_on_unsure", NULL, OPTION_FLAG, offsetof(GateSettings, fail_on_unsure),
     "exit with 3 on any unsure verdict", 0, 0},
    {"bisect", NULL, OPTION_FLAG, offsetof(GateSettings, bisect),
     "if the change is slower, find which of its commits is to blame", 0, 0},
    {"comment", "failure|always|never", OPTION_CHOICE, offsetof(GateSettings, comment),
     "when to add a comment (failure)", 0, 0},
    {0},
};

/* These keys have no option: a pull request can edit the options in its workflow, but not the base's
 * tokpace.ini. */
static const Option GATE_KEYS[] = {
    {"secrets", "NAMES", OPTION_LIST, offsetof(GateSettings, secrets),
     "variables that builds and engines may have", 0, 0},
    {0},
};

static const OptionGroup GATE_GROUPS[] = {
    {GATE_OPTIONS, offsetof(Project, gate)}, {GATE_KEYS, offsetof(Project, gate)}, {0}};

static const Option PROJECT_KEYS[] = {
    {"suite_folder", "FOLDER", OPTION_TEXT, offsetof(Project, suite_folder),
     "suites that add to or replace the built-in ones", 0, 0},
    {0},
};

static const OptionGroup DEFAULTS_GROUPS[] = {{SETTINGS_OPTIONS, offsetof(Project, defaults)},
                                              {COMPARISON_OPTIONS, offsetof(Project, defaults)},
                                              {PROJECT_KEYS, 0},
                                              {0}};

static const Option TARGET_KEYS[] = {
    {"kind", "KIND", OPTION_TEXT, offsetof(TargetDefinition, kind), "how to talk to it", 0, 0},
    {"build", "COMMAND", OPTION_TEXT, offsetof(TargetDefinition, build), "run once, before any measuring", 0,
     0},
    {"start", "COMMAND", OPTION_TEXT, offsetof(TargetDefinition, start), "starts the target", 0, 0},
    {"stop", "COMMAND", OPTION_TEXT, offsetof(TargetDefinition, stop), "ends what signals do not reach", 0,
     0},
    {"artifacts", "PATHS", OPTION_TEXT, offsetof(TargetDefinition, artifacts), "what to keep of a build", 0,
     0},
    {"build_in", "tree|cache", OPTION_CHOICE, offsetof(TargetDefinition, build_in),
     "where the work tree is built when no revision is measured with it", 0, 0},
    {"fetch", "COMMAND", OPTION_TEXT, offsetof(TargetDefinition, fetch), "gets a prebuilt {version}", 0, 0},
    {"versions", "LIST", OPTION_LIST, offsetof(TargetDefinition, versions),
     "the versions that fetch can get, oldest first", 0, 0},
    {"model", "M", OPTION_TEXT, offsetof(TargetDefinition, model), "this target's default model", 0, 0},
    {"env", "NAME=VALUE", OPTION_LIST, offsetof(TargetDefinition, env), "set for its commands", 0, 0},
    {"env_if", "COMMAND", OPTION_TEXT, offsetof(TargetDefinition, env_if),
     "NAME=VALUE, which is set if the command after it succeeds", 0, 0},
    {"param", "NAME=VALUE", OPTION_LIST, offsetof(TargetDefinition, params), "a placeholder's default", 0, 0},
    {"start_timeout", "TIME", OPTION_SECONDS, offsetof(TargetDefinition, start_timeout_s),
     "time to get ready", 1e-3, 1e6},
    {0},
};

static const Option SERVER_KEYS[] = {
    {"url", "URL", OPTION_TEXT, offsetof(ServerKeys, url), "where it listens", 0, 0},
    {"ready", "PATH", OPTION_TEXT, offsetof(ServerKeys, ready), "answers 200 once it is ready", 0, 0},
    {"setup", "COMMAND", OPTION_TEXT, offsetof(ServerKeys, setup), "runs once it is up", 0, 0},
    {"api", "NAME", OPTION_TEXT, offsetof(ServerKeys, api), "chat or completions", 0, 0},
    {"served_model", "NAME", OPTION_TEXT, offsetof(ServerKeys, served_model), "the model's name in requests",
     0, 0},
    {"key_env", "NAME", OPTION_TEXT, offsetof(ServerKeys, key_env), "the variable with its API key", 0, 0},
    {"body", "JSON", OPTION_TEXT, offsetof(ServerKeys, body), "merged into each request", 0, 0},
    {"dcgm", "URL", OPTION_TEXT, offsetof(ServerKeys, dcgm), "its machine's DCGM exporter", 0, 0},
    {"dcgm_period", "TIME", OPTION_SECONDS, offsetof(ServerKeys, dcgm_period_s),
     "how often that exporter collects", 1e-3, 1e4},
    {0},
};

static const OptionGroup TARGET_GROUPS[] = {
    {TARGET_KEYS, 0}, {SERVER_KEYS, offsetof(TargetDefinition, server)}, {0}};

/* Expands "~/", and makes any other relative path relative to the project's folder. */
static void resolve_path(Project *project, const char **path) {
    if (!*path)
        return;
    const char *in_home = text_env("HOME") ? text_after(*path, "~/") : NULL;
    strings_adopt(&project->paths,
                  in_home ? path_join(text_env("HOME"), in_home) : path_join(project->folder, *path));
    *path = project->paths.items[project->paths.count - 1];
}

static void resolve_model_path(Project *project, const char **model) {
    if (*model && model_name_is_path(*model))
        resolve_path(project, model);
}

/* Whether the text is not empty, and has only letters, digits and the given punctuation. */
static bool is_word(const char *text, size_t length, const char *punctuation) {
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && !strchr(punctuation, text[i]))
            return false;
    return length > 0;
}

static bool check_assignments(const Ini *ini, const IniSection *section, Error *err) {
    for (const IniEntry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        size_t length = strcspn(entry->value, "=");
        if ((text_same_name(entry->key, "env") || text_same_name(entry->key, "param")) &&
            (!entry->value[length] || !is_word(entry->value, length, "_"))) {
            error_set(err, "%s takes NAME=VALUE, one to a line", entry->key);
            return FAIL_AT_LINE(err, ini, entry->line);
        }
    }
    return true;
}

static bool is_server(const TargetDefinition *target) {
    return target->server.url || (target->kind && !text_same_name(target->kind, "driver") &&
                                  !text_same_name(target->kind, "llama-bench"));
}

static bool uses_model_placeholder(const IniSection *section) {
    for (size_t i = 0; i < section->entry_count; i++)
        if (strstr(section->entries[i].value, "{model"))
            return true;
    return false;
}

/* Returns the first of the server's keys that has a mistake, after setting `err`; or NULL. */
static const char *find_wrong_server_key(const IniSection *section, const TargetDefinition *target,
                                         Error *err) {
    const ServerKeys *keys = &target->server;
    if (keys->url && !http_is_url(keys->url)) {
        error_set(err, "url must start with http:// or https://");
        return "url";
    }
    if (keys->ready && *keys->ready != '/' && !http_is_url(keys->ready)) {
        error_set(err, "ready must be a path such as /health, or a URL");
        return "ready";
    }
    if (keys->key_env && !is_word(keys->key_env, strlen(keys->key_env), "_")) {
        error_set(err, "key_env takes the name of a variable, and not the key");
        return "key_env";
    }
    for (const Option *key = SERVER_KEYS; !is_server(target) && key->name; key++)
        if (ini_line_of(section, key->name) != section->line) {
            error_set(err, "%s is for a server, which needs 'kind = openai' or 'kind = ollama'", key->name);
            return key->name;
        }
    return NULL;
}

static bool check_target(const TargetDefinition *target, Error *err) {
    if (!is_word(target->name, strlen(target->name), "_-."))
        return FAIL(err, "a target needs a name of letters, digits, '_', '-' and '.', as in [target mine]");
    if (!target->start && !target->server.url)
        return FAIL(err, "the target %s has no start command or url", target->name);
    static Regex variable_and_command = {.pattern = "^[A-Za-z_]\\w*=\\S*\\s+\\S"};
    if (target->env_if && !regex_search(&variable_and_command, target->env_if, NULL))
        return FAIL(err, "env_if must be NAME=VALUE and then a command");
    if (!target->start && (target->build || target->fetch || target->stop))
        return FAIL(err, "the target %s has build, fetch or stop, and no start command", target->name);
    if (target->fetch && target->build)
        return FAIL(err, "the target %s has both build and fetch; it needs one", target->name);
    if (target->fetch && !strstr(target->fetch, "{version}"))
        return FAIL(err, "the fetch command of %s has no {version}", target->name);
    if (target->versions.count && !target->fetch)
        return FAIL(err, "the target %s lists versions, and has no fetch command", target->name);
    return true;
}

/* Splits each item of a list at commas and spaces. */
static void split_words(Strings *list) {
    char *all = strings_join(list, " ");
    strings_release(list);
    strings_split(list, all, ", \t");
    free(all);
}

static bool read_target(Project *project, const IniSection *section, Error *err) {
    TargetDefinition *target = PUSH(project->targets, project->target_count);
    *target = (TargetDefinition){.name = section->name, .line = section->line};
    if (!ini_apply(&project->ini, section, TARGET_GROUPS, target, err) ||
        !check_assignments(&project->ini, section, err))
        return false;
    const char *wrong_key = find_wrong_server_key(section, target, err);
    if (wrong_key)
        return FAIL_AT_LINE(err, &project->ini, ini_line_of(section, wrong_key));
    split_words(&target->versions);
    /* If a server's commands do not use the model, then `model` is a served name and not a path. */
    if (!is_server(target) || uses_model_placeholder(section))
        resolve_model_path(project, &target->model);
    return check_target(target, err) || FAIL_AT_LINE(err, &project->ini, section->line);
}

/* Refuses a trailing comment or quotes, which would silently become part of a name or a pattern. They are
 * allowed in the values that a shell or a server reads. */
static bool check_plain_values(const Ini *ini, const IniSection *section, Error *err) {
    static const char FREE_KEYS[] = "build|start|stop|fetch|setup|artifacts|body|env|param";
    for (size_t i = 0; i < section->entry_count; i++) {
        const IniEntry *entry = &section->entries[i];
        const char *value = entry->value, *hint = NULL;
        for (const char *at = strpbrk(value, "#;"); at; at = strpbrk(at + 1, "#;"))
            if (at > value && isblank((unsigned char)at[-1]) && !isdigit((unsigned char)at[1]))
                hint = "a comment needs a line of its own";
        if (*value == '"' || *value == '\'' || text_after(value, "“"))
            hint = "write it without quotes";
        if (hint && !text_check_choice("key", entry->key, FREE_KEYS, err)) {
            error_set(err, "%.60s would be all of '%.100s' (%s)", entry->key, value, hint);
            return FAIL_AT_LINE(err, ini, entry->line);
        }
    }
    return true;
}

static bool read_gate(Project *project, const IniSection *section, Error *err) {
    Strings *secrets = &project->gate.secrets;
    if (!ini_apply(&project->ini, section, GATE_GROUPS, project, err))
        return false;
    split_words(secrets);
    for (size_t i = 0; i < secrets->count; i++)
        if (!is_word(secrets->items[i], strlen(secrets->items[i]), "_")) {
            error_set(err, "secrets takes the names of variables, as in 'secrets = HF_TOKEN', and no values "
                           "or patterns");
            return FAIL_AT_LINE(err, &project->ini, ini_line_of(section, "secrets"));
        }
    return true;
}

static bool read_section(Project *project, const IniSection *section, Error *err) {
    if (!check_plain_values(&project->ini, section, err))
        return false;
    if (text_same_name(section->kind, "gate") && !*section->name)
        return read_gate(project, section, err);
    if (text_same_name(section->kind, "target"))
        return read_target(project, section, err);
    if (!text_same_name(section->kind, "defaults") || *section->name)
        return ini_refuse_section(&project->ini, section, "defaults|gate|target NAME", err);
    if (!ini_apply(&project->ini, section, DEFAULTS_GROUPS, project, err) ||
        !thresholds_from_section(&project->thresholds, &project->ini, section, err))
        return false;
    Settings *defaults = &project->defaults;
    Pairing pairing;
    if (!pairing_parse(defaults->pairing, &pairing, err))
        return FAIL_AT_LINE(err, &project->ini, ini_line_of(section, "pairing"));
    resolve_model_path(project, &defaults->model);
    resolve_path(project, &defaults->db);
    resolve_path(project, &defaults->replay.path);
    resolve_path(project, &project->suite_folder);
    if (defaults->suite && strpbrk(defaults->suite, "/."))
        resolve_path(project, &defaults->suite);
    if (!project->suite_folder || project->commit || file_is_folder(project->suite_folder))
        return true;
    error_set(err, "suite_folder: %s is not a folder", project->suite_folder);
    return FAIL_AT_LINE(err, &project->ini, ini_line_of(section, "suite_folder"));
}

/* Lists where to look for the file. Other parent folders are not searched, because the file holds commands,
 * and a file there might be someone else's. */
static void list_places(const char *path, Strings *places) {
    strings_add(places, path ? path : PROJECT_FILE);
    char *top = path ? NULL : git_top_folder(NULL);
    if (top)
        strings_adopt(places, path_join(top, PROJECT_FILE));
    free(top);
}

bool project_load_at(Project *project, const char *path, const char *commit, Error *err) {
    *project = (Project){0};
    Strings places = {0};
    list_places(path, &places);
    bool ok = true;
    for (size_t i = 0; ok && !project->ini.origin && i < places.count; i++)
        ok = ini_read_at(&project->ini, places.items[i], commit, err);
    if (!ok || project->ini.origin)
        project->commit = commit;
    for (size_t i = 0; ok && !project->ini.origin && i < places.count; i++)
        if (path || file_exists(places.items[i]))
            ok = ini_read(&project->ini, places.items[i], err);
    project->folder = project->ini.origin ? path_parent(project->ini.origin) : xstrdup(".");
    for (size_t i = 0; ok && i < project->ini.section_count; i++)
        ok = read_section(project, &project->ini.sections[i], err);
    strings_release(&places);
    return ok;
}

bool project_load(Project *project, const char *path, Error *err) {
    return project_load_at(project, path, NULL, err);
}

bool project_parse(Project *project, const char *origin, const char *text, Error *err) {
    *project = (Project){.folder = xstrdup(".")};
    bool ok = ini_parse(&project->ini, origin, text, err);
    for (size_t i = 0; ok && i < project->ini.section_count; i++)
        ok = read_section(project, &project->ini.sections[i], err);
    return ok;
}

Settings project_settings(const Project *project, Settings given) {
    const Settings *defaults = &project->defaults;
    return (Settings){
        .model = given.model ? given.model : defaults->model,
        .suite = given.suite ? given.suite : defaults->suite,
        .db = given.db ? given.db : defaults->db,
        .pairing = given.pairing ? given.pairing : defaults->pairing,
        .profile = given.profile ? given.profile : defaults->profile,
        .profile_budget_s = given.profile_budget_s > 0 ? given.profile_budget_s : defaults->profile_budget_s,
        .budget_s = given.budget_s > 0 ? given.budget_s : defaults->budget_s,
        .cache_mb = given.cache_mb ? given.cache_mb : defaults->cache_mb,
        .build_timeout_s = given.build_timeout_s > 0 ? given.build_timeout_s : defaults->build_timeout_s,
        .timeout_s = given.timeout_s > 0 ? given.timeout_s : defaults->timeout_s,
    };
}

const char *project_suite(const Project *project, const Settings *given, const char *fallback) {
    const Settings *settings = given->suite || given->replay.path ? given : &project->defaults;
    if (settings->suite)
        return settings->suite;
    return settings->replay.path ? "replay" : fallback;
}

bool project_replays(const Project *project, const Settings *given) {
    return given->replay.path || (!given->suite && project->defaults.replay.path);
}

const TargetDefinition *project_target(const Project *project, const char *name) {
    for (size_t i = 0; i < project->target_count; i++)
        if (text_same_name(project->targets[i].name, name))
            return &project->targets[i];
    return NULL;
}

void project_release(Project *project) {
    for (size_t i = 0; i < project->target_count; i++)
        options_release(TARGET_GROUPS, &project->targets[i]);
    options_release(DEFAULTS_GROUPS, project);
    options_release(GATE_GROUPS, project);
    free(project->targets);
    free(project->folder);
    strings_release(&project->paths);
    ini_release(&project->ini);
    *project = (Project){0};
}
