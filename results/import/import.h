/* Reads the results that other programs print, by running every importer over a file. See docs/import.md. */
#pragma once

#include "results/record/summary_table.h"

/* Names that the user gave, which replace those in the text. Any may be NULL. */
typedef struct {
    const char *target, *model, *machine, *commit;
    Timestamp measured; /* empty if the user gave no date */
} ImportNames;

/* Adds the results in a file, or in standard input for "-", in the order of the text. It is an error to find
 * none. A result whose date cannot be read has no date. */
bool import_file(SummaryTable *summary, const char *path, const ImportNames *names, Error *err);

/* Is told that `summary` has new results from `first` on. It may remove any of the table's results. */
typedef bool TakeResults(void *context, SummaryTable *summary, size_t first, Error *err);

/* Does the same for results that are to be stored. A date that cannot be read is then an error, and the file
 * may be too long to hold: `take` gets the results as they are read. Neighbouring results of one version
 * always come together. */
bool import_history(SummaryTable *summary, const char *path, const ImportNames *names, TakeResults *take,
                    void *context, Error *err);
