/* A run as text. A format reads the record, and never measures or judges. */
#pragma once

#include "common/record/run.h"

typedef struct {
    const Run *run;

    const char *store_path; /* NULL if nothing was saved */
    const char *failure;    /* why the run ended early, or NULL; the cases that it finished are still shown */
} Report;

typedef struct {
    const char *name;
    void (*write)(const Report *report, Buf *out);
} ReportFormat;

/* NULL gives the default, a table for the terminal. */
const ReportFormat *report_format(const char *name, Error *err);

void report_terminal(const Report *report, Buf *out);
void report_markdown(const Report *report, Buf *out);
void report_json(const Report *report, Buf *out);
