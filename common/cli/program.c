#include "common/cli/program.h"

#include <stdio.h>
#include <string.h>

#include "common/cli/help.h"
#include "common/formats/json.h"
#include "common/terminal/github_log.h"
#include "common/terminal/output.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/version.h"

const Command *program_command(const Program *program, const char *name) {
    const Command *const *command = program->commands;
    while (*command && !text_equal((*command)->name, name))
        command++;
    return *command;
}

const OptionGroup *command_options(const Command *command) {
    static const OptionGroup NONE[] = {{0}};
    return command->options ? command->options : NONE;
}

static bool is_help(const char *word) {
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static void refuse_command(const Program *program, const char *name, Error *err) {
    bool dashed = *name == '-';
    Strings known = {0};
    for (const Command *const *command = program->commands; *command && !dashed; command++)
        if (!(*command)->unlisted)
            strings_add(&known, (*command)->name);
    strings_add(&known, dashed ? "--help" : "help");
    strings_add(&known, "--version");
    text_unknown(err, dashed ? "option" : "command", name, &known);
    if (dashed)
        error_append(err, " (a command's options go after its name)");
}

static bool check_operands(const Program *program, const Command *command, Call *call) {
    if (call->operands.count < command->min_operands)
        return FAIL(&call->error, "%s needs %s; see '%s %s --help'", command->name, command->operands,
                    program->name, command->name);
    if (call->operands.count > command->max_operands)
        return FAIL(&call->error, "unexpected argument '%s'; see '%s %s --help'",
                    call->operands.items[command->max_operands], program->name, command->name);
    return true;
}

static int run_command(const Program *program, const Command *command, int argc, char **argv, Call *call) {
    for (int i = 0; i < argc && !text_equal(argv[i], "--"); i++)
        if (is_help(argv[i])) {
            help_command(program, command, &call->output);
            return STATUS_OK;
        }
    const OptionGroup *groups = command_options(command);
    void *options = xcalloc(1, command->options_size);
    if (command->defaults)
        memcpy(options, command->defaults, command->options_size);
    call->options = options;
    int status = STATUS_ERROR;
    if (options_parse(groups, options, argc, argv, &call->operands, &call->error) &&
        check_operands(program, command, call))
        status = command->run(call);
    options_release(groups, options);
    free(options);
    return status;
}

static int dispatch(const Program *program, int argc, char **argv, Call *call) {
    bool help = argc > 1 && (is_help(argv[1]) || text_equal(argv[1], "help"));
    if (argc < 2 || (help && argc == 2)) {
        help_program(program, &call->output);
        return status_of(help || FAIL(&call->error, "no command was given"));
    }
    if (text_equal(argv[1], "--version")) {
        buf_printf(&call->output, "%s %s", program->name, BUILD_VERSION);
        if (*BUILD_COMMIT)
            buf_printf(&call->output, " (%.12s%s)", BUILD_COMMIT, BUILD_DIRTY ? ", modified" : "");
        buf_putc(&call->output, '\n');
        return STATUS_OK;
    }
    const char *name = argv[help ? 2 : 1];
    const Command *command = program_command(program, name);
    if (!command) {
        refuse_command(program, name, &call->error);
        return STATUS_ERROR;
    }
    if (help) {
        help_command(program, command, &call->output);
        return STATUS_OK;
    }
    return run_command(program, command, argc - 2, argv + 2, call);
}

/* This reads the unparsed words, so that a mistake in another option is still reported as JSON. */
static bool wants_json(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (text_same_name(argv[i], "--format=json") ||
            (text_equal(argv[i - 1], "--format") && text_same_name(argv[i], "json")))
            return true;
    return false;
}

int program_main(const Program *program, int argc, char **argv) {
    output_prepare();
    Call call = {.program = program};
    int status = dispatch(program, argc, argv, &call);
    progress_clear(&PROGRESS_STDERR);
    if (status == STATUS_ERROR && !call.output.length && wants_json(argc, argv)) {
        cJSON *failure = cJSON_CreateObject();
        json_add_text(failure, "error", call.error.message);
        json_emit(&call.output, failure);
    }
    github_log_escape(&call.output);
    fflush(stdout);
    output_write(call.output.data, call.output.length);
    if (status != STATUS_ERROR && !output_check(&call.error))
        status = STATUS_ERROR;
    if (status == STATUS_ERROR)
        progress_notice(&PROGRESS_STDERR, "%s: %s", program->name, call.error.message);
    buf_release(&call.output);
    strings_release(&call.operands);
    const Command *command = status == STATUS_ERROR && argc > 1 ? program_command(program, argv[1]) : NULL;
    return command && command->error_status ? command->error_status : status;
}
