/* Writes a program's whole manual, as man pages or as Markdown. */
#pragma once

#include "common/cli/program.h"

/* Writes PROGRAM.1, and a PROGRAM-COMMAND.1 for each listed command. `date` is YYYY-MM-DD. */
bool manual_write_man_pages(const Program *program, const char *folder, const char *date, Error *err);
/* Appends this program's section of docs/reference.md. */
void manual_add_markdown(const Program *program, Buf *out);
