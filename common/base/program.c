#include "common/base/program.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/job_log.h"
#include "common/base/json.h"
#include "common/base/progress.h"
#include "common/base/text.h"
#include "common/base/version.h"

static const OptionGroup NO_OPTIONS[] = {{0}};

static void program_help(const Program *program, Buf *out) {
    const char *example = program->commands[0]->example;
    buf_printf(out, "%s\n\nUsage: %s COMMAND [OPTIONS]\n\nCommands:\n", program->summary, program->name);
    for (const Command *const *command = program->commands; *command; command++)
        buf_printf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    buf_printf(out, "\n'%s COMMAND --help' explains a command, and '%s --version' names this build.\n",
               program->name, program->name);
    buf_printf(out, "\nExample:\n%s\n", example);
}

static void command_help(const Program *program, const Command *command, Buf *out) {
    buf_printf(out, "Usage: %s %s%s%s%s\n\n%s\n", program->name, command->name,
               command->options ? " [OPTIONS]" : "", command->operands ? " " : "",
               command->operands ? command->operands : "", command->description);
    if (command->options) {
        buf_puts(out, "\nOptions:\n");
        options_help(command->options, out);
    }
    buf_printf(out, "\nExample:\n%s\n", command->example);
}

static bool is_help(const char *word) {
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static const Command *find_command(const Program *program, const char *name, Error *err) {
    for (const Command *const *command = program->commands; *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    Strings known = {0};
    for (const Command *const *command = program->commands; *command; command++)
        strings_add(&known, (*command)->name);
    text_unknown(err, "command", name, &known);
    return NULL;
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
            command_help(program, command, &call->output);
            return STATUS_OK;
        }
    const OptionGroup *groups = command->options ? command->options : NO_OPTIONS;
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
        program_help(program, &call->output);
        return status_of(help || FAIL(&call->error, "no command was given"));
    }
    if (text_equal(argv[1], "--version")) {
        buf_printf(&call->output, "%s %s", program->name, BUILD_VERSION);
        if (*BUILD_COMMIT)
            buf_printf(&call->output, " (%.12s%s)", BUILD_COMMIT, BUILD_DIRTY ? ", modified" : "");
        buf_putc(&call->output, '\n');
        return STATUS_OK;
    }
    const Command *command = find_command(program, argv[help ? 2 : 1], &call->error);
    if (command && help)
        command_help(program, command, &call->output);
    return command && !help ? run_command(program, command, argc - 2, argv + 2, call) : status_of(command);
}

/* Read from the raw words, so that a mistake in another option is still reported as JSON. */
static bool wants_json(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (text_same_name(argv[i], "--format=json") ||
            (text_equal(argv[i - 1], "--format") && text_same_name(argv[i], "json")))
            return true;
    return false;
}

int program_main(const Program *program, int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    Call call = {0};
    int status = dispatch(program, argc, argv, &call);
    progress_clear(&PROGRESS_STDERR);
    if (status == STATUS_ERROR && !call.output.length && wants_json(argc, argv)) {
        cJSON *failure = cJSON_CreateObject();
        json_add_text(failure, "error", call.error.message);
        json_emit(&call.output, failure);
    }
    job_log_defuse(&call.output);
    fwrite(buf_text(&call.output), 1, call.output.length, stdout);
    /* A reader that has seen enough, such as head, does not change the verdict. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status != STATUS_ERROR)
        status = status_of(FAIL_ERRNO(&call.error, "cannot write to standard output"));
    if (status == STATUS_ERROR)
        progress_notice(&PROGRESS_STDERR, "%s: %s", program->name, call.error.message);
    buf_release(&call.output);
    strings_release(&call.operands);
    const Command *command =
        status == STATUS_ERROR && argc > 1 ? find_command(program, argv[1], &call.error) : NULL;
    return command && command->error_status ? command->error_status : status;
}
