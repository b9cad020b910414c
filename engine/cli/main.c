/* The entry point of tokpace-engine, and its list of commands. */
#include "common/cli/manual_commands.h"
#include "engine/cli/commands.h"

static const Topic TOPICS[] = {
    {"Conventions",
     "It exits with 0, or with 2 after an error. Options, values, output and environment "
     "variables are as for tokpace(1). docs/engine.md describes what it runs, and its servers."},
    {0},
};

int main(int argc, char **argv) {
    static const Command *const COMMANDS[] = {&GENERATE_COMMAND, &WORKER_COMMAND,   &SERVE_COMMAND,
                                              &RPC_COMMAND,      &CONVERT_COMMAND,  &PERPLEXITY_COMMAND,
                                              &TOKENIZE_COMMAND, &CHECK_COMMAND,    &PROBE_COMMAND,
                                              &MANUAL_COMMAND,   &COMPLETE_COMMAND, NULL};
    static const Program PROGRAM = {"tokpace-engine", "tokpace's bundled engine for language models",
                                    COMMANDS, TOPICS, NULL};
    return program_main(&PROGRAM, argc, argv);
}
