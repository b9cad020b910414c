/* What was measured, as text. A format reads the record, and never measures or judges. */
#pragma once

#include "results/record/bisection.h"
#include "results/record/track.h"

typedef struct {
    const Run *run;
    const char *store_path; /* NULL if nothing was saved */
    const char *failure;    /* why the run ended early, or NULL; the cases that it finished are still shown */
} Report;

struct Page;

typedef struct {
    const char *name;
    void (*lay_out)(const struct Page *page, Buf *out); /* NULL for JSON */
} ReportFormat;

/* NULL gives the default, a table for the terminal. */
const ReportFormat *report_format(const char *name, Error *err);

/* The row for --format, in a table of options whose struct `Type` has the field `format`. */
#define REPORT_FORMAT_OPTION(Type)                                                                           \
    {                                                                                                        \
        "format", "table|json|md", OPTION_TEXT, offsetof(Type, format), "the form of the results (table)",   \
            0, 0                                                                                             \
    }

/* JSON is not made from a page. The caller deletes it. */
cJSON *report_json(const Report *report);
cJSON *report_bisection_json(const Bisection *bisection);
cJSON *report_track_json(const Track *track, const char *failure);

void report_run(const ReportFormat *format, const Report *report, Buf *out);
void report_bisection(const ReportFormat *format, const Bisection *bisection, Buf *out);
/* `failure` is why it ended early, or NULL. */
void report_track(const ReportFormat *format, const Track *track, const char *failure, Buf *out);
