/* `tokpace-engine serve`: the OpenAI-compatible HTTP server. */
#include <unistd.h>

#include "common/terminal/progress_stderr.h"
#include "engine/cli/commands.h"
#include "engine/serve/server.h"

typedef struct {
    EngineOptions engine;
    ListenOptions listen;
    const char *name;
    int64_t queue;
    double timeout_s;
} ServeOptions;

static const Option OWN[] = {
    {"slots", "N", OPTION_INTEGER, offsetof(ServeOptions, engine.slots),
     "requests that run at once, and conversations that are cached (8)", 1, 1024},
    {"queue", "N", OPTION_INTEGER, offsetof(ServeOptions, queue), "requests that may wait for a slot (256)",
     0, 10000},
    {"timeout", "TIME", OPTION_SECONDS, offsetof(ServeOptions, timeout_s),
     "the longest wait for a client, or for a slot (120s)", 1, 1e6},
    {"name", "NAME", OPTION_TEXT, offsetof(ServeOptions, name), "the model's name in the API", 0, 0},
    {0},
};

static int run(Call *call) {
    const ServeOptions *options = call->options;
    Error *err = &call->error;
    Listener listener;
    ServerConfig config = {.queue = (size_t)options->queue, .timeout_s = options->timeout_s};
    if (!bind_listener(&options->listen, &listener, &config.key, err))
        return STATUS_ERROR;
    Engine engine;
    bool ok = engine_open(&engine, &options->engine, &PROGRESS_STDERR, err) &&
              announce_listener(&listener, "http://", err);
    config.model_name = options->name ? options->name : engine.source.name;
    ok = ok && server_run(&engine, &listener, &config, err);
    engine_close(&engine);
    close(listener.fd);
    return status_of(ok);
}

const Command SERVE_COMMAND = {
    .name = "serve",
    .summary = "answer OpenAI-style requests over HTTP",
    .description =
        "Serves /v1/completions, /v1/chat/completions, /v1/embeddings, /v1/models and /health, on\n"
        "port 8080 by default. Concurrent requests share each batch, and join and leave it at any\n"
        "token. A request may have a JSON schema or tools.",
    .example = "  tokpace-engine serve --port 8080 --slots 4",
    .options = (const OptionGroup[]){{LISTEN_OPTIONS, offsetof(ServeOptions, listen)},
                                     {OWN, 0},
                                     {CACHE_OPTIONS, offsetof(ServeOptions, engine)},
                                     {SPECULATION_OPTIONS, offsetof(ServeOptions, engine)},
                                     {ENGINE_OPTIONS, offsetof(ServeOptions, engine)},
                                     {SPLIT_OPTIONS, offsetof(ServeOptions, engine)},
                                     {0}},
    .defaults =
        &(const ServeOptions){
            .engine = {.slots = 8, .cache = "on"}, .listen.port = 8080, .queue = 256, .timeout_s = 120},
    .options_size = sizeof(ServeOptions),
    .run = run,
};
