/* The forms that a report can take, which --format chooses from. Every report function takes a ReportFormat
 * and a record of what was measured. It never measures or judges anything itself. */
#pragma once

#include "results/record/run.h"

struct Page;

typedef struct {
    const char *name;
    /* Turns a page into text. It is NULL for JSON, which each report writes straight from its record. */
    void (*lay_out)(const struct Page *page, Buf *out);
} ReportFormat;

/* Finds a format by its name. A NULL name gives the default, a table for the terminal. */
const ReportFormat *report_format(const char *name, Error *err);

/* The row for --format, in a table of options whose struct `Type` has the field `format`. */
#define REPORT_FORMAT_OPTION(Type)                                                                           \
    {                                                                                                        \
        "format", "table|json|md", OPTION_TEXT, offsetof(Type, format), "the form of the results (table)",   \
            0, 0                                                                                             \
    }
