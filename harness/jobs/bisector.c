#include "harness/jobs/bisector.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "harness/versions/search.h"

enum { SHORT_ID = 10, WHOLE_ID = 64 };

static double focus_threshold_pct(const Bisector *bisector) {
    return thresholds_pct(&bisector->focus.thresholds, bisector->bisection.whole.metric, 0);
}

static void show_step(const Question *question, const Duel *duel, const Step *step) {
    if (step->outcome != STEP_MEASURED)
        progress_notice(&PROGRESS_STDERR, "Skipping: %s", step->failure);
    else
        progress_notice(&PROGRESS_STDERR, "%s against %s: %+.1f%% %s in %s%s%s", duel->labels[HEAD],
                        duel->labels[BASE], step->slowdown.pct, METRICS[step->metric].name, step->case_name,
                        question->blocks ? "" : ", ", question->blocks ? "" : verdict_name(step->verdict));
}

static void show_outlook(const Line *line, const Question *question) {
    char *good = line_label(line, question->likely_good, SHORT_ID),
         *bad = line_label(line, question->likely_bad, SHORT_ID);
    bool minutes = question->remaining_s > 90;
    if (question->remaining_s > 0)
        progress_notice(&PROGRESS_STDERR, "%zu left in %s..%s, about %.0f %s",
                        question->likely_bad - question->likely_good, good, bad,
                        ceil(question->remaining_s / (minutes ? 60 : 1)), minutes ? "min" : "s");
    free(bad);
    free(good);
}

static bool fails_anew(const Bisector *bisector, const Duel *duel, const Step *step) {
    return step->outcome != STEP_MEASURED &&
           strings_contain(&bisector->sound, duel->versions[step->outcome == STEP_HEAD_BROKEN]);
}

/* The ends must work, and a version that has worked gets a second try. Their failure is an error and is not
 * stored, so that the bisection can go on once it is mended. */
static bool measure(Bisector *bisector, const Duel *duel, Step *step, Error *err) {
    bool ok = duel_run(bisector->job, bisector->target, duel, step, err);
    if (ok && fails_anew(bisector, duel, step))
        ok = duel_run(bisector->job, bisector->target, duel, step, err);
    return ok && !fails_anew(bisector, duel, step) &&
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
static bool ask(void *context, const Question *question, Step *step, Error *err) {
    Bisector *bisector = context;
    Job *job = bisector->job;
    Bisection *bisection = &bisector->bisection;
    const Line *line = bisector->line;
    Case focus = bisector->focus;
    focus.thresholds.pct =
        (Limits){.given = METRIC_BIT(METRIC_COUNT), .values[METRIC_COUNT] = question->threshold_pct};
    bool focused = *focus.name != '\0';
    char *texts[] = {line_version(line, question->base), line_version(line, question->head),
                     line_label(line, question->base, SHORT_ID), line_label(line, question->head, SHORT_ID)};
    Duel duel = {{texts[0], texts[1]},
                 {texts[2], texts[3]},
                 focused ? &focus : job->suite.cases,
                 focused ? 1 : job->suite.case_count,
                 {.fixed_blocks = question->blocks}};
    StepKey key = {texts[0], texts[1], question->blocks};
    bool recalled = false, ok = journal_recall(&bisector->journal, key, step, &recalled, err);
    if (ok && !recalled) {
        show_outlook(line, question);
        ok = measure(bisector, &duel, step, err) &&
             journal_add(&bisector->journal, key, step,
                         text_equal(job->store.saved_run, job->run.id) ? job->run.id : NULL, err);
    }
    if (ok && !recalled)
        show_step(question, &duel, step);
    if (ok && !recalled && step->outcome == STEP_MEASURED && verdict_is_regression(step->verdict))
        keep_causes(bisection, &job->run);
    if (ok && step->outcome != STEP_MEASURED)
        strings_adopt(&bisection->skipped,
                      xprintf("%s: %s", duel.labels[step->outcome == STEP_HEAD_BROKEN], step->failure));
    for (size_t side = BASE; ok && step->outcome == STEP_MEASURED && side <= HEAD; side++)
        strings_add(&bisector->sound, duel.versions[side]);
    bisection->steps += ok;
    bisection->resumed_steps += recalled;
    bisection->builds += ok ? step->builds : 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    return ok;
}

static char *reproducing_command(const Bisector *bisector, const Line *line, const Suspect *suspect) {
    const JobOptions *options = bisector->job->options;
    Buf command = {0};
    buf_puts(&command, "tokpace compare");
    for (size_t side = BASE; side <= HEAD; side++) {
        /* A pin command may need a whole id. */
        char *label =
            line_label(line, side == BASE ? suspect->good : suspect->bad, line->around ? WHOLE_ID : 12);
        char *target = xprintf("%s@%s", bisector->target->label, label);
        shell_add_word(&command, target);
        free(target);
        free(label);
    }
    shell_add_option(&command, "case", bisector->focus.name);
    shell_add_option(&command, "pin", line->path && !*line->path ? options->pin : NULL);
    job_add_options(options, &command);
    if (suspect->step.slowdown.pct < 1.5 * focus_threshold_pct(bisector))
        buf_printf(&command, " --threshold %s=%.2g", METRICS[bisector->bisection.whole.metric].name,
                   suspect->step.slowdown.pct / 2);
    return buf_take(&command);
}

/* `through` is the outermost commit that the line lies within, or NULL. */
static void add_culprit(Bisector *bisector, const Line *line, const Suspect *suspect, const char *through) {
    const char *commit = line->ids.items[suspect->bad], *good = line->ids.items[suspect->good];
    Culprit *culprit = PUSH(bisector->bisection.culprits, bisector->bisection.culprit_count);
    *culprit =
        (Culprit){.kind = suspect->kind,
                  .commit = xstrdup(commit),
                  .good = xstrdup(good),
                  .within = line->path ? xstrdup(*line->path ? line->path : bisector->dependency) : NULL,
                  .through = xstrdup(through),
                  .slowdown = suspect->step.slowdown,
                  .probability = suspect->probability,
                  .reproduce = reproducing_command(bisector, line, suspect)};
    for (size_t i = suspect->good + 1; i <= suspect->bad; i++)
        strings_add(&culprit->candidates, line->ids.items[i]);
    if (!line->repository)
        return;
    git_lines(line->repository, GIT_WORDS("diff-tree", "-r", "--name-only", good, commit), &culprit->files);
    if (suspect->kind != CULPRIT_COMMIT)
        return;
    culprit->subject = git_commit_field(line->repository, commit, "%s");
    culprit->author = git_commit_field(line->repository, commit, "%an <%ae>");
}

static bool ask_about_ends(Bisector *bisector, const Line *line, double threshold_pct, Step *step,
                           Error *err) {
    bisector->line = line;
    size_t last = line->ids.count - 1;
    return ask(bisector, &(Question){.head = last, .threshold_pct = threshold_pct, .likely_bad = last}, step,
               err);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as merges and submodules are nested. */
static bool search(Bisector *bisector, const Line *line, const Step *whole, const char *through,
                   double certainty, Error *err);

/* The suspect itself is to blame unless something that it brought in is slower by itself. */
static bool look_inside(Bisector *bisector, const Line *line, const Suspect *suspect, const char *through,
                        Error *err) {
    Lines inner = {0};
    size_t before = bisector->bisection.culprit_count;
    bool ok = suspect->kind != CULPRIT_COMMIT ||
              line_inner(line, suspect->bad, &bisector->job->builder, bisector->dependency, &inner, err);
    for (size_t i = 0; ok && i < inner.count; i++) {
        Step whole;
        ok = ask_about_ends(bisector, &inner.items[i], suspect->step.slowdown.pct / 3, &whole, err);
        /* The commit that bumped a dependency may also have adapted to it, so that only its parent builds
         * with the old one. */
        if (ok && whole.outcome == STEP_BASE_BROKEN && inner.items[i].around &&
            !text_equal(inner.items[i].around, line->around)) {
            free(inner.items[i].around);
            inner.items[i].around = line_version(line, suspect->good);
            ok = ask_about_ends(bisector, &inner.items[i], suspect->step.slowdown.pct / 3, &whole, err);
        }
        if (ok && whole.outcome == STEP_MEASURED && verdict_is_regression(whole.verdict))
            ok = search(bisector, &inner.items[i], &whole, through ? through : line->ids.items[suspect->bad],
                        suspect->probability, err);
        /* A merge also shows its branch's bumps as its own. */
        if (bisector->bisection.culprit_count > before && text_equal(inner.items[i].around, line->around))
            break;
    }
    /* It is named too if the loss inside it is surely less than its own. */
    double inside = 1;
    for (size_t i = before; i < bisector->bisection.culprit_count; i++)
        inside *= 1 + bisector->bisection.culprits[i].slowdown.high / 100;
    double rest_pct = (100 + suspect->step.slowdown.low) / inside - 100;
    if (ok && (bisector->bisection.culprit_count == before || rest_pct > focus_threshold_pct(bisector)))
        add_culprit(bisector, line, suspect, through);
    lines_release(&inner);
    return ok;
}

/* `certainty` is the probability that the line is the right place to look. */
static bool search(Bisector *bisector, const Line *line, const Step *whole, const char *through,
                   double certainty, Error *err) {
    bisector->line = line;
    Suspects suspects = {0};
    bool ok = search_line(&(Prober){ask, bisector, focus_threshold_pct(bisector)}, line->ids.count, whole,
                          &suspects, err);
    for (size_t i = 0; ok && i < suspects.count; i++) {
        suspects.items[i].probability *= certainty;
        ok = look_inside(bisector, line, &suspects.items[i], through, err);
    }
    free(suspects.items);
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

bool bisector_run(Bisector *bisector, const Line *line, const Step *known, Error *err) {
    Step *whole = &bisector->bisection.whole;
    if (known)
        *whole = *known;
    else if (!ask_about_ends(bisector, line, 0, whole, err))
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
    return search(bisector, line, whole, NULL, 1, err);
}

bool bisector_finish(Bisector *bisector, Error *err) {
    Buf json = {0};
    json_emit(&json, report_bisection_json(&bisector->bisection));
    bool ok = journal_close(&bisector->journal, json.data, err);
    buf_release(&json);
    return ok;
}

void bisector_release(Bisector *bisector) {
    bisection_release(&bisector->bisection);
    strings_release(&bisector->sound);
}
