#include "harness/doctor/measured_speed.h"

#include <math.h>
#include <sys/stat.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/read_figures.h"

typedef struct {
    ModelEstimate *estimate;
    const ResolvedModel *model;
    const char *cpu;
} Search;

/* A stored name may be another path to the same file. */
static bool is_model(const ResolvedModel *model, const char *name) {
    if (!name)
        return false;
    if (text_equal(name, model->name))
        return true;
    struct stat stored, asked;
    return stat(name, &stored) == 0 && stat(model->path, &asked) == 0 && stored.st_dev == asked.st_dev &&
           stored.st_ino == asked.st_ino;
}

/* Each figure that qualifies replaces the one before. The depth is that of the middle generated token. */
static void consider_figure(void *context, const StoredFigure *figure) {
    const Search *search = context;
    const char *const *cells = figure->cells;
    CaseDimensions dimensions = case_dimensions_of_name(cells[FIGURE_CASE]);
    if (!text_equal(cells[FIGURE_MACHINE], search->cpu) || text_equal(cells[FIGURE_COMMAND], "import") ||
        dimensions.batch > 1 || dimensions.concurrency > 0 || dimensions.rate > 0 ||
        !is_model(search->model, cells[FIGURE_MODEL]))
        return;
    MeasuredSpeed *measured = text_equal(cells[FIGURE_METRIC], "gen_tps") ? &search->estimate->generation
                                                                          : &search->estimate->prompt;
    free(measured->source);
    *measured = (MeasuredSpeed){
        .source = xprintf("%.60s, %s, run %.8s", cells[FIGURE_TARGET], cells[FIGURE_CASE], cells[FIGURE_RUN]),
        .tps = stored_figure_numbers(figure).value,
        .depth =
            fmax(dimensions.depth, 0) + fmax(dimensions.prompt_tokens, 0) + fmax(dimensions.tokens, 0) / 2,
    };
}

bool measured_speed_read(ModelEstimate *estimate, Store *store, const ResolvedModel *model, const char *cpu,
                         Error *err) {
    FigureFilter filter = {0};
    strings_split(&filter.metrics, "gen_tps prompt_tps", " ");
    bool ok = figures_each(store, &filter, consider_figure, &(Search){estimate, model, cpu}, err);
    figure_filter_release(&filter);
    return ok;
}
