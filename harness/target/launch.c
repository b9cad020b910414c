#include "harness/target/launch.h"

#include <string.h>

#include "common/net/socket.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* The build command of `engine@REV`. It is stored with each run and keys the cache, like a target's own. -g1
 * leaves the code as it is, and lets a profile name inlined functions. */
#define ENGINE_BUILD                                                                                         \
    "cmake -B build/measured -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE='-O3 -DNDEBUG -g1' && "      \
    "cmake --build build/measured --parallel "                                                               \
    "\"$(getconf _NPROCESSORS_ONLN)\" --target tokpace-engine"

/* A revision has its own engine. Otherwise it is the one beside this program, or else the one on the PATH. */
static void add_engine_program(Buf *command, const TargetSpec *spec) {
    if (spec->version) {
        shell_quote(command, "build/measured/bin/tokpace-engine");
        return;
    }
    char *beside = host_path_beside_program("tokpace-engine");
    shell_quote(command, file_exists(beside) ? beside : "tokpace-engine");
    free(beside);
}

/* The target's parameters become the engine's options. */
static char *engine_command(const TargetSpec *spec, const char *model_path) {
    Buf command = {0};
    buf_puts(&command, "exec ");
    add_engine_program(&command, spec);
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
    return buf_take(&command);
}

static char *fill_command(const char *command, const Strings *values) {
    char *settled = placeholders_settle_options(command, values),
         *filled = placeholders_fill(settled, values, true);
    free(settled);
    return filled;
}

static void fill_server(const TargetSpec *spec, const Strings *values, ServerSetup *server) {
    const ServerKeys *keys = spec->definition ? &spec->definition->server : &(const ServerKeys){0};
    *server = (ServerSetup){
        .url = placeholders_fill(spec->url ? spec->url : "http://" LOOPBACK ":{port}", values, false),
        .ready = placeholders_fill(keys->ready, values, false),
        .setup = fill_command(keys->setup, values),
        .body = placeholders_fill(keys->body, values, false),
        .served_model = placeholders_fill(keys->served_model, values, false),
        .model_is_name = keys->served_model != NULL,
        .api = keys->api,
        .key_env = keys->key_env,
        .dcgm = keys->dcgm,
        .dcgm_period_s = keys->dcgm_period_s};
}

/* The command that builds or fetches the target, with its placeholders; or NULL. */
static const char *build_command(const TargetSpec *spec) {
    if (target_spec_is_bundled(spec) && spec->version)
        return strings_contain(&spec->params, "backend=cuda") ? ENGINE_BUILD " tokpace-cuda" : ENGINE_BUILD;
    return version_source_of(spec->definition)->command(spec->definition);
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
    if (!version_source_of(spec->definition)->is_repository)
        strings_adopt(&values, xprintf("version=%s", spec->version));
    bool bundled = target_spec_is_bundled(spec);
    target->command = bundled ? engine_command(spec, model_path) : fill_command(spec->command, &values);
    target->stop_command = fill_command(definition->stop, &values);
    target->env_if = fill_command(definition->env_if, &values);
    for (size_t i = 0; i < definition->env.count; i++)
        strings_adopt(&target->env, placeholders_fill(definition->env.items[i], &values, false));
    if (spec->kind->concurrency)
        fill_server(spec, &values, &target->server);
    char *build = fill_command(build_command(spec), &values);
    strings_release(&values);
    return build;
}
