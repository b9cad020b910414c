#include "harness/bisect/bisect.h"

#include <math.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/bisect/search.h"
#include "reports/commands/bisection.h"
#include "results/store/profiles.h"

enum { SHORT_ID = 10, WHOLE_ID = 64 };

static double focus_threshold_pct(const Bisector *bisector) {
    return thresholds_pct(&bisector->focus.thresholds, bisector->bisection.whole.metric, 0);
}

static void show_step(const StepQuestion *question, const VersionPair *pair, const BisectStep *step) {
    if (step->outcome != STEP_MEASURED)
        progress_notice(&PROGRESS_STDERR, "Skipping: %s", step->failure);
    else
        progress_notice(&PROGRESS_STDERR, "%s against %s: %+.1f%% %s in %s%s%s", pair->labels[HEAD],
                        pair->labels[BASE], step->slowdown.pct, METRICS[step->metric].name, step->case_name,
                        question->blocks ? "" : ", ", question->blocks ? "" : verdict_name(step->verdict));
}

static void show_remaining(const VersionRange *range, const StepQuestion *question) {
    char *good = version_range_label(range, question->likely_good, SHORT_ID),
         *bad = version_range_label(range, question->likely_bad, SHORT_ID);
    bool minutes = question->remaining_s > 90;
    if (question->remaining_s > 0)
        progress_notice(&PROGRESS_STDERR, "%zu left in %s..%s, about %.0f %s",
                        question->likely_bad - question->likely_good, good, bad,
                        ceil(question->remaining_s / (minutes ? 60 : 1)), minutes ? "min" : "s");
    free(bad);
    free(good);
}

static size_t broken_side(const BisectStep *step) {
    return step->outcome == STEP_HEAD_BROKEN ? HEAD : BASE;
}

static bool has_focus(const Bisector *bisector) {
    return *bisector->focus.name != '\0';
}

static bool failed_after_working(const Bisector *bisector, const VersionPair *pair, const BisectStep *step) {
    return step->outcome != STEP_MEASURED &&
           strings_contain(&bisector->working, pair->versions[broken_side(step)]);
}

/* A version that has worked before gets a second try. If it fails again, or if an end of the bisection fails,
 * that is an error and not a version to skip. The step is then not stored, so the bisection can resume once
 * the fault is mended. */
static bool measure(Bisector *bisector, const VersionPair *pair, BisectStep *step, Error *err) {
    bool ok = compare_versions(bisector->job, bisector->target, pair, step, err);
    if (ok && failed_after_working(bisector, pair, step))
        ok = compare_versions(bisector->job, bisector->target, pair, step, err);
    if (!ok || failed_after_working(bisector, pair, step))
        return false;
    return has_focus(bisector) || step->outcome == STEP_MEASURED;
}

/* Each comparison spans fewer commits than the last, so its cause replaces an earlier one with the same code.
 * Only the latest comparison's tips are kept, and none for what an earlier one found to be a cause. */
static void keep_causes(Bisection *bisection, const Run *run) {
    Findings kept = {0};
    const Findings *lists[] = {&run->findings, &bisection->findings};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const Finding *finding = lists[i]->items; finding < lists[i]->items + lists[i]->count; finding++)
            if (finding->about == ABOUT_DIFFERENCE && !findings_have(&kept, finding->code))
                findings_add(&kept, finding);
    for (size_t i = 0; i < run->findings.count; i++)
        if (run->findings.items[i].is_tip && !findings_have(&kept, run->findings.items[i].code))
            findings_add(&kept, &run->findings.items[i]);
    findings_sort(&kept);
    findings_release(&bisection->findings);
    bisection->findings = kept;
}

/* Takes the step from the log if it is there, and otherwise measures and stores it. */
static bool recall_or_measure(Bisector *bisector, const StepQuestion *question, const VersionPair *pair,
                              BisectStep *step, Error *err) {
    Job *job = bisector->job;
    StepKey key = {pair->versions[BASE], pair->versions[HEAD], question->blocks};
    bool recalled = false;
    if (!bisect_log_recall(&bisector->bisect_log, key, step, &recalled, err))
        return false;
    if (recalled) {
        bisector->bisection.resumed_steps++;
        return true;
    }
    show_remaining(bisector->range, question);
    if (!measure(bisector, pair, step, err))
        return false;
    const char *run_id = text_equal(job->store.saved_run, job->run.id) ? job->run.id : NULL;
    if (!bisect_log_add(&bisector->bisect_log, key, step, run_id, err))
        return false;
    show_step(question, pair, step);
    if (step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict))
        keep_causes(&bisector->bisection, &job->run);
    return true;
}

static void count_step(Bisector *bisector, const VersionPair *pair, const BisectStep *step) {
    Bisection *bisection = &bisector->bisection;
    bisection->steps++;
    bisection->builds += step->builds;
    if (step->outcome == STEP_MEASURED) {
        strings_add(&bisector->working, pair->versions[BASE]);
        strings_add(&bisector->working, pair->versions[HEAD]);
    } else {
        strings_adopt(&bisection->skipped, xprintf("%s: %s", pair->labels[broken_side(step)], step->failure));
    }
}

/* Only a comparison that may confirm a culprit is profiled: one with a verdict, of neighbours or of a part of
 * the range. */
static ProfileRequest profile_request(const VersionRange *range, const StepQuestion *question) {
    bool is_whole = question->base == 0 && question->head == range->ids.count - 1;
    if (question->blocks || (is_whole && range->ids.count > 2))
        return (ProfileRequest){.scope = PROFILE_NOTHING};
    return (ProfileRequest){
        .scope = PROFILE_SLOWER,
        .change = {range->repository, range->ids.items[question->base], range->ids.items[question->head]}};
}

/* Answers one question of the search. Until the focus is chosen, it measures the whole suite. */
static bool ask(void *context, const StepQuestion *question, BisectStep *step, Error *err) {
    Bisector *bisector = context;
    const Suite *suite = &bisector->job->suite;
    const VersionRange *range = bisector->range;
    Case focus = bisector->focus;
    focus.thresholds.pct =
        (MetricLimits){.given = METRIC_BIT(METRIC_COUNT), .values[METRIC_COUNT] = question->threshold_pct};
    char *base = version_range_id(range, question->base), *head = version_range_id(range, question->head);
    char *base_label = version_range_label(range, question->base, SHORT_ID);
    char *head_label = version_range_label(range, question->head, SHORT_ID);
    VersionPair pair = {.versions = {base, head},
                        .labels = {base_label, head_label},
                        .cases = has_focus(bisector) ? &focus : suite->cases,
                        .case_count = has_focus(bisector) ? 1 : suite->case_count,
                        .policy = {.fixed_blocks = question->blocks},
                        .profile = profile_request(range, question)};
    bool ok = recall_or_measure(bisector, question, &pair, step, err);
    if (ok)
        count_step(bisector, &pair, step);
    free(head_label);
    free(base_label);
    free(head);
    free(base);
    return ok;
}

static char *reproducing_command(const Bisector *bisector, const VersionRange *range,
                                 const Suspect *suspect) {
    const JobOptions *options = bisector->job->options;
    Buf command = {0};
    buf_puts(&command, "tokpace compare");
    for (size_t side = BASE; side <= HEAD; side++) {
        /* A pin command may need a whole id. */
        char *label = version_range_label(range, side == BASE ? suspect->good : suspect->bad,
                                          range->outer_version ? WHOLE_ID : 12);
        char *target = xprintf("%s@%s", bisector->target->label, label);
        shell_add_word(&command, target);
        free(target);
        free(label);
    }
    shell_add_option(&command, "case", bisector->focus.name);
    shell_add_option(&command, "pin", version_range_is_dependency(range) ? options->pin : NULL);
    job_add_options(options, &command);
    /* A slowdown near the usual threshold could come out as "same" there. */
    if (suspect->step.slowdown.pct < 1.5 * focus_threshold_pct(bisector))
        buf_printf(&command, " --threshold %s=%.2g", METRICS[bisector->bisection.whole.metric].name,
                   suspect->step.slowdown.pct / 2);
    return buf_take(&command);
}

/* `through` is the project's commit that brought the range in, or NULL for the project's own range. */
static void add_culprit(Bisector *bisector, const VersionRange *range, const Suspect *suspect,
                        const char *through) {
    const char *commit = range->ids.items[suspect->bad], *good = range->ids.items[suspect->good];
    Culprit *culprit = PUSH(bisector->bisection.culprits, bisector->bisection.culprit_count);
    *culprit = (Culprit){
        .kind = suspect->kind,
        .commit = xstrdup(commit),
        .good = xstrdup(good),
        .within = xstrdup(version_range_is_dependency(range) ? bisector->dependency : range->pin_path),
        .through = xstrdup(through),
        .slowdown = suspect->step.slowdown,
        .probability = suspect->probability,
        .reproduce = reproducing_command(bisector, range, suspect)};
    for (size_t i = suspect->good + 1; i <= suspect->bad; i++)
        strings_add(&culprit->candidates, range->ids.items[i]);
    if (!range->repository)
        return;
    git_lines(range->repository, GIT_WORDS("diff-tree", "-r", "--name-only", good, commit), &culprit->files);
    if (suspect->kind != CULPRIT_COMMIT)
        return;
    culprit->subject = git_commit_field(range->repository, commit, "%s");
    culprit->author = git_commit_field(range->repository, commit, "%an <%ae>");
}

/* The profile is read from the store, since the step that took it may have been resumed. */
static bool add_profile(Bisector *bisector, const VersionRange *range, const Suspect *suspect, Error *err) {
    Store *store = &bisector->job->store;
    Culprit *culprit = &bisector->bisection.culprits[bisector->bisection.culprit_count - 1];
    char *good = version_range_id(range, suspect->good), *bad = version_range_id(range, suspect->bad);
    Strings runs = {0};
    bool ok = stored_profiles_of_bisection(store, bisector->bisect_log.id, good, bad, &runs, err) &&
              (!runs.count || stored_profile_read(store, runs.items[runs.count - 1], &culprit->profile, err));
    strings_release(&runs);
    free(bad);
    free(good);
    return ok;
}

static bool ask_about_ends(Bisector *bisector, const VersionRange *range, double threshold_pct,
                           BisectStep *step, Error *err) {
    bisector->range = range;
    size_t last = range->ids.count - 1;
    return ask(bisector, &(StepQuestion){.head = last, .threshold_pct = threshold_pct, .likely_bad = last},
               step, err);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as merges and submodules are nested. */
static bool search(Bisector *bisector, const VersionRange *range, const BisectStep *whole,
                   const char *through, double certainty, Error *err);

/* Searches one range that the suspect brought in, if that range is slower by itself. */
static bool search_inner(Bisector *bisector, const VersionRange *range, const Suspect *suspect,
                         VersionRange *inner, const char *through, Error *err) {
    double threshold_pct = suspect->step.slowdown.pct / 3;
    BisectStep whole;
    if (!ask_about_ends(bisector, inner, threshold_pct, &whole, err))
        return false;
    /* The commit that bumped a dependency may also have adapted to it, so that only its parent builds with
     * the old dependency. */
    bool is_bump = inner->outer_version && !text_equal(inner->outer_version, range->outer_version);
    if (whole.outcome == STEP_BASE_BROKEN && is_bump) {
        free(inner->outer_version);
        inner->outer_version = version_range_id(range, suspect->good);
        if (!ask_about_ends(bisector, inner, threshold_pct, &whole, err))
            return false;
    }
    if (whole.outcome != STEP_MEASURED || !verdict_is_regression(whole.verdict))
        return true;
    return search(bisector, inner, &whole, through ? through : range->ids.items[suspect->bad],
                  suspect->probability, err);
}

/* Adds the culprits inside what the suspect brought in. The suspect itself is a culprit if there are none. */
static bool resolve_suspect(Bisector *bisector, const VersionRange *range, const Suspect *suspect,
                            const char *through, Error *err) {
    const Bisection *bisection = &bisector->bisection;
    VersionRanges inner = {0};
    size_t before = bisection->culprit_count;
    bool ok = true;
    if (suspect->kind == CULPRIT_COMMIT)
        ok = version_range_nested(range, suspect->bad, &bisector->job->builder, bisector->dependency, &inner,
                                  err);
    for (size_t i = 0; ok && i < inner.count; i++) {
        ok = search_inner(bisector, range, suspect, &inner.items[i], through, err);
        /* A merge shows its branch's bumps as its own, so after a culprit in the branch they would be
         * searched twice. */
        bool is_branch = text_equal(inner.items[i].outer_version, range->outer_version);
        if (is_branch && bisection->culprit_count > before)
            break;
    }
    /* The suspect is named as well if its loss surely exceeds that of those culprits by more than the
     * threshold. */
    double inside = 1;
    for (size_t i = before; i < bisection->culprit_count; i++)
        inside *= 1 + bisection->culprits[i].slowdown.high / 100;
    double rest_pct = (100 + suspect->step.slowdown.low) / inside - 100;
    if (ok && (bisection->culprit_count == before || rest_pct > focus_threshold_pct(bisector))) {
        add_culprit(bisector, range, suspect, through);
        ok = add_profile(bisector, range, suspect, err);
    }
    version_ranges_release(&inner);
    return ok;
}

/* `certainty` is the probability that the culprit is in this range at all. */
static bool search(Bisector *bisector, const VersionRange *range, const BisectStep *whole,
                   const char *through, double certainty, Error *err) {
    bisector->range = range;
    Suspects suspects = {0};
    bool ok = search_range(&(Prober){ask, bisector, focus_threshold_pct(bisector)}, range->ids.count, whole,
                           &suspects, err);
    for (size_t i = 0; ok && i < suspects.count; i++) {
        suspects.items[i].probability *= certainty;
        ok = resolve_suspect(bisector, range, &suspects.items[i], through, err);
    }
    free(suspects.items);
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

void bisector_init(Bisector *bisector, Job *job, const TargetSpec *target, const char *dependency,
                   const char *good, const char *bad) {
    *bisector = (Bisector){.job = job,
                           .target = target,
                           .dependency = dependency,
                           .bisection = {.good = xstrdup(good), .bad = xstrdup(bad)}};
}

bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err) {
    BisectStep *whole = &bisector->bisection.whole;
    if (known)
        *whole = *known;
    else if (!ask_about_ends(bisector, range, 0, whole, err))
        return false;
    if (!verdict_is_regression(whole->verdict))
        return true;
    const Suite *suite = &bisector->job->suite;
    for (size_t i = 0; i < suite->case_count; i++)
        if (text_equal(suite->cases[i].name, whole->case_name))
            bisector->focus = suite->cases[i];
    /* When a guard is followed, the suite's own gate stays, since that says which figures a broken head has
     * lost. */
    Case *focus = &bisector->focus;
    focus->guards &= METRIC_BIT(whole->metric);
    focus->guards_only = focus->guards != 0;
    if (!focus->guards_only)
        focus->gate = METRIC_BIT(whole->metric);
    return search(bisector, range, whole, NULL, 1, err);
}

bool bisector_finish(Bisector *bisector, Error *err) {
    Buf json = {0};
    json_emit(&json, report_bisection_json(&bisector->bisection));
    bool ok = bisect_log_close(&bisector->bisect_log, json.data, err);
    buf_release(&json);
    return ok;
}

void bisector_release(Bisector *bisector) {
    bisection_release(&bisector->bisection);
    strings_release(&bisector->working);
}
