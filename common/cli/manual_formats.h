/* The forms of a program's whole manual. */
#pragma once

#include "common/cli/program.h"

/* Writes PROGRAM.1, and a PROGRAM-COMMAND.1 for each listed command. `date` is YYYY-MM-DD. */
bool manual_write_man_pages(const Program *program, const char *folder, const char *date, Error *err);
/* One section of docs/reference.md. */
void manual_add_markdown(const Program *program, Buf *out);
