/* `tokpace track`: measures versions beside a reference build, and stores their ratios to it. */
#include <math.h>
#include <string.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/history/confirm_changes.h"
#include "harness/job/compare_versions.h"
#include "harness/job/shard.h"
#include "reports/commands/track.h"
#include "results/stats/summary/summary.h"
#include "results/store/keys.h"
#include "results/store/tracked.h"
#include "suites/workload/workload.h"

#define DEFAULT_TIME_S 20.0
/* When the reference changes, the new one is measured beside the old. The error of that link is in every
 * later ratio, so it is measured this many times as long. */
#define LINK_TIME_FACTOR 4
/* With --time, a comparison across a change gets this many times as long, which is the usual ratio. */
#define CONFIRM_TIME_FACTOR 6

typedef struct {
    JobOptions job;
    const char *target, *reference;
    int64_t every, confirm;
    bool tags;
    double time_s;
} Options;

static const Option OWN[] = {
    {"target", "NAME", OPTION_TEXT, offsetof(Options, target), TARGET_HELP, 0, 0},
    {"reference", "REV", OPTION_TEXT, offsetof(Options, reference),
     "measure beside this (default: the last one used, or the range's start)", 0, 0},
    {"every", "N", OPTION_INTEGER, offsetof(Options, every), "only every Nth version, and the last", 1, 1e9},
    {"tags", NULL, OPTION_FLAG, offsetof(Options, tags), "only tagged commits", 0, 0},
    {"time", "TIME", OPTION_SECONDS, offsetof(Options, time_s), "how long to measure each case (20s)", 1e-3,
     1e6},
    {"confirm", "N", OPTION_INTEGER, offsetof(Options, confirm),
     "check new steps with up to N paired comparisons (5)", 0, 1e6},
    {0},
};

typedef struct {
    Job job;
    TargetSpecs target;
    VersionRange range;
    Strings versions; /* those of the range that are to be tracked */
    Strings series;   /* the key of each case's series */
    Strings dropped;  /* the names of the cases that are left out */
    char *reference;
    double time_s;
    Track track;
} Tracker;

/* Not only first parents count here, since a release is often tagged on a branch that was merged back. */
static void list_tagged_commits(const VersionRange *range, Strings *commits) {
    Strings tagged = {0}, all = {0};
    char *revisions = xprintf("%s..%s", range->ids.items[0], range->ids.items[range->ids.count - 1]);
    git_lines(range->repository, GIT_WORDS("rev-list", "--no-walk", "--tags"), &tagged);
    strings_add(&all, range->ids.items[0]);
    git_lines(range->repository, GIT_WORDS("rev-list", "--reverse", "--date-order", revisions, "--"), &all);
    for (size_t i = 0; i < all.count; i++)
        if (strings_contain(&tagged, all.items[i]))
            strings_add(commits, all.items[i]);
    free(revisions);
    strings_release(&all);
    strings_release(&tagged);
}

static bool choose_versions(Tracker *tracker, const Options *options, Error *err) {
    Strings candidates = {0};
    if (options->tags && tracker->range.repository)
        list_tagged_commits(&tracker->range, &candidates);
    else
        strings_add_all(&candidates, &tracker->range.ids);
    for (size_t i = 0; i < candidates.count; i++)
        if (i % (size_t)MAX(options->every, 1) == 0 || i + 1 == candidates.count)
            strings_add(&tracker->versions, candidates.items[i]);
    strings_release(&candidates);
    return tracker->versions.count || FAIL(err, "no commit in that range has a tag");
}

static void name_series(Tracker *tracker) {
    const Suite *suite = &tracker->job.suite;
    char *identity = job_target_identity(&tracker->job, tracker->target.items);
    for (size_t i = 0; i < suite->case_count; i++)
        strings_add(&tracker->series, key_of_tracked_series(identity, &suite->cases[i]).hex);
    free(identity);
}

/* Adds a point whose cost is `slowdown` above that of a reference, which itself has the ratio
 * `reference_ratio`. */
static void add_point(Track *track, TrackPoint point, double reference_ratio, Slowdown slowdown) {
    point.ratio = reference_ratio * (1 + slowdown.pct / 100);
    point.low = reference_ratio * (1 + slowdown.low / 100);
    point.high = reference_ratio * (1 + slowdown.high / 100);
    *PUSH(track->points, track->point_count) = point;
}

/* Stores a point for each metric of the suite's case `index`. */
static bool store_case(Tracker *tracker, size_t index, const Measurement *measurement, const char *reference,
                       const char *version, Error *err) {
    Store *store = &tracker->job.store;
    Track *track = &tracker->track;
    const char *series = tracker->series.items[index], *case_name = tracker->job.suite.cases[index].name;
    size_t first = track->point_count;
    /* A series starts with its first reference, measured beside itself. That point's ratio is exactly 1. */
    bool starts_series = text_equal(reference, version);
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++) {
        if (!row->pairs)
            continue;
        double reference_ratio = 1, levels[2];
        if (!starts_series && !tracked_ratio(store, series, reference, row->metric, &reference_ratio, err))
            return false;
        summary_levels(measurement, row, levels);
        /* If the reference was tracked before this metric was, the metric's ratios begin with the reference
         * here. */
        if (isnan(reference_ratio)) {
            reference_ratio = 1;
            add_point(track, (TrackPoint){reference, case_name, row->metric, .value = levels[BASE]}, 1,
                      (Slowdown){0});
        }
        add_point(track, (TrackPoint){version, case_name, row->metric, .value = levels[HEAD]},
                  reference_ratio, starts_series ? (Slowdown){0} : row->slowdown);
    }
    if (*measurement->lack && !measurement_is_skipped(measurement))
        progress_notice(&PROGRESS_STDERR, "It cannot serve %s, which is stored as broken: %s", case_name,
                        measurement->lack);
    if (track->point_count == first)
        return true;
    return tracked_add(store, series, reference, tracker->job.run.id, track->points + first,
                       track->point_count - first, err);
}

/* How much of a version's id is shown. */
static int label_digits(const Tracker *tracker) {
    return tracker->range.repository ? 10 : 200;
}

/* Measures the cases from `first` to `end` that are not stored yet. */
static bool measure(Tracker *tracker, const char *reference, const char *version, size_t first, size_t end,
                    double time_s, Error *err) {
    Job *job = &tracker->job;
    Case *cases = xcalloc(end, sizeof *cases);
    size_t *indices = xcalloc(end, sizeof *indices), count = 0;
    bool ok = true;
    for (size_t i = first; ok && i < end; i++) {
        bool stored = false;
        ok = tracked_has(&job->store, tracker->series.items[i], version, &stored, err);
        if (stored || strings_contain(&tracker->dropped, job->suite.cases[i].name))
            continue;
        cases[count] = job->suite.cases[i];
        indices[count++] = i;
    }
    int digits = label_digits(tracker);
    char *labels[] = {xprintf("%.*s", digits, reference), xprintf("%.*s", digits, version)};
    BisectStep step = {0};
    if (ok && count) {
        progress_notice(&PROGRESS_STDERR, "Measuring %s beside %s", labels[HEAD],
                        text_equal(version, reference) ? "itself, as the reference" : labels[BASE]);
        VersionPair pair = {.versions = {reference, version},
                            .labels = {labels[BASE], labels[HEAD]},
                            .cases = cases,
                            .case_count = count,
                            .policy = {.fixed_s = time_s}};
        ok = compare_versions(job, tracker->target.items, &pair, &step, err);
        /* Any other version that is broken is skipped. */
        bool reference_is_broken =
            step.outcome == STEP_BASE_BROKEN ||
            (step.outcome == STEP_HEAD_BROKEN && text_equal(version, tracker->reference));
        if (ok && reference_is_broken)
            ok = FAIL_IN(err, "the reference");
    }
    if (ok && step.outcome == STEP_HEAD_BROKEN)
        strings_adopt(&tracker->track.skipped, xprintf("%s: %s", labels[HEAD], step.failure));
    for (size_t i = 0; ok && step.outcome == STEP_MEASURED && i < count; i++)
        ok = store_case(tracker, indices[i], &job->run.measurements[i], reference, version, err);
    free(labels[BASE]);
    free(labels[HEAD]);
    free(indices);
    free(cases);
    return ok;
}

static bool choose_reference(Tracker *tracker, const char *asked, Error *err) {
    VersionRange one = {0};
    bool ok =
        asked ? version_range_between(&one, tracker->target.items, &tracker->job.project, asked, asked, err)
              : tracked_reference(&tracker->job.store, tracker->series.items[0], &tracker->reference, err);
    if (ok && !tracker->reference)
        tracker->reference = xstrdup(asked ? one.ids.items[0] : tracker->versions.items[0]);
    version_range_release(&one);
    tracker->track.reference = tracker->reference;
    return ok;
}

/* Makes the reference a point of each series, like any other version. A new reference is measured beside the
 * last one, or beside itself if the series is empty. */
static bool link_reference(Tracker *tracker, Error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < tracker->series.count; i++) {
        char *last = NULL;
        ok = tracked_reference(&tracker->job.store, tracker->series.items[i], &last, err) &&
             measure(tracker, last ? last : tracker->reference, tracker->reference, i, i + 1,
                     tracker->time_s * (last ? LINK_TIME_FACTOR : 1), err);
        free(last);
    }
    return ok;
}

/* A case that the reference cannot serve has nothing to be a ratio to, so no version is built for it. */
static bool drop_unlinked_cases(Tracker *tracker, Error *err) {
    for (size_t i = 0; i < tracker->series.count; i++) {
        const Case *spec = &tracker->job.suite.cases[i];
        bool is_linked = false;
        if (!tracked_has(&tracker->job.store, tracker->series.items[i], tracker->reference, &is_linked, err))
            return false;
        if (is_linked || !spec->workload->may_be_refused)
            continue;
        progress_notice(&PROGRESS_STDERR, "Skipping %s, since the reference cannot serve it.", spec->name);
        strings_add(&tracker->dropped, spec->name);
    }
    return true;
}

static bool measure_all(Tracker *tracker, Error *err) {
    Track *track = &tracker->track;
    bool ok = link_reference(tracker, err) && drop_unlinked_cases(tracker, err);
    bool reference_is_new = track->point_count > 0;
    for (size_t i = 0; ok && i < tracker->versions.count; i++) {
        if (!shard_takes(&tracker->job, i))
            continue;
        const char *version = tracker->versions.items[i];
        size_t before = track->point_count + track->skipped.count;
        ok = measure(tracker, tracker->reference, version, 0, tracker->series.count, tracker->time_s, err);
        bool needed_nothing = before == track->point_count + track->skipped.count;
        bool just_measured = reference_is_new && text_equal(version, tracker->reference);
        if (ok && needed_nothing && !just_measured)
            track->already_stored++;
    }
    return ok;
}

/* A shard has only its own part of the points, so it cannot tell where the changes are. */
static bool confirm(Tracker *tracker, const Options *options, Error *err) {
    Job *job = &tracker->job;
    if (!options->confirm || job->shard.count)
        return true;
    if (options->time_s > 0 && job->settings.budget_s == 0)
        job->settings.budget_s = CONFIRM_TIME_FACTOR * options->time_s;
    ConfirmRequest request = {.target = tracker->target.items,
                              .series = &tracker->series,
                              .newest = tracker->versions.items[tracker->versions.count - 1],
                              .most_comparisons = (size_t)options->confirm,
                              .label_digits = label_digits(tracker)};
    return confirm_changes(job, &request, &tracker->track, err);
}

static bool begin_shard(Tracker *tracker, Error *err) {
    char *versions = strings_join(&tracker->versions, " "),
         *work = xprintf("%s %s %s", tracker->target.items->label, tracker->reference, versions);
    bool ok = !tracker->job.shard.count || shard_begin(&tracker->job, work, err);
    free(work);
    free(versions);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Tracker tracker = {.time_s = options->time_s > 0 ? options->time_s : DEFAULT_TIME_S};
    Job *job = &tracker.job;
    bool ok = job_read(job, "track", RUN_COMPARISON, &options->job, "gate", err);
    job_drop_guard_cases(job);
    const char *range = call->operands.items[0];
    ok = ok && job_read_target_of_versions(job, options->target, &range, 1, &tracker.target, err) &&
         version_range_read(&tracker.range, tracker.target.items, &job->project, range, err) &&
         choose_versions(&tracker, options, err) && job_open(job, err);
    if (ok)
        name_series(&tracker);
    if (options->time_s == 0 && job->settings.budget_s > 0)
        tracker.time_s = fmin(tracker.time_s, job->settings.budget_s);
    ok = ok && choose_reference(&tracker, options->reference, err) && begin_shard(&tracker, err) &&
         measure_all(&tracker, err) && confirm(&tracker, options, err);
    ok = shard_end(job, report_track_json(&tracker.track, ok ? NULL : err->message), ok, err);
    if (ok || tracker.track.point_count)
        report_track(job->format, &tracker.track, ok ? NULL : err->message, &call->output);
    free(tracker.track.points);
    free(tracker.track.checks);
    string_table_release(&tracker.track.texts);
    free(tracker.reference);
    strings_release(&tracker.track.skipped);
    strings_release(&tracker.series);
    strings_release(&tracker.dropped);
    strings_release(&tracker.versions);
    version_range_release(&tracker.range);
    target_specs_release(&tracker.target);
    job_release(job);
    return status_of(ok);
}

const Command TRACK_COMMAND = {
    .name = "track",
    .summary = "measure versions beside a reference build, to fill the history",
    .operands = "RANGE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "RANGE is FIRST..LAST with both ends, of which either may be left out, or one version. Each is "
        "stored\n"
        "with its figures and its ratio to the reference, which stays comparable when the machine changes.\n"
        "What is stored already is skipped. Each new step for the worse is then confirmed or refuted by a "
        "paired\n"
        "comparison across it.",
    .example = "  tokpace track v1.0..main --every 10",
    .options =
        (const OptionGroup[]){
            {OWN, 0}, COMPARING_GROUPS(offsetof(Options, job)), {SHARD_OPTIONS, offsetof(Options, job)}, {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS, .confirm = 5},
    .options_size = sizeof(Options),
    .run = run,
};
