/* Reads the results that other programs print, by running every importer over a file. See docs/import.md. */
#pragma once

#include "results/record/summary_table.h"

/* Names that the user gave, which replace those in the text. Any may be NULL. */
typedef struct {
    const char *target, *model, *machine, *commit;
} ImportNames;

/* Adds the results in a file, or in standard input for "-", in the order of the text. It is an error to find
 * none. */
bool import_file(SummaryTable *summary, const char *path, const ImportNames *names, Error *err);
