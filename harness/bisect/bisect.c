#include "harness/bisect/bisect.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/search.h"

enum { SHORT_ID = 10, WHOLE_ID = 64 };

static double focus_threshold_pct(const Bisector *bisector) {
    return thresholds_pct(&bisector->focus.thresholds, bisector->bisection.whole.metric, 0);
}

static void show_step(const Question *question, const VersionPair *pair, const BisectStep *step) {
    if (step->outcome != STEP_MEASURED)
        progress_notice(&PROGRESS_STDERR, "Skipping: %s", step->failure);
    else
        progress_notice(&PROGRESS_STDERR, "%s against %s: %+.1f%% %s in %s%s%s", pair->labels[HEAD],
                        pair->labels[BASE], step->slowdown.pct, METRICS[step->metric].name, step->case_name,
                        question->blocks ? "" : ", ", question->blocks ? "" : verdict_name(step->verdict));
}

static void show_outlook(const VersionRange *range, const Question *question) {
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

static bool fails_anew(const Bisector *bisector, const VersionPair *pair, const BisectStep *step) {
    return step->outcome != STEP_MEASURED &&
           strings_contain(&bisector->sound, pair->versions[step->outcome == STEP_HEAD_BROKEN]);
}

/* The ends must work, and a version that has worked gets a second try. Their failure is an error and is not
 * stored, so that the bisection can go on once it is mended. */
static bool measure(Bisector *bisector, const VersionPair *pair, BisectStep *step, Error *err) {
    bool ok = compare_versions(bisector->job, bisector->target, pair, step, err);
    if (ok && fails_anew(bisector, pair, step))
        ok = compare_versions(bisector->job, bisector->target, pair, step, err);
    return ok && !fails_anew(bisector, pair, step) &&
           (*bisector->focus.name || step->outcome == STEP_MEASURED);
}

/* The search narrows, so a later comparison's word on a cause replaces an earlier one's. */
static void keep_causes(Bisection *bisection, const Run *run) {
    Findings kept = {0};
    Strings codes = {0};
    const Findings *lists[] = {&run->findings, &bisection->findings};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const Finding *finding = lists[i]->items; finding < lists[i]->items + lists[i]->count; finding++)
            if (finding->is_cause && !strings_contain(&codes, finding->code)) {
                strings_add(&codes, finding->code);
                findings_add(&kept, finding);
            }
    findings_sort(&kept);
    findings_release(&bisection->findings);
    bisection->findings = kept;
    strings_release(&codes);
}

/* Before the focus is chosen, it measures the whole suite. */
static bool ask(void *context, const Question *question, BisectStep *step, Error *err) {
    Bisector *bisector = context;
    Job *job = bisector->job;
    Bisection *bisection = &bisector->bisection;
    const VersionRange *range = bisector->range;
    Case focus = bisector->focus;
    focus.thresholds.pct =
        (MetricLimits){.given = METRIC_BIT(METRIC_COUNT), .values[METRIC_COUNT] = question->threshold_pct};
    bool focused = *focus.name != '\0';
    char *texts[] = {version_range_id(range, question->base), version_range_id(range, question->head),
                     version_range_label(range, question->base, SHORT_ID),
                     version_range_label(range, question->head, SHORT_ID)};
    VersionPair pair = {{texts[0], texts[1]},
                        {texts[2], texts[3]},
                        focused ? &focus : job->suite.cases,
                        focused ? 1 : job->suite.case_count,
                        {.fixed_blocks = question->blocks}};
    StepKey key = {texts[0], texts[1], question->blocks};
    bool recalled = false, ok = bisect_log_recall(&bisector->bisect_log, key, step, &recalled, err);
    if (ok && !recalled) {
        show_outlook(range, question);
        ok = measure(bisector, &pair, step, err) &&
             bisect_log_add(&bisector->bisect_log, key, step,
                            text_equal(job->store.saved_run, job->run.id) ? job->run.id : NULL, err);
    }
    if (ok && !recalled)
        show_step(question, &pair, step);
    if (ok && !recalled && step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict))
        keep_causes(bisection, &job->run);
    if (ok && step->outcome != STEP_MEASURED)
        strings_adopt(&bisection->skipped,
                      xprintf("%s: %s", pair.labels[step->outcome == STEP_HEAD_BROKEN], step->failure));
    for (size_t side = BASE; ok && step->outcome == STEP_MEASURED && side <= HEAD; side++)
        strings_add(&bisector->sound, pair.versions[side]);
    bisection->steps += ok;
    bisection->resumed_steps += recalled;
    bisection->builds += ok ? step->builds : 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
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
    if (suspect->step.slowdown.pct < 1.5 * focus_threshold_pct(bisector))
        buf_printf(&command, " --threshold %s=%.2g", METRICS[bisector->bisection.whole.metric].name,
                   suspect->step.slowdown.pct / 2);
    return buf_take(&command);
}

/* `through` is the outermost commit that the line lies within, or NULL. */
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

static bool ask_about_ends(Bisector *bisector, const VersionRange *range, double threshold_pct,
                           BisectStep *step, Error *err) {
    bisector->range = range;
    size_t last = range->ids.count - 1;
    return ask(bisector, &(Question){.head = last, .threshold_pct = threshold_pct, .likely_bad = last}, step,
               err);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as merges and submodules are nested. */
static bool search(Bisector *bisector, const VersionRange *range, const BisectStep *whole,
                   const char *through, double certainty, Error *err);

/* The suspect itself is to blame unless something that it brought in is slower by itself. */
static bool look_inside(Bisector *bisector, const VersionRange *range, const Suspect *suspect,
                        const char *through, Error *err) {
    VersionRanges inner = {0};
    size_t before = bisector->bisection.culprit_count;
    bool ok =
        suspect->kind != CULPRIT_COMMIT ||
        version_range_nested(range, suspect->bad, &bisector->job->builder, bisector->dependency, &inner, err);
    for (size_t i = 0; ok && i < inner.count; i++) {
        BisectStep whole;
        ok = ask_about_ends(bisector, &inner.items[i], suspect->step.slowdown.pct / 3, &whole, err);
        /* The commit that bumped a dependency may also have adapted to it, so that only its parent builds
         * with the old one. */
        if (ok && whole.outcome == STEP_BASE_BROKEN && inner.items[i].outer_version &&
            !text_equal(inner.items[i].outer_version, range->outer_version)) {
            free(inner.items[i].outer_version);
            inner.items[i].outer_version = version_range_id(range, suspect->good);
            ok = ask_about_ends(bisector, &inner.items[i], suspect->step.slowdown.pct / 3, &whole, err);
        }
        if (ok && whole.outcome == STEP_MEASURED && verdict_is_regression(whole.verdict))
            ok = search(bisector, &inner.items[i], &whole, through ? through : range->ids.items[suspect->bad],
                        suspect->probability, err);
        /* A merge also shows its branch's bumps as its own. */
        if (bisector->bisection.culprit_count > before &&
            text_equal(inner.items[i].outer_version, range->outer_version))
            break;
    }
    /* It is named too if the loss inside it is surely less than its own. */
    double inside = 1;
    for (size_t i = before; i < bisector->bisection.culprit_count; i++)
        inside *= 1 + bisector->bisection.culprits[i].slowdown.high / 100;
    double rest_pct = (100 + suspect->step.slowdown.low) / inside - 100;
    if (ok && (bisector->bisection.culprit_count == before || rest_pct > focus_threshold_pct(bisector)))
        add_culprit(bisector, range, suspect, through);
    version_ranges_release(&inner);
    return ok;
}

/* `certainty` is the probability that the line is the right place to look. */
static bool search(Bisector *bisector, const VersionRange *range, const BisectStep *whole,
                   const char *through, double certainty, Error *err) {
    bisector->range = range;
    Suspects suspects = {0};
    bool ok = search_range(&(Prober){ask, bisector, focus_threshold_pct(bisector)}, range->ids.count, whole,
                           &suspects, err);
    for (size_t i = 0; ok && i < suspects.count; i++) {
        suspects.items[i].probability *= certainty;
        ok = look_inside(bisector, range, &suspects.items[i], through, err);
    }
    free(suspects.items);
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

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
    /* For a guard the suite's own gate stays, since it says which figures a broken head has lost. */
    Case *focus = &bisector->focus;
    focus->guards &= METRIC_BIT(whole->metric);
    focus->guards_only = focus->guards != 0;
    focus->gate = focus->guards_only ? focus->gate : METRIC_BIT(whole->metric);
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
    strings_release(&bisector->sound);
}
