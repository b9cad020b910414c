/* Writes stored figures in other programs' formats, one figure at a time. To add a format, write an Exporter
 * in a file of its own, declare it here, and list it in export.c.
 *
 * Call export_figure at least once, and then export_end. The caller may take the text out of `out` at any
 * time. */
#pragma once

#include "results/store/read_figures.h"

typedef struct Export Export;

typedef struct {
    const char *name;
    bool is_snapshot; /* the format takes one figure for each benchmark and metric, sorted by benchmark */
    bool has_one_direction; /* a file may hold only metrics where more is better, or only the opposite */
    void (*add)(Export *export, const StoredFigure *figure);
    const char *ending; /* written after the last figure */
} Exporter;

struct Export {
    const Exporter *format;
    Buf out;
    size_t count;         /* the number of figures written so far */
    char *last_benchmark; /* for the format's own use */
};

extern const Exporter EXPORT_CSV, EXPORT_JSON, EXPORT_BENCHER, EXPORT_ACTION;

/* NULL gives the default, CSV. */
const Exporter *export_format(const char *name, Error *err);
void export_figure(Export *export, const StoredFigure *figure);
void export_end(Export *export);
void export_release(Export *export);

/* For exporters: a name made of the target, the model and the case, to be freed. It leaves out the version,
 * so that it is the same in every run. */
char *export_benchmark_name(const StoredFigure *figure);
/* For exporters: appends `text` as a valid JSON string. */
void export_quote(Buf *out, const char *text);
