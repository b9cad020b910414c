/* The report's overview: the regressions in a line each, and a tile with the state of each workload. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "reports/render/wording.h"

enum { MOST_TILES = 60, MOST_LISTED = 10 };
/* With fewer points, no step could be told from an outlier. */
enum { FEWEST_TO_JUDGE = 4 };

static bool has_change(const Series *series, ChangeStatus status) {
    for (size_t i = 0; i < series->change_point_count; i++)
        if (change_point_has_status(&series->change_points[i], status))
            return true;
    return false;
}

Tone series_tone(const Series *series) {
    if (has_change(series, CHANGE_OPEN))
        return TONE_BAD;
    return has_change(series, CHANGE_DOUBTFUL) ? TONE_DOUBT : TONE_PLAIN;
}

static char *summary_text(const Regressions *regressions) {
    size_t open = regressions_count(regressions, CHANGE_OPEN), doubtful = regressions->count - open;
    Buf text = {0};
    if (open)
        buf_printf(&text, "%zu open regression%s", open, plural(open));
    else
        buf_puts(&text, "No open regressions");
    if (doubtful)
        buf_printf(&text, ", and %zu doubtful change%s", doubtful, plural(doubtful));
    return buf_take(&text);
}

static void add_regression_row(Report *report, Strings *cells, const Regression *regression) {
    Page *page = report->page;
    const SeriesChange *worst = regression->changes;
    const cJSON *culprit = regression->culprit_count == 1 ? regression->culprits->json : NULL;
    strings_adopt(cells, regression_headline(report->history, regression));
    page_mark_cell(page)->anchor = regression_anchor(&report->regressions, regression);
    for (size_t i = 0; i < regression->change_count; i++)
        page_add_topic(page, series_topic(regression->changes[i].series));
    page_add_badge(page, change_status_name(regression->status),
                   regression->status == CHANGE_OPEN ? TONE_BAD : TONE_DOUBT);
    strings_adopt(cells, series_target_text(report->history, worst->series));
    strings_adopt(cells, culprit
                             ? culprit_text(report->history, culprit)
                             : change_point_step_text(report->history, worst->series, worst->change_point));
}

static void add_summary(Report *report) {
    const Regressions *regressions = &report->regressions;
    page_open_group(report->page, GROUP_CARD, summary_text(regressions));
    if (regressions->count) {
        Strings *cells = page_add_table(
            report->page, (const char *const[]){"regression", "status", "target", "since", NULL}, 4);
        for (size_t i = 0; i < MIN(regressions->count, MOST_LISTED); i++)
            add_regression_row(report, cells, &regressions->items[i]);
    }
    if (regressions->count > MOST_LISTED)
        report_add_line(report, xprintf("%zu more follow below.", regressions->count - MOST_LISTED));
    page_close_group(report->page);
}

/* The series of one case on one target and model. */
typedef struct {
    char *target, *case_text;
    const Series **series;
    size_t count;
} Workload;

static Workload *list_workloads(const History *history, size_t *count) {
    Workload *workloads = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        char *target = series_target_text(history, series), *case_text = series_case_text(history, series);
        size_t at = 0;
        while (at < *count &&
               !(text_equal(workloads[at].target, target) && text_equal(workloads[at].case_text, case_text)))
            at++;
        if (at == *count)
            *PUSH(workloads, *count) = (Workload){xstrdup(target), xstrdup(case_text), NULL, 0};
        *PUSH(workloads[at].series, workloads[at].count) = series; /* NOLINT(bugprone-sizeof-expression) */
        free(case_text);
        free(target);
    }
    return workloads;
}

/* In the order of the tiles. */
typedef enum {
    STATE_REGRESSED,
    STATE_DOUBTFUL,
    STATE_ACCEPTED,
    STATE_SOUND,
    STATE_UNKNOWN,
    STATE_COUNT
} State;

static const struct {
    const char *name;
    Tone tone;
} STATES[STATE_COUNT] = {{"regressed", TONE_BAD},
                         {"doubtful", TONE_DOUBT},
                         {"loss accepted", TONE_PLAIN},
                         {"no open regression", TONE_GOOD},
                         {"too few points", TONE_PLAIN}};

static State state_of_series(const Series *series) {
    Tone tone = series_tone(series);
    if (tone != TONE_PLAIN)
        return tone == TONE_BAD ? STATE_REGRESSED : STATE_DOUBTFUL;
    if (has_change(series, CHANGE_ACCEPTED))
        return STATE_ACCEPTED;
    return series->count < FEWEST_TO_JUDGE ? STATE_UNKNOWN : STATE_SOUND;
}

/* A guard that held gets no row and says nothing about speed, so it counts only where there is nothing else.
 */
static bool is_shown(const Workload *workload, const Series *series) {
    bool has_prominent = false;
    for (size_t i = 0; i < workload->count; i++)
        has_prominent |= series_is_prominent(workload->series[i]);
    return !has_prominent || series_is_prominent(series) || has_change(series, CHANGE_ACCEPTED);
}

static State state_of(const Workload *workload) {
    State state = STATE_UNKNOWN;
    for (size_t i = 0; i < workload->count; i++)
        if (is_shown(workload, workload->series[i]))
            state = MIN(state, state_of_series(workload->series[i]));
    return state;
}

static void add_tile(Report *report, const Workload *workload, State state) {
    Page *page = report->page;
    Strings *lines = page_open_group(page, GROUP_TILE, xstrdup(workload->case_text));
    page_add_badge(page, STATES[state].name, STATES[state].tone);
    strings_add(lines, workload->target);
    Strings *cells = page_add_table(page, (const char *const[]){"metric", "trend", "latest", NULL}, 2);
    for (size_t i = 0; i < workload->count; i++) {
        const Series *series = workload->series[i];
        Tone tone = series_tone(series);
        if (!is_shown(workload, series))
            continue;
        const char *sign = tone == TONE_BAD ? " !" : " ?";
        strings_adopt(cells,
                      xprintf("%s%s", metric_plain_name(series->metric), tone == TONE_PLAIN ? "" : sign));
        *page_mark_cell(page) = (CellMarkup){.tone = tone, .anchor = series_anchor(report, series)};
        page_add_topic(page, series_topic(series));
        page_add_sparkline(page, series, tone);
        strings_adopt(cells, value_text(series->metric, series_latest(series)));
    }
    page_close_group(page);
}

/* Workloads that were only tried once or twice are folded away, unless there are no others. */
static void add_tiles(Report *report, const Workload *workloads, size_t count) {
    size_t shown = 0;
    for (State state = 0; state < STATE_COUNT; state++) {
        bool is_folded = state == STATE_UNKNOWN && shown && shown < MIN(count, MOST_TILES);
        if (is_folded)
            page_open_group(report->page, GROUP_FOLD,
                            xprintf("%zu more, with too few points to judge", count - shown));
        for (size_t i = 0; i < count; i++)
            if (state_of(&workloads[i]) == state && shown++ < MOST_TILES)
                add_tile(report, &workloads[i], state);
        if (is_folded)
            page_close_group(report->page);
    }
}

void section_overview(Report *report) {
    report_add_heading(report, "Overview");
    add_summary(report);
    size_t count = 0;
    Workload *workloads = list_workloads(report->history, &count);
    add_tiles(report, workloads, count);
    if (count > MOST_TILES)
        report_add_line(report, xprintf("%zu more workloads are left out; choose with --target or --case.",
                                        count - MOST_TILES));
    add_left_out_note(report);
    for (size_t i = 0; i < count; i++) {
        free(workloads[i].target);
        free(workloads[i].case_text);
        free(workloads[i].series);
    }
    free(workloads);
}
