/* The figures of `tokpace run`. */
#include <math.h>

#include "common/base/alloc.h"
#include "reports/sections.h"

static char *figure_text(const Figure *figure) {
    char *value = number_text(figure->value);
    if (isnan(figure->low))
        return value;
    double reach_pct = 100 * fmax(figure->value - figure->low, figure->high - figure->value) / figure->value;
    char *low = number_text(figure->low), *high = number_text(figure->high);
    /* A wide interval is lopsided, and one percentage would misstate it. */
    char *text = reach_pct < 50 ? xprintf("%s ±%.*f%%", value, reach_pct < 0.95, reach_pct)
                                : xprintf("%s (%s-%s)", value, low, high);
    free(high);
    free(low);
    free(value);
    return text;
}

static const Result *finished_result(const Measurement *measurement, size_t subject) {
    return measurement->complete && measurement->results[0].subject == subject ? &measurement->results[0]
                                                                               : NULL;
}

static void add_figure_table(Page *page, const Run *run, size_t subject, Metric first, Metric end) {
    bool counted = first == 0;
    Strings *cells = page_add_block(page, BLOCK_TABLE, 1U + (end - first) + counted, 1);
    strings_add(cells, "case");
    for (Metric metric = first; metric < end; metric++)
        strings_add(cells, METRICS[metric].title);
    if (counted)
        strings_add(cells, "samples");
    for (size_t i = 0; i < run->measurement_count; i++) {
        const Result *result = finished_result(&run->measurements[i], subject);
        if (!result)
            continue;
        strings_add(cells, run->measurements[i].spec.name);
        for (Metric metric = first; metric < end; metric++)
            strings_adopt(cells, figure_text(&result->figures[metric]));
        if (counted)
            strings_adopt(cells, xprintf("%zu", result->figures[METRIC_E2E_MS].samples));
    }
}

static void add_subject(Page *page, const Run *run, size_t subject) {
    bool measured = false;
    for (size_t i = 0; i < run->measurement_count; i++)
        measured |= finished_result(&run->measurements[i], subject) != NULL;
    if (!measured)
        return;
    page_add_title(page, &run->subjects[subject], "");
    add_figure_table(page, run, subject, 0, METRIC_E2E_MS);
    add_figure_table(page, run, subject, METRIC_E2E_MS, METRIC_COUNT);
}

char *section_figures(Page *page, const Run *run, Strings *notes) {
    for (size_t subject = 0; subject < run->subject_count; subject++)
        add_subject(page, run, subject);
    strings_add(notes, "Each figure is a median with its 95% interval.");
    return NULL;
}
