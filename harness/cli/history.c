/* `tokpace history`: lists the changes in the stored series, and lets the user mark them. */
#include "reports/history/history.h"

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/history/history_query.h"
#include "results/stats/changepoint/change_status.h"

typedef struct {
    HistoryQueryOptions query;
    const char *series, *format, *accept, *noise, *unmark, *note;
    bool fail_on_new;
} Options;

static const Option OWN[] = {
    {"fail_on_new", NULL, OPTION_FLAG, offsetof(Options, fail_on_new), "exit with 1 if a regression is open",
     0, 0},
    {"accept", "REV", OPTION_TEXT, offsetof(Options, accept),
     "mark the changes at this commit or run, or the 'drift', as accepted", 0, 0},
    {"noise", "REV", OPTION_TEXT, offsetof(Options, noise), "mark them as noise", 0, 0},
    {"unmark", "REV", OPTION_TEXT, offsetof(Options, unmark), "take their marks back", 0, 0},
    {"note", "TEXT", OPTION_PROSE, offsetof(Options, note), "the reason for a mark", 0, 0},
    {"series", "FILE", OPTION_TEXT, offsetof(Options, series),
     "look at this CSV's 'value' column, and not at the store", 0, 0},
    REPORT_FORMAT_OPTION(Options),
    {0},
};

/* Whether the series has a change for the mark to be on. `id` is NULL for the drift. */
static bool has_change_to_mark(const History *history, const Series *series, const char *id, bool unmarks) {
    for (size_t i = 0; i < series->change_point_count; i++) {
        const ChangePoint *change_point = &series->change_points[i];
        if (change_point->status == CHANGE_GAIN || change_point->cause != (id ? CAUSE_COMMIT : CAUSE_DRIFT))
            continue;
        /* A mark applies within one point of its step, so it can be taken back from as far. */
        if (!id || change_point_covers(history, series, change_point, id, unmarks ? 1 : 0))
            return true;
    }
    if (id || !unmarks)
        return false;
    /* A drift that was marked is no longer among the change points, so it is found by its mark. */
    for (size_t i = 0; i < history->mark_count; i++)
        if (history->marks[i].drift && series_has_mark(series, &history->marks[i]))
            return true;
    return false;
}

/* A mark with the note and status of `like` for each series that has such a change. */
static Mark *list_marks(const History *history, const char *id, Mark like, size_t *count) {
    Mark *marks = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        if (!has_change_to_mark(history, series, id, like.status == CHANGE_OPEN))
            continue;
        const char *newest = history_id(history, history_source(history, series, series->end - 1));
        *PUSH(marks, *count) = (Mark){.target = series->target,
                                      .case_name = series->case_name,
                                      .version = id ? id : newest,
                                      .note = like.note,
                                      .metric = series->metric,
                                      .drift = !id,
                                      .status = like.status};
    }
    return marks;
}

/* What --accept, --noise or --unmark names, or NULL. */
static const char *marked_name(const Options *options) {
    if (options->accept)
        return options->accept;
    return options->noise ? options->noise : options->unmark;
}

static ChangeStatus marked_status(const Options *options) {
    if (options->accept)
        return CHANGE_ACCEPTED;
    return options->noise ? CHANGE_NOISE : CHANGE_OPEN;
}

static bool add_marks(HistoryQuery *query, const Options *options, const char *name, Error *err) {
    bool drift = text_equal(name, "drift");
    const char *id = drift ? NULL : history_query_resolve(query, name, err);
    if (!drift && !id)
        return false;
    Mark like = {.note = options->note && *options->note ? options->note : NULL,
                 .status = marked_status(options)};
    size_t count = 0;
    Mark *marks = list_marks(&query->history, id, like, &count);
    Store store = {0};
    if (!count)
        return FAIL(err, drift ? "no series has a %s" : "no series got worse at '%s'", name);
    bool ok = store_locate_and_open(&store, &query->project, options->query.store_options.db, true, err) &&
              series_add_marks(&store, marks, count, err);
    if (ok)
        progress_notice(&PROGRESS_STDERR, "Marked as %s in %zu series.", change_status_name(like.status),
                        count);
    store_close(&store);
    free(marks);
    return ok;
}

static bool check_options(const Options *options, const char *marked, Error *err) {
    if ((options->accept && options->noise) || (options->unmark && (options->accept || options->noise)))
        return FAIL(err, "give one of --accept, --noise and --unmark");
    if (marked && options->series)
        return FAIL(err, "marks are kept in the store, which --series does not use");
    return !options->note || marked || FAIL(err, "--note needs --accept or --noise");
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const char *marked = marked_name(options);
    const ReportFormat *format = report_format(options->format, err);
    HistoryQuery query = {0};
    bool ok = format && check_options(options, marked, err) &&
              history_query_read(&query, &options->query, options->series, err);
    if (ok && !options->series)
        ok = history_query_check_filter(&query, &options->query, err);
    if (ok && marked)
        ok = add_marks(&query, options, marked, err);
    if (ok && marked) {
        /* The output shows the history with the new marks applied. */
        history_query_release(&query);
        ok = history_query_read(&query, &options->query, NULL, err);
    }
    if (ok && !query.history.series_count)
        progress_notice(&PROGRESS_STDERR,
                        "No series has a point here. 'tokpace track', 'run' and 'import' fill the history.");
    ok = ok &&
         report_history(format, &query.history, options->series ? NULL : &query.store, &call->output, err);
    int status = ok && options->fail_on_new && history_open_regressions(&query.history) ? STATUS_REGRESSION
                                                                                        : status_of(ok);
    history_query_release(&query);
    return status;
}

const Command HISTORY_COMMAND = {
    .name = "history",
    .summary = "show where the stored figures changed, and since which commit",
    .description =
        "Finds steps and slow drift in each series of 'track', 'run' and 'import', in the order of the\n"
        "branch's commits. A change of machine, driver or model is not blamed on a commit. A change that\n"
        "noise could have made is doubtful, and fails no job until a paired comparison confirms it.",
    .example = "  tokpace history --since 30d --fail-on-new\n  tokpace history --accept 1a2b3c4 --note "
               "'exact softmax'",
    .options = (const OptionGroup[]){{OWN, 0}, HISTORY_QUERY_GROUPS(offsetof(Options, query)), {0}},
    .options_size = sizeof(Options),
    .run = run,
};
