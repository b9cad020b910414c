/* `tokpace-engine rpc`: holds a range of layers, and runs them for another process. */
#include <string.h>
#include <unistd.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"
#include "engine/rpc/worker_listener.h"
#include "engine/runner/engine.h"

typedef struct {
    EngineOptions engine;
    ListenOptions listen;
    const char *layers;
    double idle_s;
} RpcOptions;

static const Option OWN[] = {
    {"layers", "FIRST:END", OPTION_TEXT, offsetof(RpcOptions, layers),
     "from FIRST up to, and not including, END (all)", 0, 0},
    {"slots", "N", OPTION_INTEGER, offsetof(RpcOptions, engine.slots),
     "sequences, for a client that has several slots (1)", 1, 1024},
    {"idle", "TIME", OPTION_SECONDS, offsetof(RpcOptions, idle_s),
     "drop a client that is silent for this long (1h)", 1e-3, 1e9},
    {0},
};

/* Parses FIRST:END. Either number may be left out. */
static bool parse_layers(const char *text, LayerRange *layers, Error *err) {
    size_t length = strcspn(text, ":");
    char *first_text = xstrndup(text, length);
    int64_t first = 0, end = INT64_MAX;
    bool ok = text[length] && (!length || text_to_integer(first_text, &first)) &&
              (!text[length + 1] || text_to_integer(text + length + 1, &end)) && first >= 0 && first < end;
    free(first_text);
    *layers = (LayerRange){(size_t)first, (size_t)end};
    return ok || FAIL(err, "--layers: expected FIRST:END, such as 15:30 or 15:, not '%.100s'", text);
}

static int run(Call *call) {
    RpcOptions options = *(const RpcOptions *)call->options;
    Error *err = &call->error;
    Listener listener;
    RpcHost host = {.listener = &listener, .idle_s = options.idle_s, .progress = &PROGRESS_STDERR};
    if ((options.layers && !parse_layers(options.layers, &options.engine.layers, err)) ||
        !bind_listener(&options.listen, &listener, &host.key, err))
        return STATUS_ERROR;
    Engine engine;
    bool ok = engine_open(&engine, &options.engine, &PROGRESS_STDERR, err) &&
              announce_listener(&listener, "", err) &&
              rpc_host_run(&host, &engine.backend, &engine.file, err);
    engine_close(&engine);
    close(listener.fd);
    return status_of(ok);
}

const Command RPC_COMMAND = {
    .name = "rpc",
    .summary = "hold a range of layers for another process",
    .description =
        "Runs layers for one client at a time, which is 'generate', 'worker' or 'serve' with --rpc.\n"
        "Both need the same model file. The port is 50052 by default. Traffic is not encrypted.",
    .example =
        "  tokpace-engine rpc --layers 15: &\n  tokpace-engine generate --rpc 127.0.0.1:50052 --prompt Hello",
    .options = (const OptionGroup[]){{LISTEN_OPTIONS, offsetof(RpcOptions, listen)},
                                     {OWN, 0},
                                     {ENGINE_OPTIONS, offsetof(RpcOptions, engine)},
                                     {0}},
    .defaults = &(const RpcOptions){.listen.port = 50052, .idle_s = 3600},
    .options_size = sizeof(RpcOptions),
    .run = run,
};
