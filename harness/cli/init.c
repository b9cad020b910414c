#include <string.h>

#include "common/base/file.h"
#include "common/modelfile/resolve.h"
#include "harness/cli/commands.h"
#include "suites/project.h"

typedef struct {
    const char *start, *build, *model;
    bool force;
} Options;

static const Option OWN[] = {
    {"start", "COMMAND", OPTION_TEXT, offsetof(Options, start), "the command that starts your driver", 0, 0},
    {"build", "COMMAND", OPTION_TEXT, offsetof(Options, build), "the command that builds it", 0, 0},
    {"model", "M", OPTION_TEXT, offsetof(Options, model), MODEL_HELP, 0, 0},
    {"force", NULL, OPTION_FLAG, offsetof(Options, force), "replace an existing " PROJECT_FILE, 0, 0},
    {0},
};

/* A key that has no value is written as a comment, with an example. */
static void add_key(Buf *text, const char *help, const char *key, const char *value, const char *example) {
    buf_printf(text, "\n# %s\n%s%s = %s\n", help, value ? "" : "; ", key, value ? value : example);
}

static void write_template(const Options *options, Buf *text) {
    buf_puts(text, "# Settings and targets for tokpace. Options on the command line win over this file.\n"
                   "# A comment is a whole line, and a value runs to the end of its line.\n"
                   "# To use an example, remove the ';' before it.\n\n[defaults]\n");
    add_key(text, MODEL_HELP ".", "model", options->model, DEFAULT_MODEL);
    add_key(text, "A suite's name or file. Otherwise 'run' takes quick, and 'compare' takes gate.", "suite",
            NULL, "standard");
    add_key(text, "A folder whose NAME.ini files add to the built-in suites, or replace them.",
            "suite_folder", NULL, "bench");
    add_key(text, "The smallest slowdown that counts, in percent. 'tokpace calibrate' suggests one.",
            "threshold", NULL, "3, ttft_ms=5");
    add_key(text, "A slowdown must also be this large.", "floor", NULL, "2ms");
    add_key(text, "How two targets take turns: auto, sliced, alternating or restarting.", "pairing", NULL,
            "auto");
    add_key(text, "The most time that one case may take.", "budget", NULL, "120s");
    add_key(text, "Where the samples are stored.", "db", NULL, ".tokpace/results.db");
    buf_printf(text,
               "\n# Your own engine. The first target is the default for 'run', and the head of 'compare'.\n"
               "# With none, that is the bundled engine. Commands run under sh -c in this folder.\n%s[target "
               "mine]\n",
               options->start ? "" : "; ");
    add_key(text, "A driver reads requests and writes tokens as lines of JSON.", "kind",
            options->start ? "driver" : NULL, "driver");
    add_key(text, "Runs once, before any measuring.", "build", options->build,
            "cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out -j");
    add_key(text, "What 'start' needs of the build. Only this is cached for other revisions.", "artifacts",
            NULL, "out/my-engine");
    add_key(text, "{model} becomes the model's path, quoted for the shell.", "start", options->start,
            "out/my-engine --model {model} --threads {threads}");
    add_key(text, "The default of a placeholder; 'mine,threads=8' sets another value.", "param", NULL,
            "threads=4");
    add_key(text, "A variable for its commands. Repeat the key for more.", "env", NULL,
            "OMP_NUM_THREADS={threads}");
    add_key(text, "How long it may take to get ready.", "start_timeout", NULL, "120s");
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    if (file_exists(PROJECT_FILE) && !options->force)
        return status_of(FAIL(err, PROJECT_FILE " exists already; --force replaces it"));
    if (options->build && !options->start)
        return status_of(FAIL(err, "--build needs --start"));
    const char *values[] = {options->start, options->build, options->model};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (values[i] && strpbrk(values[i], "\r\n"))
            return status_of(FAIL(err, "a value in " PROJECT_FILE " must be one line"));
    Buf text = {0};
    write_template(options, &text);
    bool ok = file_write(PROJECT_FILE, text.data, err);
    if (ok)
        buf_printf(&call->output, "Wrote " PROJECT_FILE ". %s\n",
                   options->start ? "'tokpace run' now measures your engine."
                                  : "Describe your engine under [target mine].");
    buf_release(&text);
    return status_of(ok);
}

const Command INIT_COMMAND = {
    .name = "init",
    .summary = "write a commented " PROJECT_FILE,
    .description = "Writes " PROJECT_FILE " in the current folder, with every key explained.",
    .example = "  tokpace init --start 'python3 my_driver.py {model}'",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
