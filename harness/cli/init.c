#include <stdlib.h>
#include <string.h>

#include "ci/templates.h"
#include "common/git/git.h"
#include "common/modelfile/resolve.h"
#include "common/net/http.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/cli/commands.h"
#include "harness/cli/starter.h"
#include "suites/config/presets.h"
#include "suites/config/project.h"

typedef struct {
    const char *preset, *url, *start, *build, *model, *ci, *source;
    bool force;
} Options;

static const Option OWN[] = {
    {"preset", "NAME", OPTION_TEXT, offsetof(Options, preset), "a known engine; the same as PRESET", 0, 0},
    {"url", "URL", OPTION_TEXT, offsetof(Options, url), "a server that is running", 0, 0},
    {"start", "COMMAND", OPTION_TEXT, offsetof(Options, start),
     "the command that starts your driver, or your server on {port}", 0, 0},
    {"build", "COMMAND", OPTION_TEXT, offsetof(Options, build), "the command that builds it", 0, 0},
    {"model", "M", OPTION_TEXT, offsetof(Options, model), MODEL_HELP, 0, 0},
    {"ci", "github|gitlab", OPTION_CHOICE, offsetof(Options, ci), "also write the workflows for that forge",
     0, 0},
    {"source", "URL", OPTION_TEXT, offsetof(Options, source),
     "the git repository from which those build tokpace", 0, 0},
    {"force", NULL, OPTION_FLAG, offsetof(Options, force), "replace existing files", 0, 0},
    {0},
};

static bool check_options(const Options *options, const char *preset, Error *err) {
    const char *values[] = {options->start, options->build, options->model, options->url};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i] && strpbrk(values[i], "\r\n"))
            return FAIL(err, "a value in " PROJECT_FILE " must be one line");
    if (file_exists(PROJECT_FILE) && !options->force)
        return FAIL(err, PROJECT_FILE " exists already; --force replaces it");
    if (preset && (options->start || options->url))
        return FAIL(err, "a preset has its own commands, so it takes no --start or --url");
    if (options->url && !http_is_url(options->url))
        return FAIL(err, "--url must start with http:// or https://");
    return !options->build || options->start || FAIL(err, "--build needs --start");
}

static bool write_project(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const char *name = call->operands.count ? call->operands.items[0] : options->preset;
    bool described = options->start || options->url;
    const Preset *preset = name ? preset_named(name, err) : described ? NULL : preset_of_tree();
    if ((name && !preset) || !check_options(options, name, err))
        return false;
    Buf text = {0};
    starter_add_defaults(options->url && !options->start ? NULL : options->model, &text);
    if (preset)
        preset_write(preset, options->model != NULL, &text);
    else
        starter_add_target(&(EngineSketch){options->url, options->start, options->build, options->model},
                           &text);
    bool ok = file_write(PROJECT_FILE, text.data, err);
    if (ok && preset)
        buf_printf(&call->output, "Wrote " PROJECT_FILE ". 'tokpace run' now measures %s, %s.\n",
                   preset->name,
                   preset == preset_of_tree() ? "built from this source tree" : "as it is installed");
    else if (ok)
        buf_printf(&call->output, "Wrote " PROJECT_FILE ". %s\n",
                   described ? "'tokpace run' now measures your engine."
                             : "Describe your engine under [target mine].");
    buf_release(&text);
    return ok;
}

/* With --ci, an existing project file stays unless another is described. */
static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    if (!options->ci)
        return status_of((!options->source || FAIL(err, "--source needs --ci")) && write_project(call));
    bool keeps = file_exists(PROJECT_FILE) && !(call->operands.count || options->preset || options->url ||
                                                options->start || options->build || options->model);
    char *top = git_top_folder(NULL);
    bool ok =
        (top || FAIL(err, "--ci needs a git repository, and this folder is not in one")) &&
        (keeps ||
         check_options(options, call->operands.count ? call->operands.items[0] : options->preset, err)) &&
        templates_write(options->ci, top, options->source, options->force, &call->output, err) &&
        (keeps || write_project(call));
    free(top);
    return status_of(ok);
}

const Command INIT_COMMAND = {
    .name = "init",
    .summary = "write a commented " PROJECT_FILE,
    .operands = "[PRESET]",
    .max_operands = 1,
    .description =
        "Writes " PROJECT_FILE " in the current folder, with its keys explained. The presets are llama.cpp,\n"
        "ollama, llama-cpp-python, mistral.rs, localai, spice.ai, vllm and sglang. In the source tree\n"
        "of one of those, it is chosen by itself and builds the engine.",
    .example = "  tokpace init llama.cpp\n  tokpace init --ci github\n  tokpace init --start 'python3 "
               "my_driver.py {model}'",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
