/* The pages of `report` and of `compare --html`: their titles, and the order of their sections. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "reports/render/wording.h"
#include "results/store/sql_functions.h"

enum { MOST_NAMES = 3, MOST_RUNS_ASKED = 200, LONGEST_NAME = 80 };

/* One end of the period, which is given as a version or as a time; NULL if it is neither. */
static char *bound_text(const History *history, const char *version, const char *time) {
    if (version)
        return version_name(history, version);
    return time ? xprintf("%.10s", time) : NULL;
}

static char *period_text(const History *history) {
    char *from = bound_text(history, history->from, history->since);
    char *to = bound_text(history, history->to, history->until);
    Buf text = {0};
    buf_puts(&text, "Inference speed");
    if (from)
        buf_printf(&text, " %s %s", to ? "from" : "since", from);
    if (to)
        buf_printf(&text, " to %s", to);
    free(to);
    free(from);
    return buf_take(&text);
}

/* Takes the name, which may be NULL. */
static void add_once(Strings *names, char *name) {
    if (name)
        shorten(name, LONGEST_NAME);
    if (name && *name && !strings_contain(names, name))
        strings_add(names, name);
    free(name);
}

static char *machine_text(const SqlRow *setup) {
    Buf text = {0};
    size_t cpus = column_count(setup, "allowed_cpus");
    buf_puts(&text, column_text(setup, "cpu"));
    if (cpus)
        buf_printf(&text, ", %zu CPU%s", cpus, plural(cpus));
    if (*column_text(setup, "gpus"))
        buf_printf(&text, ", with %s", column_text(setup, "gpus"));
    return buf_take(&text);
}

/* Releases the names. */
static void add_names(Page *title, const char *one, const char *several, Strings *names) {
    char *joined = strings_join(&(Strings){names->items, MIN(names->count, MOST_NAMES)}, "; ");
    if (names->count > MOST_NAMES)
        page_add_fact(title, several, xprintf("%s; and %zu more", joined, names->count - MOST_NAMES));
    else if (names->count)
        page_add_fact(title, names->count > 1 ? several : one, xstrdup(joined));
    free(joined);
    strings_release(names);
}

/* Gives the page's title the engines, models and machines of the runs that the page shows. An engine has the
 * version of the first of those runs. */
static void add_setup(Report *report) {
    Strings engines = {0}, named = {0}, models = {0}, machines = {0};
    for (size_t i = 0; i < MIN(report->shown_runs.count, MOST_RUNS_ASKED); i++) {
        SqlRows rows = report_rows(report, "setup", report_scope_of_run(report, report->shown_runs.items[i]));
        for (size_t j = rows.count; j--;) {
            const SqlRow *row = &rows.items[j];
            const char *engine = column_text(row, "engine"), *version = column_text(row, "engine_version");
            if (!strings_contain(&named, engine))
                add_once(&engines, xprintf("%s%s%s", engine, *version ? " " : "", version));
            add_once(&named, xstrdup(engine));
            add_once(&models, xstrdup(column_text_or_null(row, "model")));
            add_once(&machines, machine_text(row));
        }
        sql_rows_release(&rows);
    }
    strings_release(&named);
    Page title = {.blocks = report->page->blocks, .block_count = 1};
    add_names(&title, "Engine", "Engines", &engines);
    add_names(&title, "Model", "Models", &models);
    add_names(&title, "Machine", "Machines", &machines);
    page_add_fact(&title, "Written", xprintf("%.10s, by tokpace", clock_timestamp().text));
}

static void add_history(Report *report) {
    const History *history = report->history;
    /* The title has room for only a few names, so what is measured again and again comes first. */
    for (size_t least = 2; least > 0; least--)
        for (const Series *series = history->series; series < history->series + history->series_count;
             series++)
            if (series->count >= least)
                report_note_run(report, history_source(history, series, series->end - 1)->run);
    regressions_find(report);
    section_overview(report);
    section_regressions(report, CHANGE_OPEN);
    section_regressions(report, CHANGE_DOUBTFUL);
    section_trends(report);
    section_other_changes(report);
}

static char *list_of(const Strings *names) {
    return names->count ? strings_join(names, LIST_SEPARATOR) : NULL;
}

bool report_page(Page *page, Store *store, const History *history, const SeriesFilter *filter, size_t limit,
                 Error *err) {
    char *targets = list_of(&filter->targets), *cases = list_of(&filter->cases);
    Report report = {.page = page, .history = history, .store = store, .limit = limit, .err = err};
    report.scope =
        (ReportScope){.since = history->since, .until = history->until, .targets = targets, .cases = cases};
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(title, period_text(history));
    if (history->series_count)
        add_history(&report);
    else
        strings_add(title, "There is no history here yet. 'tokpace track', 'run' and 'import' fill it.");
    section_comparisons(&report);
    section_bisections(&report);
    section_workload_views(&report);
    section_rankings(&report);
    section_capacities(&report);
    section_gpu_timelines(&report);
    section_versions(&report);
    add_setup(&report);
    free(cases);
    free(targets);
    return report_finish(&report);
}

bool comparison_page(Page *page, Store *store, const RunReport *ended, Error *err) {
    const Run *run = ended->run;
    GateResult live = gate_result_read(report_run_json(ended));
    const History none = {0};
    Report report = {
        .page = page, .history = &none, .store = store, .scope = {.run_id = run->id}, .err = err};
    strings_adopt(page_add_block(page, BLOCK_TITLE, 0, 0),
                  xprintf("%s against %s", run->targets[HEAD].label, run->targets[BASE].label));
    SqlRows runs = report_rows(&report, "comparisons", report.scope);
    report_add_heading(&report, "Verdict");
    if (runs.count)
        add_comparison_card(&report, runs.items, &live);
    sql_rows_release(&runs);
    if (live.not_checked.count) {
        report_add_heading(&report, "Not checked");
        strings_add_all(page_add_block(page, BLOCK_LINES, 0, 0), &live.not_checked);
    }
    gate_result_release(&live);
    section_workload_views(&report);
    section_gpu_timelines(&report);
    add_setup(&report);
    return report_finish(&report);
}
