/* `tokpace init`: writes a commented tokpace.ini, and with --ci the workflows for a forge. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ci/templates.h"
#include "common/git/git.h"
#include "common/modelfile/resolve.h"
#include "common/net/http.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/version.h"
#include "harness/cli/commands.h"
#include "harness/cli/preset_check.h"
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
    {"ci", TEMPLATE_FORGES, OPTION_CHOICE, offsetof(Options, ci), "also write the workflows for that forge",
     0, 0},
    {"source", "URL", OPTION_TEXT, offsetof(Options, source),
     "the git repository from which those workflows build tokpace (the one that it was cloned from)", 0, 0},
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
    if (options->build && !options->start)
        return FAIL(err, "--build needs --start");
    return true;
}

/* The preset that the user named, or NULL. */
static const char *preset_name_given(const Call *call) {
    const Options *options = call->options;
    return call->operands.count ? call->operands.items[0] : options->preset;
}

static bool write_project(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const char *name = preset_name_given(call);
    bool described = options->start || options->url;
    if (!presets_check(err))
        return false;
    const Preset *preset = NULL;
    if (name)
        preset = preset_named(name, err);
    else if (!described)
        preset = preset_of_tree();
    if ((name && !preset) || !check_options(options, name, err))
        return false;
    Buf text = {0};
    /* For a server that is already running, --model is the served name, and goes into the target. */
    starter_add_defaults(options->url && !options->start ? NULL : options->model, &text);
    if (preset)
        preset_write(preset, options->model != NULL, &text);
    else
        starter_add_target(&(StarterTarget){options->url, options->start, options->build, options->model},
                           &text);
    bool ok = file_write(PROJECT_FILE, text.data, err);
    if (ok)
        buf_puts(&call->output, "Wrote " PROJECT_FILE ". ");
    if (ok && preset)
        preset_check_describe(preset, &call->output);
    else if (ok)
        buf_puts(&call->output, described ? "'tokpace run' now measures your engine.\n"
                                          : "Describe your engine under [target mine].\n");
    buf_release(&text);
    return ok;
}

/* The repository from which the jobs build tokpace, which the caller frees, or NULL. If neither the options
 * nor this build know it, a user at a terminal is asked. */
static char *choose_source(const Options *options) {
    if (options->source || *BUILD_ORIGIN)
        return xstrdup(options->source ? options->source : BUILD_ORIGIN);
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return NULL;
    fputs("From which git URL should the jobs build tokpace? (None, if your runners have it.) ", stderr);
    char line[2048];
    const char *answer = fgets(line, sizeof line, stdin) ? text_trim(line) : "";
    return *answer ? xstrdup(answer) : NULL;
}

static void report_source(const Options *options, const char *source, Buf *out) {
    if (!source)
        buf_printf(
            out,
            "One thing is missing: the git URL from which the jobs build tokpace. Without it they fail, "
            "unless your runners have tokpace. Give it with:\n  tokpace init --ci %s --source URL\n",
            options->ci);
    else if (!options->source)
        buf_printf(out, "The jobs build tokpace from %s, which they must be able to fetch.\n", source);
}

/* An existing tokpace.ini is kept, unless the options describe a new one. */
static bool write_workflows_and_project(Call *call, const char *repository) {
    const Options *options = call->options;
    Error *err = &call->error;
    const char *preset = preset_name_given(call);
    bool describes_project = preset || options->url || options->start || options->build || options->model;
    bool writes_project = describes_project || !file_exists(PROJECT_FILE);
    if (writes_project && !check_options(options, preset, err))
        return false;
    char *source = choose_source(options);
    bool ok = templates_write(options->ci, repository, source, options->force, &call->output, err) &&
              (!writes_project || write_project(call));
    if (ok)
        report_source(options, source, &call->output);
    free(source);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    if (!options->ci && options->source)
        return status_of(FAIL(err, "--source needs --ci"));
    if (!options->ci)
        return status_of(write_project(call));
    char *repository = git_top_folder(NULL);
    if (!repository)
        return status_of(FAIL(err, "--ci needs a git repository, and this folder is not in one"));
    bool ok = write_workflows_and_project(call, repository);
    free(repository);
    return status_of(ok);
}

static void list_presets(Buf *text) {
    Strings names = {0};
    preset_names(&names);
    char *list = strings_join(&names, ", ");
    buf_printf(text, " The presets are: %s.", list);
    free(list);
    strings_release(&names);
}

const Command INIT_COMMAND = {
    .name = "init",
    .summary = "write a commented " PROJECT_FILE,
    .operands = "[PRESET]",
    .max_operands = 1,
    .description =
        "Writes " PROJECT_FILE " in the current folder, with its keys explained. In the source tree of an\n"
        "engine that has a preset, that preset is chosen by itself and builds the engine.",
    .extend_description = list_presets,
    .example = "  tokpace init llama.cpp\n  tokpace init --ci github\n  tokpace init --start 'python3 "
               "my_driver.py {model}'",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
