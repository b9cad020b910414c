#include "harness/target/launch.h"

#include <string.h>

#include "common/net/socket.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* The engine is the one beside this program, and its parameters are its options. */
static char *engine_command(const TargetSpec *spec, const char *model_path) {
    char *beside = host_path_beside_program("tokpace-engine");
    Buf command = {0};
    buf_puts(&command, "exec ");
    shell_quote(&command, spec->version         ? "build/measured/bin/tokpace-engine"
                          : file_exists(beside) ? beside
                                                : "tokpace-engine");
    buf_puts(&command, spec->kind == &DRIVER_KIND ? " worker --model " : " serve --port {port} --model ");
    shell_quote(&command, model_path);
    if (strings_contain(&spec->params, "via=rpc") && !placeholder_value(&spec->params, "workers") &&
        !placeholder_value(&spec->params, "rpc"))
        buf_puts(&command, " --workers=1");
    for (size_t i = 0; i < spec->params.count; i++) {
        const char *param = spec->params.items[i];
        int length = (int)strcspn(param, "=");
        if (text_after(param, "model=") || text_after(param, "via="))
            continue;
        buf_printf(&command, " --%.*s=", length, param);
        shell_quote(&command, param + length + 1);
    }
    free(beside);
    return buf_take(&command);
}

static void fill_server(const TargetSpec *spec, const Strings *values, ServerSetup *server) {
    const ServerKeys *keys = spec->definition ? &spec->definition->server : &(const ServerKeys){0};
    *server = (ServerSetup){
        .url = placeholders_fill(spec->url ? spec->url : "http://" LOOPBACK ":{port}", values, false),
        .ready = placeholders_fill(keys->ready, values, false),
        .setup = placeholders_fill(keys->setup, values, true),
        .body = placeholders_fill(keys->body, values, false),
        .served_model = placeholders_fill(keys->served_model, values, false),
        .model_is_name = keys->served_model != NULL,
        .api = keys->api,
        .key_env = keys->key_env,
        .dcgm = keys->dcgm,
        .dcgm_period_s = keys->dcgm_period_s};
}

char *launch_fill(const TargetSpec *spec, const char *model_path, const char *model_hash, Target *target) {
    const TargetDefinition *definition = spec->definition ? spec->definition : &(const TargetDefinition){0};
    Strings values = {0};
    strings_add_all(&values, &definition->params);
    strings_add_all(&values, &spec->params);
    if (model_path) {
        strings_adopt(&values, xprintf("model=%s", model_path));
        strings_adopt(&values, xprintf("model_id=tokpace-%.12s", model_hash));
    }
    if (definition->fetch)
        strings_adopt(&values, xprintf("version=%s", spec->version));
    bool bundled = target_spec_is_bundled(spec);
    target->command =
        bundled ? engine_command(spec, model_path) : placeholders_fill(spec->command, &values, true);
    target->stop_command = placeholders_fill(definition->stop, &values, true);
    for (size_t i = 0; i < definition->env.count; i++)
        strings_adopt(&target->env, placeholders_fill(definition->env.items[i], &values, false));
    if (spec->kind->concurrency)
        fill_server(spec, &values, &target->server);
    const char *engine_build =
        strings_contain(&spec->params, "backend=cuda") ? ENGINE_BUILD " tokpace-cuda" : ENGINE_BUILD;
    char *make = placeholders_fill(bundled && spec->version ? engine_build
                                   : definition->fetch      ? definition->fetch
                                                            : definition->build,
                                   &values, true);
    strings_release(&values);
    return make;
}
