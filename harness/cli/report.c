/* `tokpace report`: writes the history as one HTML or Markdown page. */
#include "common/os/file.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/history/history_query.h"
#include "reports/history/history.h"
#include "reports/html/html.h"

typedef struct {
    HistoryQueryOptions query;
    const char *output, *format, *charts, *chart_format;
    int64_t limit;
} Options;

static const Option OWN[] = {
    {"output", "FILE", OPTION_TEXT, offsetof(Options, output),
     "or - (default: .tokpace/report.html; - for Markdown)", 0, 0},
    {"format", "html|md", OPTION_TEXT, offsetof(Options, format),
     "the form of the page (default: by the file's name)", 0, 0},
    {"charts", "FOLDER", OPTION_TEXT, offsetof(Options, charts),
     "have gnuplot save the charts there; Markdown then shows them", 0, 0},
    {"chart_format", "svg|png", OPTION_CHOICE, offsetof(Options, chart_format),
     "the form of those files (svg)", 0, 0},
    {"limit", "N", OPTION_INTEGER, offsetof(Options, limit),
     "how many comparisons and bisections to show (20)", 0, 1e6},
    {0},
};

static bool wants_png(const Options *options) {
    return options->chart_format && text_same_name(options->chart_format, "png");
}

static bool check_options(const Options *options, bool *markdown, Error *err) {
    static const char *const FORMATS[] = {"html", "md", "markdown"};
    const char *format = options->format;
    if (!format && options->output && text_ends_with(options->output, ".md"))
        format = "md";
    if (format && text_same_name(format, "json"))
        return FAIL(err, "a report is html or md, and not '%s'; 'tokpace history' gives JSON", format);
    size_t row = 0;
    if (!choice_in_list("format", format, FORMATS, COUNT_OF(FORMATS), &row, err))
        return false;
    *markdown = row > 0;
    return options->charts || !wants_png(options) || FAIL(err, "--chart-format needs --charts FOLDER");
}

/* A Markdown file names its pictures relative to its own folder, which is that of `output`. */
static void make_relative(Chart *chart, const char *output) {
    char *parent = path_parent(output), *absolute = path_absolute(chart->path),
         *folder = path_absolute(parent);
    const char *inside = text_after(absolute, folder);
    if (!text_equal(parent, ".")) {
        free(chart->path);
        chart->path = xstrdup(inside && *inside == '/' ? inside + 1 : absolute);
    }
    free(folder);
    free(absolute);
    free(parent);
}

static bool save_charts(Page *page, const Options *options, const char *output, Error *err) {
    Chart **charts = NULL;
    size_t count = 0;
    for (size_t i = 0; i < page->block_count; i++)
        if (page->blocks[i].chart)
            *PUSH(charts, count) = page->blocks[i].chart; /* NOLINT(bugprone-sizeof-expression) */
    bool ok = charts_save(charts, count, options->charts, wants_png(options) ? "png" : "svg", err);
    for (size_t i = 0; i < count; i++)
        if (charts[i]->path)
            make_relative(charts[i], output);
    free(charts);
    return ok;
}

/* If the filter leaves no series, a page that still has comparisons or the like is written with a warning. */
static bool check_filter(HistoryQuery *query, const Options *options, const Page *page, Error *err) {
    if (history_query_check_filter(query, &options->query, err))
        return true;
    if (page->block_count > 1)
        progress_notice(&PROGRESS_STDERR, "No trends: %s", err->message);
    return page->block_count > 1;
}

static char *output_path(const Options *options, const Project *project, bool markdown, Error *err) {
    if (options->output || markdown)
        return xstrdup(options->output ? options->output : "-");
    char *folder = store_locate_folder(project, err),
         *path = folder ? path_join(folder, "report.html") : NULL;
    free(folder);
    return path;
}

/* The path "-" stands for the command's own output. */
static bool write_page(const Page *page, bool markdown, const char *path, Buf *output, Error *err) {
    bool printed = text_equal(path, "-");
    Buf text = {0};
    if (markdown)
        lay_out_markdown(page, printed ? output : &text);
    else
        lay_out_html(page, printed ? output : &text);
    if (printed)
        return true;
    bool ok = file_write(path, text.data, err);
    if (ok)
        buf_printf(output, "Wrote %s.\n", path);
    buf_release(&text);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    HistoryQuery query = {0};
    Page page = {0};
    bool markdown = false;
    bool ok =
        check_options(options, &markdown, err) && history_query_read(&query, &options->query, NULL, err);
    char *path = ok ? output_path(options, &query.project, markdown, err) : NULL;
    ok = path &&
         report_page(&page, &query.store, &query.history, &query.filter, (size_t)options->limit, err) &&
         check_filter(&query, options, &page, err) &&
         (!options->charts || save_charts(&page, options, path, err));
    if (ok)
        ok = write_page(&page, markdown, path, &call->output, err);
    free(path);
    page_release(&page);
    history_query_release(&query);
    return status_of(ok);
}

const Command REPORT_COMMAND = {
    .name = "report",
    .summary = "write the history as one page, with charts",
    .description =
        "Writes one HTML file that works offline, or Markdown: an overview, a card for each regression, the\n"
        "trends, the latest comparisons and bisections, and views of the workloads and of 'tune'.\n"
        "--target and --case apply to all of it.",
    .example = "  tokpace report --since 30d\n  tokpace report --from v1.1 --to v1.2 --format md",
    .options = (const OptionGroup[]){{OWN, 0}, HISTORY_QUERY_GROUPS(offsetof(Options, query)), {0}},
    .defaults = &(const Options){.limit = 20},
    .options_size = sizeof(Options),
    .run = run,
};
