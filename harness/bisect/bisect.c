#include "harness/bisect/bisect.h"

#include <math.h>
#include <stdio.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/bisect/end_rows.h"
#include "harness/bisect/search.h"
#include "reports/commands/bisection.h"
#include "reports/render/change.h"
#include "results/store/profiles.h"

enum { SHORT_ID = 10, WHOLE_ID = 64 };
enum { LONGEST_SILENCE_MS = 15000 };

/* The search of one range for one row. A merged branch or a dependency gets a scope of its own. */
typedef struct {
    Bisector *bisector;
    const VersionRange *range;
    const char *through; /* the project's commit that brought the range in, or NULL */
    size_t place;        /* that commit's index */
    double certainty;    /* the probability that the culprit is in this range at all */
    size_t named;        /* the culprits that were found in it */
    double most_change;  /* the largest loss that they can explain together, as a log ratio */
} Scope;

static const BisectStep *followed_row(const Bisector *bisector) {
    return &bisector->bisection.rows[bisector->row].step;
}

static double focus_threshold_pct(const Bisector *bisector) {
    return thresholds_pct(&bisector->focus.thresholds, followed_row(bisector)->metric, 0);
}

/* Frees `text`. */
static void show(char *text) {
    progress_notice(&PROGRESS_STDERR, "%s", text);
    free(text);
}

/* Says what a step is for, and returns a text for how far the search has come, which the caller frees. */
static char *announce(const VersionRange *range, const StepQuestion *question) {
    char *good = version_range_label(range, question->likely_good, SHORT_ID),
         *bad = version_range_label(range, question->likely_bad, SHORT_ID);
    size_t count = question->likely_bad - question->likely_good;
    const char *versions = count == 1 ? "version" : "versions";
    char *left = xprintf("%zu %s left in %s..%s", count, versions, good, bad);
    bool minutes = question->remaining_s > 90;
    if (question->is_remainder)
        show(xprintf("Looking for a further change in %s..%s, which has %zu %s", good, bad, count, versions));
    else if (question->remaining_s > 0)
        show(xprintf("%s, about %.0f %s", left, ceil(question->remaining_s / (minutes ? 60 : 1)),
                     minutes ? "min" : "s"));
    else
        show(xprintf("Comparing the ends of %s..%s, which has %zu %s", good, bad, count, versions));
    free(bad);
    free(good);
    return left;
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

/* A version that cannot serve the followed case says nothing about its speed, so it is skipped like one that
 * does not run. Only a search for broken output looks for such a head. */
static bool compare_on_focus(Bisector *bisector, const VersionPair *pair, BisectStep *step, Error *err) {
    if (!compare_versions(bisector->job, bisector->target, pair, step, err))
        return false;
    const Measurement *measurement = bisector->job->run.measurements;
    if (!has_focus(bisector) || step->outcome != STEP_MEASURED || !*measurement->lack)
        return true;
    if (!measurement_is_skipped(measurement) && followed_row(bisector)->verdict == VERDICT_BROKEN)
        return true;
    const char *of_base = text_after(measurement->lack, "base cannot serve it: ");
    step->outcome = of_base ? STEP_BASE_BROKEN : STEP_HEAD_BROKEN;
    error_set(err, "%s cannot serve %s: %s", pair->labels[broken_side(step)], bisector->focus.name,
              of_base ? of_base : measurement->lack);
    snprintf(step->failure, sizeof step->failure, "%.399s", err->message);
    return true;
}

/* A version that has worked before gets a second try. If it fails again, or if an end of the bisection fails,
 * that is an error and not a version to skip. The step is then not stored, so the bisection can resume once
 * the fault is mended. */
static bool measure(Bisector *bisector, const VersionPair *pair, BisectStep *step, Error *err) {
    bool ok = compare_on_focus(bisector, pair, step, err);
    if (ok && failed_after_working(bisector, pair, step))
        ok = compare_on_focus(bisector, pair, step, err);
    if (!ok || failed_after_working(bisector, pair, step))
        return false;
    return has_focus(bisector) || step->outcome == STEP_MEASURED;
}

/* Whether the finding is the cause of a culprit that has been named, and that `run` does not measure again.
 */
static bool explains_other_culprit(const Bisector *bisector, const Finding *finding, const Run *run) {
    const Strings *labels = &bisector->culprit_labels;
    for (size_t i = 0; i < labels->count; i++) {
        const char *rest = text_after(finding->evidence, labels->items[i]);
        if (rest && *rest == ':' && !text_equal(labels->items[i], run->targets[HEAD].label))
            return true;
    }
    return false;
}

/* A suspect's comparison spans fewer commits than that of the ends, so its cause replaces an earlier one with
 * the same code, unless that is another culprit's. Only the latest comparison's tips are kept, and none for
 * what an earlier one found to be a cause. */
static void keep_causes(Bisector *bisector, const Run *run) {
    Bisection *bisection = &bisector->bisection;
    Findings kept = {0};
    const Findings *lists[] = {&run->findings, &bisection->findings};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const Finding *finding = lists[i]->items; finding < lists[i]->items + lists[i]->count; finding++)
            if (finding->about == ABOUT_DIFFERENCE &&
                (!findings_have(&kept, finding->code) || explains_other_culprit(bisector, finding, run)))
                findings_add(&kept, finding);
    for (size_t i = 0; i < run->findings.count; i++)
        if (run->findings.items[i].is_tip && !findings_have(&kept, run->findings.items[i].code))
            findings_add(&kept, &run->findings.items[i]);
    findings_sort(&kept);
    findings_release(&bisection->findings);
    bisection->findings = kept;
}

/* Takes the step from the log if it is there, and otherwise measures and stores it. */
static bool recall_or_measure(const Scope *scope, const StepQuestion *question, const VersionPair *pair,
                              BisectStep *step, bool *recalled, Error *err) {
    Bisector *bisector = scope->bisector;
    Bisection *bisection = &bisector->bisection, *ends = has_focus(bisector) ? NULL : bisection;
    Job *job = bisector->job;
    StepKey key = {pair->versions[BASE], pair->versions[HEAD], question->blocks};
    if (!bisect_log_recall(&bisector->bisect_log, key, step, ends, recalled, err))
        return false;
    if (*recalled) {
        bisection->resumed_steps++;
        return true;
    }
    free(bisection->narrowed);
    bisection->narrowed = announce(scope->range, question);
    char *activity = xprintf("comparing %s with %s", pair->labels[HEAD], pair->labels[BASE]);
    progress_heartbeat_activity(activity);
    free(activity);
    if (!measure(bisector, pair, step, err))
        return false;
    if (ends)
        end_rows_read(ends, &job->run, step);
    const char *run_id = text_equal(job->store.saved_run, job->run.id) ? job->run.id : NULL;
    if (!bisect_log_add(&bisector->bisect_log, key, step, ends, run_id, err))
        return false;
    /* A probe and a remainder compare versions that the report does not name. */
    bool is_reported = !question->blocks && !question->is_remainder;
    if (is_reported && step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict))
        keep_causes(bisector, &job->run);
    return true;
}

/* The side of a comparison that the older of its versions is on. */
static size_t older_side(const Bisector *bisector) {
    return bisector->bisection.gain ? HEAD : BASE;
}

static const TakenStep *count_step(Bisector *bisector, const StepQuestion *question, const VersionPair *pair,
                                   const BisectStep *step) {
    Bisection *bisection = &bisector->bisection;
    TakenStep *taken = PUSH(bisection->taken, bisection->steps);
    *taken = (TakenStep){.older = xstrdup(pair->labels[older_side(bisector)]),
                         .newer = xstrdup(pair->labels[1 - older_side(bisector)]),
                         .row = has_focus(bisector) ? bisector->row : SIZE_MAX,
                         .is_probe = question->blocks != 0,
                         .is_remainder = question->is_remainder,
                         .step = *step};
    bisection->builds += step->builds;
    if (step->outcome == STEP_MEASURED) {
        strings_add(&bisector->working, pair->versions[BASE]);
        strings_add(&bisector->working, pair->versions[HEAD]);
        return taken;
    }
    char *line = xprintf("%s: %s", pair->labels[broken_side(step)], step->failure);
    if (!strings_contain(&bisection->skipped, line))
        strings_add(&bisection->skipped, line);
    free(line);
    return taken;
}

/* Only a comparison that may confirm a new culprit is profiled: one with a verdict, of neighbours or of a
 * part of the range. */
static ProfileRequest profile_request(const Scope *scope, const StepQuestion *question) {
    const VersionRange *range = scope->range;
    bool is_whole = question->base == 0 && question->head == range->ids.count - 1;
    char *newer = version_range_id(range, question->head);
    bool is_known = strings_contain(&scope->bisector->leads[HEAD], newer);
    free(newer);
    if (question->blocks || question->is_remainder || is_known || (is_whole && range->ids.count > 2))
        return (ProfileRequest){.scope = PROFILE_NOTHING};
    const char *ids[] = {range->ids.items[question->base], range->ids.items[question->head]};
    size_t older = older_side(scope->bisector);
    return (ProfileRequest){.scope = PROFILE_SLOWER,
                            .change = {range->repository, ids[older], ids[1 - older]}};
}

/* Answers one question of the search. Until the focus is chosen, it measures the whole suite. For a gain the
 * sides change places, so that the search sees the gain as a slowdown. */
static bool ask(void *context, const StepQuestion *question, BisectStep *step, Error *err) {
    const Scope *scope = context;
    Bisector *bisector = scope->bisector;
    const Suite *suite = &bisector->job->suite;
    const VersionRange *range = scope->range;
    bool gain = bisector->bisection.gain, recalled = false;
    Case focus = bisector->focus;
    focus.thresholds.pct =
        (MetricLimits){.given = METRIC_BIT(METRIC_COUNT), .values[METRIC_COUNT] = question->threshold_pct};
    size_t base_at = gain ? question->head : question->base, head_at = gain ? question->base : question->head;
    char *base = version_range_id(range, base_at), *head = version_range_id(range, head_at);
    char *base_label = version_range_label(range, base_at, SHORT_ID);
    char *head_label = version_range_label(range, head_at, SHORT_ID);
    VersionPair pair = {.versions = {base, head},
                        .labels = {base_label, head_label},
                        .cases = has_focus(bisector) ? &focus : suite->cases,
                        .case_count = has_focus(bisector) ? 1 : suite->case_count,
                        .policy = {.fixed_blocks = question->blocks, .thorough = !has_focus(bisector)},
                        .profile = profile_request(scope, question)};
    bool ok = recall_or_measure(scope, question, &pair, step, &recalled, err);
    const TakenStep *taken = ok ? count_step(bisector, question, &pair, step) : NULL;
    if (taken && !recalled)
        show(bisection_step_text(&bisector->bisection, taken));
    if (ok && gain && step->outcome != STEP_MEASURED)
        step->outcome = step->outcome == STEP_BASE_BROKEN ? STEP_HEAD_BROKEN : STEP_BASE_BROKEN;
    free(head_label);
    free(base_label);
    free(head);
    free(base);
    return ok;
}

/* The target at one version of the range, as a comparison labels it. The caller frees it. */
static char *version_label(const Bisector *bisector, const VersionRange *range, size_t at, int digits) {
    char *version = version_range_label(range, at, digits);
    char *label = xprintf("%s@%s", bisector->target->label, version);
    free(version);
    return label;
}

static char *reproducing_command(const Bisector *bisector, const VersionRange *range,
                                 const Suspect *suspect) {
    const JobOptions *options = bisector->job->options;
    Buf command = {0};
    buf_puts(&command, "tokpace compare");
    for (size_t side = BASE; side <= HEAD; side++) {
        /* A pin command may need a whole id. */
        char *target = version_label(bisector, range, side == BASE ? suspect->good : suspect->bad,
                                     range->outer_version ? WHOLE_ID : 12);
        shell_add_word(&command, target);
        free(target);
    }
    shell_add_option(&command, "case", bisector->focus.name);
    shell_add_option(&command, "pin", version_range_is_dependency(range) ? options->pin : NULL);
    job_add_options(options, &command);
    /* A slowdown near the usual threshold could come out as "same" there. */
    if (suspect->step.slowdown.pct < 1.5 * focus_threshold_pct(bisector))
        buf_printf(&command, " --threshold %s=%.2g", METRICS[followed_row(bisector)->metric].name,
                   suspect->step.slowdown.pct / 2);
    return buf_take(&command);
}

static Culprit describe_suspect(const Scope *scope, const Suspect *suspect) {
    const Bisector *bisector = scope->bisector;
    const VersionRange *range = scope->range;
    const char *commit = range->ids.items[suspect->bad], *good = range->ids.items[suspect->good];
    Culprit culprit = {
        .kind = suspect->kind,
        .commit = xstrdup(commit),
        .good = xstrdup(good),
        .within = xstrdup(version_range_is_dependency(range) ? bisector->dependency : range->pin_path),
        .through = xstrdup(scope->through),
        .place = {scope->through ? scope->place : suspect->bad, scope->through ? suspect->bad : SIZE_MAX},
        .probability = suspect->probability * scope->certainty,
        .reproduce = reproducing_command(bisector, range, suspect)};
    *PUSH(culprit.effects, culprit.effect_count) = (CulpritEffect){bisector->row, suspect->step.slowdown};
    for (size_t i = suspect->good + 1; i <= suspect->bad; i++)
        strings_add(&culprit.candidates, range->ids.items[i]);
    if (range->repository)
        git_lines(range->repository, GIT_WORDS("diff-tree", "-r", "--name-only", good, commit),
                  &culprit.files);
    if (range->repository && suspect->kind == CULPRIT_COMMIT) {
        culprit.subject = git_commit_field(range->repository, commit, "%s");
        culprit.author = git_commit_field(range->repository, commit, "%an <%ae>");
    }
    return culprit;
}

/* The profile is read from the store, since the step that took it may have been resumed. */
static bool add_profile(const Scope *scope, const Suspect *suspect, Culprit *culprit, Error *err) {
    Bisector *bisector = scope->bisector;
    Store *store = &bisector->job->store;
    char *ids[] = {version_range_id(scope->range, suspect->good),
                   version_range_id(scope->range, suspect->bad)};
    size_t older = older_side(bisector);
    Strings runs = {0};
    bool ok = stored_profiles_of_bisection(store, bisector->bisect_log.id, ids[older], ids[1 - older], &runs,
                                           err) &&
              (!runs.count || stored_profile_read(store, runs.items[runs.count - 1], &culprit->profile, err));
    strings_release(&runs);
    free(ids[0]);
    free(ids[1]);
    return ok;
}

/* The culprit that an earlier row has named for the same versions, or NULL. */
static Culprit *find_named(const Bisection *bisection, const Culprit *culprit) {
    for (Culprit *each = bisection->culprits; each < bisection->culprits + bisection->culprit_count; each++)
        if (text_equal(each->commit, culprit->commit) && text_equal(each->good, culprit->good) &&
            each->kind == culprit->kind && each->place[0] == culprit->place[0])
            return each;
    return NULL;
}

/* Takes the culprit. One that another row has named only gets a further effect. */
static void add_culprit(Scope *scope, Culprit culprit) {
    Bisection *bisection = &scope->bisector->bisection;
    scope->named++;
    scope->most_change += log1p(culprit.effects->slowdown.high / 100);
    Culprit *named = find_named(bisection, &culprit);
    if (named) {
        *PUSH(named->effects, named->effect_count) = *culprit.effects;
        culprit_release(&culprit);
    } else {
        *PUSH(bisection->culprits, bisection->culprit_count) = culprit;
    }
}

static bool ask_about_ends(Scope *scope, double threshold_pct, BisectStep *step, Error *err) {
    size_t last = scope->range->ids.count - 1;
    return ask(scope, &(StepQuestion){.head = last, .threshold_pct = threshold_pct, .likely_bad = last}, step,
               err);
}

/* The suspects of earlier rows that lie in the range. The caller frees them. */
static Span *leads_in(const Scope *scope, size_t *count) {
    const Strings *known = scope->bisector->leads;
    Span *leads = xcalloc(known->count + 1, sizeof *leads);
    for (size_t i = 0; i < known->count; i++) {
        Span lead = {SIZE_MAX, 0};
        for (size_t at = 0; at < scope->range->ids.count; at++) {
            char *id = version_range_id(scope->range, at);
            lead.good = text_equal(id, known[BASE].items[i]) ? at : lead.good;
            lead.bad = text_equal(id, known[HEAD].items[i]) ? at : lead.bad;
            free(id);
        }
        if (lead.good < lead.bad)
            leads[(*count)++] = lead;
    }
    return leads;
}

static void add_lead(const Scope *scope, const Suspect *suspect) {
    Strings *leads = scope->bisector->leads;
    char *bad = version_range_id(scope->range, suspect->bad);
    bool is_confirmed = suspect->kind == CULPRIT_COMMIT || suspect->kind == CULPRIT_HIDDEN;
    if (is_confirmed && !strings_contain(&leads[HEAD], bad)) {
        strings_adopt(&leads[BASE], version_range_id(scope->range, suspect->good));
        strings_add(&leads[HEAD], bad);
    }
    free(bad);
}

static bool search(Scope *scope, const BisectStep *whole, Error *err);

/* Searches one range that the suspect brought in, if that range is slower by itself. `inside` is the scope
 * for that. */
static bool search_inner(const VersionRange *range, const Suspect *suspect, VersionRange *inner,
                         Scope *inside, Error *err) {
    double threshold_pct = suspect->step.slowdown.pct / 3;
    inside->range = inner;
    BisectStep whole;
    if (!ask_about_ends(inside, threshold_pct, &whole, err))
        return false;
    /* The commit that bumped a dependency may also have adapted to it, so that only its parent builds with
     * the old dependency. */
    bool is_bump = inner->outer_version && !text_equal(inner->outer_version, range->outer_version);
    if (whole.outcome == STEP_BASE_BROKEN && is_bump) {
        free(inner->outer_version);
        inner->outer_version = version_range_id(range, suspect->good);
        if (!ask_about_ends(inside, threshold_pct, &whole, err))
            return false;
    }
    if (whole.outcome != STEP_MEASURED || !verdict_is_regression(whole.verdict))
        return true;
    return search(inside, &whole, err);
}

/* Shows the suspect, and adds the culprits inside what it brought in. The suspect itself is a culprit if
 * there are none, or if that search is cut short. */
static bool resolve_suspect(void *context, const Suspect *suspect, Error *err) {
    Scope *scope = context;
    Bisector *bisector = scope->bisector;
    const VersionRange *range = scope->range;
    Culprit culprit = describe_suspect(scope, suspect);
    show(bisection_culprit_text(&bisector->bisection, &culprit,
                                find_named(&bisector->bisection, &culprit) != NULL));
    add_lead(scope, suspect);
    Scope inside = {.bisector = bisector,
                    .through = scope->through ? scope->through : range->ids.items[suspect->bad],
                    .place = culprit.place[0],
                    .certainty = culprit.probability};
    VersionRanges inner = {0};
    bool ok = add_profile(scope, suspect, &culprit, err);
    if (ok && suspect->kind == CULPRIT_COMMIT)
        ok = version_range_nested(range, suspect->bad, &bisector->job->builder, bisector->dependency, &inner,
                                  err);
    for (size_t i = 0; ok && i < inner.count; i++) {
        ok = search_inner(range, suspect, &inner.items[i], &inside, err);
        /* A merge shows its branch's bumps as its own, so after a culprit in the branch they would be
         * searched twice. */
        bool is_branch = text_equal(inner.items[i].outer_version, range->outer_version);
        if (is_branch && inside.named)
            break;
    }
    scope->named += inside.named;
    scope->most_change += inside.most_change;
    /* The suspect is named as well if its loss surely exceeds that of those culprits by more than the
     * threshold. */
    double rest_pct = (100 + suspect->step.slowdown.low) / exp(inside.most_change) - 100;
    if (!inside.named || rest_pct > focus_threshold_pct(bisector)) {
        add_culprit(scope, culprit);
        strings_adopt(&bisector->culprit_labels,
                      version_label(bisector, range, bisector->bisection.gain ? suspect->good : suspect->bad,
                                    SHORT_ID));
    } else {
        culprit_release(&culprit);
    }
    version_ranges_release(&inner);
    return ok;
}

static bool search(Scope *scope, const BisectStep *whole, Error *err) {
    size_t lead_count = 0;
    Span *leads = leads_in(scope, &lead_count);
    Prober prober = {ask, resolve_suspect, scope, focus_threshold_pct(scope->bisector), leads, lead_count};
    bool ok = search_range(&prober, scope->range->ids.count, whole, err);
    free(leads);
    return ok;
}

static void focus_on(Bisector *bisector, const BisectStep *row) {
    const Suite *suite = &bisector->job->suite;
    Case *focus = &bisector->focus;
    /* A version that serves one case may still fail on another. */
    if (has_focus(bisector) && !text_equal(focus->name, row->case_name))
        strings_release(&bisector->working);
    for (size_t i = 0; i < suite->case_count; i++)
        if (text_equal(suite->cases[i].name, row->case_name))
            *focus = case_focused_on(&suite->cases[i], METRIC_BIT(row->metric));
}

static bool follow_row(Bisector *bisector, const VersionRange *range, Error *err) {
    Bisection *bisection = &bisector->bisection;
    BisectStep whole = *followed_row(bisector);
    whole.builds = bisection->whole.builds;
    whole.build_s = bisection->whole.build_s;
    if (!has_focus(bisector))
        bisection->whole = whole;
    show(xprintf("Following %s in %s", metric_plain_name(whole.metric), whole.case_name));
    focus_on(bisector, &whole);
    bool ok = search(&(Scope){.bisector = bisector, .range = range, .certainty = 1}, &whole, err);
    bisection->rows[bisector->row].searched = ok;
    return ok;
}

/* Once one row has regressed, a comparison gives the others only a part of the budget. So an unsure row that
 * looks slower is compared again by itself. The others get no advice, since no budget would go to them. */
static bool settle_row(Bisector *bisector, const VersionRange *range, Error *err) {
    BisectStep *row = &bisector->bisection.rows[bisector->row].step, again;
    focus_on(bisector, row);
    double threshold_pct = focus_threshold_pct(bisector);
    row->needed_s = NAN;
    if (!(row->slowdown.pct > threshold_pct))
        return true;
    if (!ask_about_ends(&(Scope){.bisector = bisector, .range = range}, threshold_pct, &again, err))
        return false;
    if (again.outcome == STEP_MEASURED && steps_share_row(row, &again))
        *row = again;
    return !bisection_follows(&bisector->bisection, row) || follow_row(bisector, range, err);
}

static bool follow_rows(Bisector *bisector, const VersionRange *range, Error *err) {
    const Bisection *bisection = &bisector->bisection;
    for (bisector->row = 0; bisector->row < bisection->row_count; bisector->row++)
        if (bisection_follows(bisection, followed_row(bisector)) && !follow_row(bisector, range, err))
            return false;
    for (bisector->row = 0; has_focus(bisector) && bisector->row < bisection->row_count; bisector->row++)
        if (followed_row(bisector)->verdict == VERDICT_UNSURE && !settle_row(bisector, range, err))
            return false;
    return true;
}

static int oldest_first(const void *a, const void *b) {
    const size_t *first = ((const Culprit *)a)->place, *second = ((const Culprit *)b)->place;
    size_t level = first[0] == second[0] ? 1 : 0;
    return (first[level] > second[level]) - (first[level] < second[level]);
}

void bisector_init(Bisector *bisector, Job *job, const TargetSpec *target, const char *dependency,
                   const char *good, const char *bad) {
    *bisector = (Bisector){.job = job,
                           .target = target,
                           .dependency = dependency,
                           .bisection = {.good = xstrdup(good), .bad = xstrdup(bad)}};
}

bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err) {
    Bisection *bisection = &bisector->bisection;
    if (known) {
        bisection->whole = *known;
        end_rows_read(bisection, &bisector->job->run, known);
    }
    progress_heartbeat_start(LONGEST_SILENCE_MS);
    bool ok =
        known || ask_about_ends(&(Scope){.bisector = bisector, .range = range}, 0, &bisection->whole, err);
    ok = ok && follow_rows(bisector, range, err);
    progress_heartbeat_stop();
    if (!ok)
        bisection->failure = xstrdup(err->message);
    if (bisection->culprit_count)
        qsort(bisection->culprits, bisection->culprit_count, sizeof *bisection->culprits, oldest_first);
    return ok;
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
    strings_release(&bisector->culprit_labels);
    strings_release(&bisector->leads[BASE]);
    strings_release(&bisector->leads[HEAD]);
}
