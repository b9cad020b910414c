#include "harness/explain/live/remedy_variant.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"

static const struct {
    const char *param;
    const char
        *usual_flags; /* separated by '|'; if the start command has any of these, its value is replaced */
} SETTINGS[] = {
    [TUNE_THREADS] = {"threads", "--threads|--threads-batch|-t|-tb|--n_threads|--n_threads_batch"},
    [TUNE_GPU_LAYERS] = {"gpu_layers", "--n-gpu-layers|--gpu-layers|-ngl|--n_gpu_layers"},
};

static const char *keep(Variant *variant, char *text) {
    strings_adopt(&variant->texts, text);
    return text;
}

/* Returns the command with `value` after each usual flag and after `own_flag`, which may be NULL. The caller
 * frees the result. Returns NULL if the command has no such flag with a number after it. */
static char *with_flags_set(const char *command, const char *usual_flags, const char *own_flag,
                            size_t value) {
    char *pattern = own_flag ? xprintf(" (?:%s|\\Q%s\\E)[ =]\\K\\d+", usual_flags, own_flag)
                             : xprintf(" (?:%s)[ =]\\K\\d+", usual_flags);
    Regex flag_value = {.pattern = pattern};
    char *digits = xprintf("%zu", value);
    char *changed =
        regex_search(&flag_value, command, NULL) ? regex_replace(&flag_value, command, digits) : NULL;
    regex_release(&flag_value);
    free(digits);
    free(pattern);
    return changed;
}

static bool set_param(TargetSpec *spec, const char *name, size_t value) {
    if (!target_spec_is_bundled(spec) && !target_spec_uses(spec, name))
        return false;
    char *param = xprintf("%s=%zu", name, value);
    for (size_t i = 0; i < spec->params.count; i++)
        if (strncmp(spec->params.items[i], param, strlen(name) + 1) == 0) {
            free(spec->params.items[i]);
            spec->params.items[i] = param;
            return true;
        }
    strings_adopt(&spec->params, param);
    return true;
}

bool variant_apply(Variant *variant, TargetSpec *spec, const Preset *engine, TunedSetting setting,
                   size_t value) {
    if (set_param(spec, SETTINGS[setting].param, value))
        return true;
    /* A target without a start command is not varied. Both sides would share its one server, and Ollama would
     * then load the model again for each request. */
    if (!spec->command)
        return false;
    const SettingControl *control = setting == TUNE_THREADS ? &engine->threads : &engine->gpu_layers;
    if (control->body && spec->definition && !spec->definition->server.body) {
        variant->definition = *spec->definition;
        variant->definition.server.body = keep(variant, preset_fill_number(control->body, (double)value));
        spec->definition = &variant->definition;
        return true;
    }
    char *command = with_flags_set(spec->command, SETTINGS[setting].usual_flags, control->flag, value);
    bool is_server = spec->kind->concurrency;
    bool takes_flag = control->flag && (is_server || !engine->flags_need_server);
    /* A flag cannot safely be appended to a pipeline, a list of commands or a comment. */
    if (!command && takes_flag && !strpbrk(spec->command, ";|&<>#"))
        command = xprintf("%s %s %zu", spec->command, control->flag, value);
    if (command)
        spec->command = keep(variant, command);
    return command != NULL;
}

void variant_release(Variant *variant) {
    strings_release(&variant->texts);
}
