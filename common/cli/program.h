/* The main function of a program with subcommands. It finds the command, handles --help and --version, and is
 * the one place where an error is reported. */
#pragma once

#include "common/options/options.h"

/* Scripts rely on these exit statuses, so they must not change. */
enum { STATUS_OK = 0, STATUS_REGRESSION = 1, STATUS_ERROR = 2, STATUS_UNSURE = 3 };

typedef struct Program Program;

/* What a command is given when it runs, and what it hands back. */
typedef struct {
    const Program *program;
    const void *options; /* the command's own struct, filled in */
    Strings operands;
    /* This is written to standard output when the command returns. If the command fails under `--format json`
     * and leaves it empty, {"error":...} is written. */
    Buf output;
    Error error; /* reported if the command returns STATUS_ERROR */
} Call;

typedef struct {
    const char *name;
    const char *summary;
    const char *operands; /* as shown in the usage line */
    size_t min_operands, max_operands;
    const char *description;               /* in the markup of help_text */
    void (*extend_description)(Buf *text); /* appends text that is known only at run time; may be NULL */
    const char *example;
    const OptionGroup *options; /* may be NULL */
    const void *defaults;       /* the options struct before parsing; NULL for all zeros */
    size_t options_size;
    int (*run)(Call *call);
    int error_status; /* if not 0, the program exits with it in place of STATUS_ERROR */
    bool unlisted;    /* for shells and installers, and left out of the list of commands */
} Command;

/* A section of the manual that is not about one command. `text` is in the markup of help_text. */
typedef struct {
    const char *title, *text;
} Topic;

/* Gives a shell's completions for a value whose name is one of `names`, which are written "A|B". */
typedef struct {
    const char *names;
    void (*add)(Strings *values);
} Suggester;

struct Program {
    const char *name;
    const char *summary;
    const Command *const *commands; /* ends with NULL */
    const Topic *topics;            /* ends with a zeroed row */
    const Suggester *suggesters;    /* ends with a zeroed row; may be NULL */
};

int program_main(const Program *program, int argc, char **argv);

/* NULL if the program has no command of that name. */
const Command *program_command(const Program *program, const char *name);
/* The command's option groups. The list may be empty, but is never NULL. */
const OptionGroup *command_options(const Command *command);

static inline int status_of(bool ok) {
    return ok ? STATUS_OK : STATUS_ERROR;
}
