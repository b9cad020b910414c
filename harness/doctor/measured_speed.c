#include "harness/doctor/measured_speed.h"

#include <math.h>
#include <sys/stat.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/figures.h"

typedef struct {
    ModelCheck *check;
    const ResolvedModel *model;
    const char *cpu;
} Search;

static bool is_model(const ResolvedModel *model, const char *name) {
    if (!name || text_equal(name, model->name))
        return name != NULL;
    struct stat stored, asked;
    return stat(name, &stored) == 0 && stat(model->path, &asked) == 0 && stored.st_dev == asked.st_dev &&
           stored.st_ino == asked.st_ino;
}

static void take(void *context, const StoredFigure *figure) {
    const Search *search = context;
    const char *const *cells = figure->cells;
    CaseDimensions shape = case_dimensions_of_name(cells[FIGURE_CASE]);
    if (!text_equal(cells[FIGURE_MACHINE], search->cpu) || text_equal(cells[FIGURE_COMMAND], "import") ||
        shape.batch > 1 || shape.concurrency > 0 || shape.rate > 0 ||
        !is_model(search->model, cells[FIGURE_MODEL]))
        return;
    MeasuredSpeed *measured =
        text_equal(cells[FIGURE_METRIC], "gen_tps") ? &search->check->generation : &search->check->prompt;
    free(measured->source);
    *measured = (MeasuredSpeed){
        .source = xprintf("%.60s, %s, run %.8s", cells[FIGURE_TARGET], cells[FIGURE_CASE], cells[FIGURE_RUN]),
        .tps = stored_figure_numbers(figure).value,
        .depth = fmax(shape.depth, 0) + fmax(shape.prompt_tokens, 0) + fmax(shape.tokens, 0) / 2,
    };
}

bool measured_speed_read(ModelCheck *check, Store *store, const ResolvedModel *model, const char *cpu,
                         Error *err) {
    FigureFilter filter = {0};
    strings_split(&filter.metrics, "gen_tps prompt_tps", " ");
    bool ok = figures_each(store, &filter, take, &(Search){check, model, cpu}, err);
    figure_filter_release(&filter);
    return ok;
}
