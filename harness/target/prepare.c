#include "harness/target/prepare.h"

#include <string.h>

#include "common/modelfile/model_file.h"
#include "common/os/file_hash.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"
#include "suites/config/preset_scripts.h"

void preparer_init(Preparer *preparer, PreparerConfig config) {
    *preparer = (Preparer){.config = config};
}

/* A folder that tokpace cannot read as a model may still suit the target. Its hash is that of the files
 * directly in it. */
static bool hash_model(const char *path, Hash *hash, Error *err) {
    Strings parts = {0}, names = {0};
    if (!model_file_parts(path, &parts, err))
        file_list(path, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *file = path_join(path, names.items[i]);
        if (!file_is_folder(file) && !strings_contain(&parts, file))
            strings_add(&parts, file);
        free(file);
    }
    bool ok = hash_files(&parts, hash, err);
    strings_release(&names);
    strings_release(&parts);
    return ok;
}

static const PreparedModel *prepare_model(Preparer *preparer, const char *asked, Error *err) {
    for (size_t i = 0; i < preparer->model_count; i++)
        if (text_equal(preparer->models[i].asked, asked))
            return &preparer->models[i];
    PreparedModel *model = PUSH(preparer->models, preparer->model_count);
    model->asked = xstrdup(asked);
    if (!model_resolve(&model->resolved, asked, preparer->config.progress, err))
        return NULL;
    if (model->resolved.fallback_reason)
        run_add_finding(preparer->config.run, "model-fallback",
                        "The speed is that of the real model's shape; name a model with --model to choose.",
                        "measured " FALLBACK_MODEL " in place of the default; %s",
                        model->resolved.fallback_reason);
    progress_status(preparer->config.progress, "hashing %s", model->resolved.name);
    return hash_model(model->resolved.path, &model->hash, err) ? model : NULL;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The parameters are sorted, so that the order in which they were typed does not split a series. */
static cJSON *params_json(const Strings *params) {
    Strings sorted = {0};
    for (size_t i = 0; i < params->count; i++)
        if (!text_after(params->items[i], "model="))
            strings_adopt(&sorted, secrets_redact(params->items[i]));
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, by_text);
    cJSON *json = cJSON_CreateObject();
    for (size_t i = 0; i < sorted.count; i++) {
        char *value = sorted.items[i];
        const char *key = strsep(&value, "=");
        double number = 0;
        if (value && text_to_real(value, &number))
            cJSON_AddNumberToObject(json, key, number);
        else
            json_add_text(json, key, value);
    }
    strings_release(&sorted);
    return json;
}

/* The command as it is recorded: a line for each of the target's variables, and then the command itself. */
static char *with_environment(const Target *target, const char *command) {
    char *env = strings_join(&target->env, "\n"), *whole = xprintf("%s%s%s", env, *env ? "\n" : "", command);
    free(env);
    return whole;
}

static char *recorded_command(const Target *target, const char *command) {
    char *whole = command ? with_environment(target, command) : NULL, *redacted = secrets_redact(whole);
    free(whole);
    return redacted;
}

static bool build_in_work_tree(Preparer *preparer, Target *target, const char *build, const char *label,
                               Error *err) {
    char *identity = with_environment(target, build);
    bool built = strings_contain(&preparer->builds, identity);
    strings_adopt(&preparer->builds, identity);
    if (built)
        return true;
    target_announce_build(target, "Building", label);
    return target_run_build(target, build, err) || FAIL_IN(err, "the build of %s failed", label);
}

/* The command runs here, once, because in the start command it would count towards load_ms. */
static bool add_conditional_variable(Target *target, Error *err) {
    size_t length = strcspn(target->env_if, " \t");
    interrupt_catch();
    if (target_run_command(target, target->env_if + length, target_start_timeout_s(target), err))
        strings_adopt(&target->env, xstrndup(target->env_if, length));
    return !interrupt_pending();
}

/* Tells the user of a placeholder in the start command that has no value. */
static void note_unfilled(const Preparer *preparer, const TargetSpec *spec, const Target *target) {
    /* A server gets its {port} only when it starts, so any number stands in for that here. */
    bool is_server = spec->kind->concurrency != NULL;
    char *command = target_with_port(&(Target){.port = is_server ? 1 : 0}, target->command);
    char *unfilled = spec->definition && command ? placeholder_first(command) : NULL;
    if (unfilled)
        progress_notice(
            preparer->config.progress,
            "Note: %s:%zu: {%s} has no value, and stays as it is. 'param = %s=VALUE' gives it one%s.",
            preparer->config.project->ini.origin, spec->definition->line, unfilled, unfilled,
            text_equal(unfilled, "port") ? ", and so does 'kind = openai'" : "");
    free(unfilled);
    free(command);
}

/* Applies the command line's choices to a server. `asked` is the model to name in requests, or NULL if the
 * server is started with a model file. */
static bool configure_server(const Preparer *preparer, const char *asked, Target *target, Error *err) {
    ServerSetup *server = &target->server;
    if (!server->served_model && asked) {
        server->served_model = xstrdup(asked);
        server->model_is_name = model_name_is_path(asked) && !file_exists(asked) &&
                                asked != preparer->config.project->defaults.model;
    }
    if (!target->command) {
        target->detached = "is a URL";
        server->rank = preparer->config.run->target_count;
    }
    if (!server->api && target->kind != &OLLAMA_KIND)
        server->api = preparer->config.api;
    if (target->kind != &SERVER_KIND || !preparer->config.kind)
        return true;
    const TargetKind *kind = target_kind(preparer->config.kind, err);
    if (kind)
        target->kind = kind;
    return kind != NULL;
}

/* The bundled engine and a program that is named by its path were not built from the current folder. */
static bool is_of_work_tree(const TargetSpec *spec) {
    return spec->command && !spec->version && !(spec->definition && spec->definition->preset);
}

bool preparer_prepare(Preparer *preparer, const TargetSpec *spec, Target *target, Error *err) {
    Run *run = preparer->config.run;
    char *log_name = xprintf("%s-%zu", run->id, run->target_count);
    *target = (Target){.kind = spec->kind,
                       .clock = clock_system(),
                       .folder = spec->definition ? preparer->config.project->folder : NULL,
                       .start_timeout_s = spec->definition ? spec->definition->start_timeout_s : 0,
                       .build_timeout_s = preparer->config.build_timeout_s,
                       .progress = preparer->config.progress,
                       .log = log_open(log_name)};
    free(log_name);
    const char *asked = target_spec_model(spec, preparer->config.model, preparer->config.project);
    const PreparedModel *model = NULL;
    if (target_spec_is_bundled(spec) || target_spec_uses(spec, "model") ||
        target_spec_uses(spec, "model_id")) {
        model = prepare_model(preparer, asked, err);
        if (!model)
            return false;
    }
    if (!model && asked && asked != preparer->config.project->defaults.model && !spec->kind->concurrency)
        progress_notice(preparer->config.progress,
                        "Note: a target's command has no {model}, so '%s' is only a label for it.", asked);
    char *build =
        launch_fill(spec, model ? model->resolved.path : NULL, model ? model->hash.hex : NULL, target);
    bool uses_scripts = preset_scripts_are_used(build) || preset_scripts_are_used(target->command);
    if ((uses_scripts && !preset_scripts_provide(err)) ||
        (spec->kind->concurrency && !configure_server(preparer, model ? NULL : asked, target, err))) {
        free(build);
        return false;
    }
    note_unfilled(preparer, spec, target);
    TargetInfo *info = PUSH(run->targets, run->target_count);
    *info = (TargetInfo){
        .label = secrets_redact(spec->label),
        .name = secrets_redact(spec->name),
        .kind = target->kind->name,
        .params = params_json(&spec->params),
        .build = recorded_command(target, build),
        .start = recorded_command(target, target->command),
        .revision = is_of_work_tree(spec) ? git_work_tree_revision(target->folder) : (Revision){0},
        .model = xstrdup(model ? model->resolved.name : asked),
        .model_hash = model ? xstrdup(model->hash.hex) : NULL,
        .log_path = xstrdup(target->log.path),
    };
    /* The user chose this API, so it is a parameter of the series. */
    if (target->server.api)
        json_add_text(info->params, "api", target->server.api);
    bool ok = true;
    if (spec->version)
        ok = preparer->config.make_version(preparer->config.maker_context, spec, build, target, info, err);
    else if (build)
        ok = build_in_work_tree(preparer, target, build, info->label, err);
    free(build);
    return ok && (!target->env_if || add_conditional_variable(target, err));
}

void preparer_release(Preparer *preparer) {
    for (size_t i = 0; i < preparer->model_count; i++) {
        resolved_model_release(&preparer->models[i].resolved);
        free(preparer->models[i].asked);
    }
    free(preparer->models);
    strings_release(&preparer->builds);
}
