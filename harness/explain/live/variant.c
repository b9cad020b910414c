#include "harness/explain/live/variant.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

static const struct {
    const char *param, *ollama_option, *llama_flag, *python_flag;
    const char *flags; /* that a command may have already */
} KNOBS[] = {
    [KNOB_THREADS] = {"threads", "num_thread", "--threads", "--n_threads",
                      "--threads --threads-batch -t -tb --n_threads --n_threads_batch"},
    [KNOB_GPU_LAYERS] = {"gpu_layers", "num_gpu", "--n-gpu-layers", "--n_gpu_layers",
                         "--n-gpu-layers --gpu-layers -ngl --n_gpu_layers"},
};

static const char *keep(Variant *variant, char *text) {
    strings_adopt(&variant->texts, text);
    return text;
}

/* Returns NULL if the command has none of the flags with a number after it. */
static char *with_flags_set(const char *command, const char *names, size_t value) {
    Strings flags = {0};
    strings_split(&flags, names, " ");
    Buf changed = {0};
    bool any = false;
    for (const char *at = command; *at;) {
        const char *number = NULL;
        for (size_t i = 0; *at == ' ' && i < flags.count; i++) {
            const char *rest = text_after(at + 1, flags.items[i]);
            number =
                rest && (*rest == ' ' || *rest == '=') && isdigit((unsigned char)rest[1]) ? rest + 1 : number;
        }
        if (number)
            buf_printf(&changed, "%.*s%zu", (int)(number - at), at, value);
        else
            buf_putc(&changed, *at);
        at = number ? number + strspn(number, "0123456789") : at + 1;
        any |= number != NULL;
    }
    strings_release(&flags);
    if (!any)
        buf_release(&changed);
    return changed.data;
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

/* Two sides at one URL would make Ollama load the model anew for each request. */
bool variant_apply(Variant *variant, TargetSpec *spec, EngineFamily family, Knob knob, size_t value) {
    if (set_param(spec, KNOBS[knob].param, value))
        return true;
    if (!spec->command)
        return false;
    if (family == FAMILY_OLLAMA && spec->definition && !spec->definition->server.body) {
        variant->definition = *spec->definition;
        variant->definition.server.body =
            keep(variant, xprintf("{\"options\":{\"%s\":%zu}}", KNOBS[knob].ollama_option, value));
        spec->definition = &variant->definition;
        return true;
    }
    char *command = with_flags_set(spec->command, KNOBS[knob].flags, value);
    const char *flag = family == FAMILY_LLAMA_CPP ? KNOBS[knob].llama_flag
                       : family == FAMILY_LLAMA_CPP_PYTHON && spec->kind->concurrency
                           ? KNOBS[knob].python_flag
                           : NULL;
    if (!command && flag && !strpbrk(spec->command, ";|&<>#"))
        command = xprintf("%s %s %zu", spec->command, flag, value);
    if (command)
        spec->command = keep(variant, command);
    return command != NULL;
}
