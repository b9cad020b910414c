#include "reports/run/load_plot.h"

#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { FEWEST_LOADS = 3, LETTERS = 26 };

bool load_plot_point(const Measurement *measurement, char mark, PlotPoint *point) {
    const Load *load = &measurement->spec.load;
    const Estimate *figures = measurement->results->figures;
    *point = (PlotPoint){figures[METRIC_TOTAL_TPS].value, figures[METRIC_E2E_MS].value, .mark = mark};
    if (load->concurrency)
        snprintf(point->label, sizeof point->label, "c%zu", load->concurrency);
    else
        snprintf(point->label, sizeof point->label, "r%g", load->rate);
    return measurement->complete && case_is_under_load(&measurement->spec) && point->x > 0 && point->y > 0;
}

static void add_plot(Page *page, const PlotPoint *points, size_t count, const char *y_label) {
    text_plot(points, count, METRICS[METRIC_TOTAL_TPS].title, y_label,
              page_add_block(page, BLOCK_CODE, 0, 0));
}

void page_add_load_plot(Page *page, const PlotPoint *points, size_t count) {
    if (count > 1)
        add_plot(page, points, count, METRICS[METRIC_E2E_MS].title);
}

/* The case's name without its load. The caller frees it. */
static char *request_name(const Case *spec) {
    return xprintf("%.*s%s", (int)strcspn(spec->name, "@:"), spec->name,
                   spec->name + strcspn(spec->name, ":"));
}

static void add_request_plot(Page *page, const Run *run, const char *name) {
    PlotPoint *points = xcalloc(run->measurement_count, sizeof *points);
    size_t count = 0;
    for (size_t i = 0; i < run->measurement_count; i++) {
        const Measurement *each = &run->measurements[i];
        bool has_letters = run->target_count > 1 && run->target_count <= LETTERS;
        char *own = request_name(&each->spec);
        if (text_equal(own, name) &&
            load_plot_point(each, (char)(has_letters ? 'A' + each->results->target_index : 'o'),
                            &points[count]))
            count++;
        free(own);
    }
    char *y_label = xprintf("%s of %s", METRICS[METRIC_E2E_MS].title, name);
    if (count && count >= FEWEST_LOADS * run->target_count)
        add_plot(page, points, count, y_label);
    free(y_label);
    free(points);
}

void section_load_plots(Page *page, const Run *run) {
    Strings names = {0};
    for (size_t i = 0; i < run->measurement_count; i++) {
        char *name = request_name(&run->measurements[i].spec);
        if (case_is_under_load(&run->measurements[i].spec) && !strings_contain(&names, name)) {
            add_request_plot(page, run, name);
            strings_add(&names, name);
        }
        free(name);
    }
    strings_release(&names);
}
