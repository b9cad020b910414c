#include "results/export/export.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

static const Exporter *const EXPORTERS[] = {&EXPORT_CSV, &EXPORT_JSON, &EXPORT_BENCHER, &EXPORT_ACTION};

/* The formats of folded.h are no Exporters, but an error should list them too. */
static const char *const FOLDED_NAMES[] = {"folded", "folded-diff"};

static const char *name_at(size_t row) {
    return row < COUNT_OF(EXPORTERS) ? EXPORTERS[row]->name : FOLDED_NAMES[row - COUNT_OF(EXPORTERS)];
}

const Exporter *export_format(const char *name, Error *err) {
    size_t row = 0;
    bool found =
        choice_find("format", name, name_at, COUNT_OF(EXPORTERS) + COUNT_OF(FOLDED_NAMES), &row, err) &&
        (row < COUNT_OF(EXPORTERS) || FAIL(err, "%s is a format of profiles, and not of figures", name));
    return found ? EXPORTERS[row] : NULL;
}

void export_figure(Export *export, const StoredFigure *figure) {
    export->format->add(export, figure);
    export->count++;
}

void export_end(Export *export) {
    buf_puts(&export->out, export->format->ending);
}

void export_release(Export *export) {
    buf_release(&export->out);
    free(export->last_benchmark);
}

char *export_benchmark_name(const StoredFigure *figure) {
    const char *const *cells = figure->cells;
    cJSON *params = cJSON_Parse(cells[FIGURE_PARAMS]);
    const char *model = cells[FIGURE_MODEL];
    char *target = target_label_of(cells[FIGURE_NAME], params);
    char *name = xprintf("%s%s%s: %s", target, model ? " on " : "", model ? model : "", cells[FIGURE_CASE]);
    free(target);
    cJSON_Delete(params);
    return name;
}

void export_quote(Buf *out, const char *text) {
    Buf valid = {0};
    utf8_add_valid(&valid, text, strlen(text), false);
    json_quote(out, buf_text(&valid), valid.length);
    buf_release(&valid);
}
