/* Reading the results that other programs print, in whichever forms a text has. See docs/import.md. */
#pragma once

#include "results/record/summary_table.h"

/* What the user says of the results, which overrides the text. Any may be NULL. */
typedef struct {
    const char *target, *model, *machine, *commit;
} ImportNames;

/* Adds the results in a file, or in standard input for "-", in the order in which they stand there. It is an
 * error to find none. */
bool import_file(SummaryTable *summary, const char *path, const ImportNames *names, Error *err);
