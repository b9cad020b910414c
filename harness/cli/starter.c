#include "harness/cli/starter.h"

#include "common/modelfile/resolve.h"
#include "harness/target/placeholders.h"

/* A key that has no value is written as a comment, with an example. */
static void add_key(Buf *text, const char *help, const char *key, const char *value, const char *example) {
    buf_printf(text, "\n# %s\n%s%s = %s\n", help, value ? "" : "; ", key, value ? value : example);
}

void starter_add_defaults(const char *model, Buf *text) {
    buf_puts(text, "# Settings and targets for tokpace. Options on the command line win over this file.\n"
                   "# A comment is a whole line, and a value runs to the end of its line.\n"
                   "# To use an example, remove the ';' before it.\n\n[defaults]\n");
    add_key(text, MODEL_HELP ".", "model", model, DEFAULT_MODEL);
    add_key(text, "A suite's name or file. Otherwise 'run' takes quick, and 'compare' takes gate.", "suite",
            NULL, "standard");
    add_key(text, "A folder whose NAME.ini files add to the built-in suites, or replace them.",
            "suite_folder", NULL, "bench");
    add_key(text, "The smallest slowdown that counts, in percent. 'tokpace calibrate' suggests one.",
            "threshold", NULL, "3, ttft_ms=5");
    add_key(text, "A slowdown must also be this large.", "floor", NULL, "2ms");
    add_key(text, "How two targets take turns: auto, sliced, alternating or restarting.", "pairing", NULL,
            "auto");
    add_key(text, "The time for one case. It takes up to three times that to rule out a large slowdown.",
            "budget", NULL, "120s");
    add_key(text, "Where the samples are stored.", "db", NULL, ".tokpace/results.db");
    buf_puts(text,
             "\n# For 'tokpace gate', which reads this section from the base of a pull request.\n[gate]\n");
    add_key(text, "Changes to these files are not measured.", "ignore", NULL, "docs *.md");
    add_key(text, "The secrets that a pull request's build and engine may have. They get no other.",
            "secrets", NULL, "HF_TOKEN");
    buf_puts(text, "\n# Your engine. The first target is the default for 'run', and the head of 'compare'.\n"
                   "# With none, that is the bundled engine. Commands run under sh -c in this folder.\n");
}

static void write_server_keys(const EngineSketch *engine, Buf *text) {
    add_key(text, "Where it listens. {port} becomes a free port at each start.", "url", engine->url,
            "http://127.0.0.1:{port}");
    add_key(text, "A path that answers 200 once it is ready.", "ready", NULL, "/health");
    add_key(text, "Runs once it is up, before the first request.", "setup", NULL, "./load-model {model}");
    add_key(text, "The route to measure: chat or completions.", "api", NULL, "chat");
    add_key(text, "The model's name in requests, if it serves several.", "served_model",
            engine->start ? NULL : engine->model, "my-model");
    add_key(text, "The variable that holds its API key.", "key_env", NULL, "TOKPACE_API_KEY");
    add_key(text, "JSON to merge into each request.", "body", NULL, "{\"priority\": 0}");
}

void starter_add_target(const EngineSketch *engine, Buf *text) {
    bool described = engine->start || engine->url, serves = placeholder_is_used(engine->start, "port");
    buf_printf(text, "%s[target mine]\n", described ? "" : "; ");
    add_key(text, "How to talk to it: driver, openai, ollama or llama-bench. A url's kind can be detected.",
            "kind",
            serves                      ? "openai"
            : engine->url || !described ? NULL
                                        : "driver",
            engine->url ? "openai" : "driver");
    add_key(text, "Runs once, before any measuring.", "build", engine->build,
            "cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out -j");
    add_key(text, "What 'start' needs of the build. Only this is cached for other revisions.", "artifacts",
            NULL, "out/my-engine");
    add_key(text, "{model} becomes the model's path, quoted for the shell.", "start", engine->start,
            "out/my-engine --model {model} --threads {threads}");
    add_key(text, "The default of a placeholder; 'mine,threads=8' sets another value.", "param", NULL,
            "threads=4");
    add_key(text, "A variable for its commands. Repeat the key for more.", "env", NULL,
            "OMP_NUM_THREADS={threads}");
    add_key(text, "How long it may take to get ready.", "start_timeout", NULL, "120s");
    add_key(text, "Ends what signals do not reach, such as a container.", "stop", NULL,
            "docker stop my-engine");
    if (engine->url || serves)
        write_server_keys(engine, text);
}
