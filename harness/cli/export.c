/* `tokpace export`: writes stored figures in a format that other programs read. */
#include "results/export/export.h"
#include "common/terminal/output.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/history/filter_names.h"
#include "harness/job/store_locator.h"
#include "results/export/folded.h"
#include "results/store/profiles.h"

enum { PIECE_BYTES = 1 << 16 };

typedef struct {
    StoreOptions store_options;
    Strings runs, targets, cases, metrics;
    const char *format, *better;
} Options;

static const Option OWN[] = {
    {"format", "csv|json|bencher|github-action-benchmark|folded|folded-diff", OPTION_TEXT,
     offsetof(Options, format), "the form of the figures (csv)", 0, 0},
    {"run", "ID", OPTION_LIST, offsetof(Options, runs), "only the run whose id starts so", 0, 0},
    {"target", "NAME", OPTION_LIST, offsetof(Options, targets),
     "only this target, with or without its parameters", 0, 0},
    {"case", "NAME", OPTION_LIST, offsetof(Options, cases), "only this case", 0, 0},
    {"metric", "NAME", OPTION_LIST, offsetof(Options, metrics), "only this metric", 0, 0},
    {"better", "bigger|smaller", OPTION_CHOICE, offsetof(Options, better),
     "only the metrics that are better that way", 0, 0},
    {0},
};

/* Lists the metrics to export. `*direction` is the way in which all of them are better, and stays
 * NEITHER_IS_BETTER if they may be mixed. */
static bool choose_metrics(const Options *options, const Exporter *format, Strings *names,
                           Direction *direction, Error *err) {
    MetricSet asked = 0;
    if (!metric_parse_options(&options->metrics, &asked, err))
        return false;
    if (options->better)
        *direction = text_same_name(options->better, "bigger") ? HIGHER_IS_BETTER : LOWER_IS_BETTER;
    else if (format->has_one_direction)
        *direction = asked && METRICS[metrics_first(asked)].direction == LOWER_IS_BETTER ? LOWER_IS_BETTER
                                                                                         : HIGHER_IS_BETTER;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        bool named = asked & METRIC_BIT(metric),
             matches = !*direction || METRICS[metric].direction == *direction;
        if (named && !matches)
            return FAIL(err,
                        "%s is not better when %s, as the rest of this file is: one file has one direction",
                        METRICS[metric].name, *direction == HIGHER_IS_BETTER ? "bigger" : "smaller");
        if (named || (!asked && matches))
            strings_add(names, METRICS[metric].name);
    }
    return true;
}

static bool read_filter(const Options *options, Store *store, FigureFilter *filter, Error *err) {
    strings_add_all(&filter->targets, &options->targets);
    bool ok = case_names_read(&filter->cases, &options->cases, err);
    for (size_t i = 0; ok && i < options->runs.count; i++) {
        const char *typed = options->runs.items[i], *bare = text_after(typed, "run:");
        ok = figures_find_run(store, bare ? bare : typed, &filter->runs, err);
    }
    return ok;
}

/* An export can be large, so it is written in pieces, and not kept in the call's output until the end. */
static void flush(Export *export) {
    output_write(export->out.data, export->out.length);
    buf_clear(&export->out);
}

static void take(void *context, const StoredFigure *figure) {
    Export *export = context;
    export_figure(export, figure);
    if (export->out.length >= PIECE_BYTES)
        flush(export);
}

static void take_names(void *known, const StoredFigure *figure) {
    filter_names_add(known, figure->cells[FIGURE_NAME], NULL);
    filter_names_add(known, figure->cells[FIGURE_TARGET], figure->cells[FIGURE_CASE]);
}

static bool check_names(Store *store, const FigureFilter *filter, Error *err) {
    FilterNames known = {0};
    bool ok = figures_each(store, &(FigureFilter){0}, take_names, &known, err) &&
              filter_names_check(&known, &filter->targets, &filter->cases, err);
    filter_names_release(&known);
    return ok;
}

static bool refuse_filter(Store *store, const FigureFilter *filter, Error *err) {
    return check_names(store, filter, err) ? FAIL(err, "%s has no figures that match", store->path)
                                           : FAIL_IN(err, "%s has no figures that match", store->path);
}

static bool finish(Export *export, Error *err) {
    export_end(export);
    flush(export);
    return output_check(err);
}

static bool check_folded_options(const Options *options, const FoldedExport *folded, Error *err) {
    if (options->metrics.count || options->better)
        return FAIL(err, "folded stacks have no metrics, so --metric and --better do not apply");
    if (options->runs.count > 1)
        return FAIL(err, "folded stacks are of one run");
    return !folded->is_differential || !options->targets.count ||
           FAIL(err, "folded-diff has both sides, so --target does not apply");
}

static int export_stacks(Call *call, FoldedExport folded) {
    const Options *options = call->options;
    Error *err = &call->error;
    Project project = {0};
    Store store = {0};
    FigureFilter filter = {0};
    SqlRows rows = {0};
    bool ok = check_folded_options(options, &folded, err) &&
              project_load(&project, options->store_options.config, err) &&
              store_locate_and_open(&store, &project, options->store_options.db, false, err) &&
              read_filter(options, &store, &filter, err) &&
              stored_profile_stacks(&store, filter.runs.count ? filter.runs.items[0] : NULL, &rows, err);
    if (ok && !rows.count)
        ok = FAIL(err,
                  "%s has no profile%s. A comparison takes one after a slowdown, or with --profile always",
                  store.path, filter.runs.count ? " of that run" : "");
    folded.cases = &filter.cases;
    folded.targets = &filter.targets;
    folded_export_write(&folded, &rows, &call->output);
    if (ok && !call->output.length)
        ok = FAIL(err, "no stack matches. The profile's first case is %s, and its targets are base and head",
                  column_text(rows.items, "case_name"));
    sql_rows_release(&rows);
    figure_filter_release(&filter);
    store_close(&store);
    project_release(&project);
    return status_of(ok);
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    FoldedExport folded = {0};
    if (folded_export_choose(&folded, options->format))
        return export_stacks(call, folded);
    const Exporter *format = export_format(options->format, err);
    if (!format)
        return STATUS_ERROR;
    Project project = {0};
    Store store = {0};
    FigureFilter filter = {.snapshot = format->is_snapshot};
    Export export = {.format = format};
    Direction direction = NEITHER_IS_BETTER;
    bool ok = choose_metrics(options, format, &filter.metrics, &direction, err) &&
              project_load(&project, options->store_options.config, err) &&
              store_locate_and_open(&store, &project, options->store_options.db, false, err) &&
              read_filter(options, &store, &filter, err) &&
              figures_each(&store, &filter, take, &export, err) &&
              (export.count ? finish(&export, err) : refuse_filter(&store, &filter, err));
    if (ok && MAX(filter.targets.count, filter.cases.count) > 1 && !check_names(&store, &filter, err))
        progress_notice(&PROGRESS_STDERR, "Warning: %s", err->message);
    if (ok && format->has_one_direction)
        progress_notice(&PROGRESS_STDERR,
                        "This file is for 'tool: custom%sIsBetter'. The other metrics need --better %s.",
                        direction == HIGHER_IS_BETTER ? "Bigger" : "Smaller",
                        direction == HIGHER_IS_BETTER ? "smaller" : "bigger");
    export_release(&export);
    figure_filter_release(&filter);
    store_close(&store);
    project_release(&project);
    return status_of(ok);
}

const Command EXPORT_COMMAND = {
    .name = "export",
    .summary = "write stored figures for other programs",
    .description =
        "csv and json have every figure that matches. bencher and github-action-benchmark describe\n"
        "one version, so they have the last run unless --run names others. Filters may be repeated.\n\n"
        "folded is the latest profile, or that of --run, as stacks for speedscope and the like; --target\n"
        "takes base or head. folded-diff has both sides' counts on each line, for flamegraph.pl.",
    .example = "  tokpace export --metric gen_tps --case tg128 > figures.csv",
    .options = (const OptionGroup[]){{OWN, 0}, {STORE_OPTIONS, offsetof(Options, store_options)}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
