/* The commands of tokpace-engine, one to a file. */
#pragma once

#include "common/base/program.h"

extern const Command GENERATE_COMMAND, WORKER_COMMAND, CONVERT_COMMAND, PERPLEXITY_COMMAND, TOKENIZE_COMMAND,
    CHECK_COMMAND;

/* The help of the --format option, and its reading. NULL is text. */
#define FORMAT_HELP "text (default) or json"
bool parse_format(const char *name, bool *json, Error *err);

/* Reads the text that --prompt or --file gives; exactly one must be set. "-" is standard input. */
bool read_input(const char *prompt, const char *file, Buf *text, Error *err);
