/* Stored figures in other programs' formats, written one by one. To add a format, write an Exporter and list
 * it in export.c.
 *
 * Order: export_figure for each, of which there must be one, and export_end. The caller may take the text
 * out of `out` at any time. */
#pragma once

#include "results/store/figures.h"

typedef struct Export Export;

typedef struct {
    const char *name;
    bool is_snapshot;       /* it holds one figure for each benchmark and metric, in order of benchmark */
    bool has_one_direction; /* all its metrics must be better the same way */
    void (*add)(Export *export, const StoredFigure *figure);
    const char *ending;
} Exporter;

struct Export {
    const Exporter *format;
    Buf out;
    size_t count;         /* of the figures before this one */
    char *last_benchmark; /* for the format's own use */
};

extern const Exporter EXPORT_CSV, EXPORT_JSON, EXPORT_BENCHER, EXPORT_ACTION;

/* NULL gives the default, CSV. */
const Exporter *export_format(const char *name, Error *err);
void export_figure(Export *export, const StoredFigure *figure);
void export_end(Export *export);
void export_release(Export *export);

/* For formats: the target, model and case, without the version, so that it is the same in every run. The
 * caller frees it. */
char *export_benchmark_name(const StoredFigure *figure);
/* For formats: appends `text` as a valid JSON string. */
void export_quote(Buf *out, const char *text);
