/* The top of a program with subcommands: dispatch, --help, --version, and the one place where an error
 * is reported. */
#pragma once

#include "common/options/options.h"

/* Exit statuses are a contract. */
enum { STATUS_OK = 0, STATUS_REGRESSION = 1, STATUS_ERROR = 2, STATUS_UNSURE = 3 };

typedef struct Program Program;

typedef struct {
    const Program *program;
    const void *options; /* the command's own struct, filled in */
    Strings operands;
    /* Written to standard output when the command returns. If it fails under `--format json` and leaves
     * this empty, {"error":...} is written. */
    Buf output;
    Error error; /* reported if the command returns STATUS_ERROR */
} Call;

typedef struct {
    const char *name;
    const char *summary;
    const char *operands; /* as shown in the usage line */
    size_t min_operands, max_operands;
    const char *description;               /* as help_text reads it */
    void (*extend_description)(Buf *text); /* appends text that is known only at run time; may be NULL */
    const char *example;
    const OptionGroup *options; /* may be NULL */
    const void *defaults;
    size_t options_size;
    int (*run)(Call *call);
    int error_status; /* if not 0, the program exits with it in place of STATUS_ERROR */
    bool unlisted;    /* for shells and installers, and left out of the list of commands */
} Command;

/* A section of the manual that is about no one command. `text` is as help_text reads it. */
typedef struct {
    const char *title, *text;
} Topic;

/* What a shell offers for a value that has one of these `names`, which are written "A|B". */
typedef struct {
    const char *names;
    void (*add)(Strings *values);
} Suggester;

struct Program {
    const char *name;
    const char *summary;
    const Command *const *commands; /* ends with NULL */
    const Topic *topics;            /* ends with a zeroed row */
    const Suggester *suggesters;    /* the same, or NULL */
};

int program_main(const Program *program, int argc, char **argv);

/* NULL if it has none of that name. */
const Command *program_command(const Program *program, const char *name);
/* Never NULL. */
const OptionGroup *command_options(const Command *command);

static inline int status_of(bool ok) {
    return ok ? STATUS_OK : STATUS_ERROR;
}
