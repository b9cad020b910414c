#include "reports/history/history.h"

#include "common/os/progress.h"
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

/* A drift that was marked is no longer listed, so taking that back goes by the marks. */
static Mark *list_marks(const History *history, const char *id, Mark like, size_t *count) {
    Mark *marks = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        Mark mark = {series->target, series->case_name, id, like.note, series->metric, !id, like.status};
        bool applies = false;
        for (const ChangePoint *change_point = series->change_points;
             change_point < series->change_points + series->change_point_count; change_point++)
            applies |=
                change_point->status != CHANGE_GAIN &&
                (id ? change_point->cause == CAUSE_COMMIT &&
                          change_point_covers(history, series, change_point, id, like.status == CHANGE_OPEN)
                    : change_point->cause == CAUSE_DRIFT);
        for (const Mark *held = history->marks;
             !id && like.status == CHANGE_OPEN && held < history->marks + history->mark_count; held++)
            applies |= held->drift && series_has_mark(series, held);
        mark.version = id ? id : history_id(history, history_source(history, series, series->end - 1));
        if (applies)
            *PUSH(marks, *count) = mark;
    }
    return marks;
}

static bool add_marks(HistoryQuery *query, const Options *options, const char *name, Error *err) {
    bool drift = text_equal(name, "drift");
    const char *id = drift ? NULL : history_query_resolve(query, name, err);
    if (!drift && !id)
        return false;
    Mark like = {.note = options->note && *options->note ? options->note : NULL,
                 .status = options->accept  ? CHANGE_ACCEPTED
                           : options->noise ? CHANGE_NOISE
                                            : CHANGE_OPEN};
    size_t count = 0;
    Mark *marks = list_marks(&query->history, id, like, &count);
    Store store = {0};
    bool ok = (count || FAIL(err, drift ? "no series has a %s" : "no series got worse at '%s'", name)) &&
              store_locate_and_open(&store, &query->project, options->query.store_options.db, true, err) &&
              series_add_marks(&store, marks, count, err);
    if (ok)
        progress_notice(&PROGRESS_STDERR, "Marked as %s in %zu series.", change_status_name(like.status),
                        count);
    store_close(&store);
    free(marks);
    return ok;
}

static bool check_options(const Options *options, const char *marked, Error *err) {
    if ((options->accept != NULL) + (options->noise != NULL) + (options->unmark != NULL) > 1)
        return FAIL(err, "give one of --accept, --noise and --unmark");
    if (marked && options->series)
        return FAIL(err, "marks are kept in the store, which --series does not use");
    return !options->note || marked || FAIL(err, "--note needs --accept or --noise");
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const char *marked = options->accept  ? options->accept
                         : options->noise ? options->noise
                                          : options->unmark;
    const ReportFormat *format = report_format(options->format, err);
    HistoryQuery query = {0};
    bool ok = format && check_options(options, marked, err) &&
              history_query_read(&query, &options->query, options->series, err) &&
              (options->series || history_query_check_filter(&query, &options->query, err));
    if (ok && marked && (ok = add_marks(&query, options, marked, err))) {
        history_query_release(&query);
        ok = history_query_read(&query, &options->query, NULL, err);
    }
    if (ok && !query.history.series_count)
        progress_notice(&PROGRESS_STDERR,
                        "No series has a point here. 'tokpace track', 'run' and 'import' fill the history.");
    if (ok)
        report_history(format, &query.history, &call->output);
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
        "branch's commits. A change of machine, driver or model is not blamed on a commit.",
    .example = "  tokpace history --since 30d --fail-on-new\n  tokpace history --accept 1a2b3c4 --note "
               "'exact softmax'",
    .options = (const OptionGroup[]){{OWN, 0}, HISTORY_QUERY_GROUPS(offsetof(Options, query)), {0}},
    .options_size = sizeof(Options),
    .run = run,
};
