/* What `tokpace bisect` found. Users' scripts rely on the JSON members, so none may be removed or renamed. */
#include "reports/commands/bisection.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "reports/commands/bisection_tables.h"
#include "reports/commands/bisection_upstream.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/profile_section.h"

static void add_slowdown(cJSON *object, Slowdown slowdown) {
    cJSON_AddNumberToObject(object, "slowdown_pct", slowdown.pct);
    cJSON_AddNumberToObject(object, "low", slowdown.low);
    cJSON_AddNumberToObject(object, "high", slowdown.high);
}

static cJSON *push_row(cJSON *array, const Bisection *bisection, const BisectStep *row, Slowdown slowdown) {
    cJSON *object = json_push_object(array);
    json_add_text(object, "case", row->case_name);
    json_add_text(object, "metric", METRICS[row->metric].name);
    add_slowdown(object, bisection_slowdown(bisection, slowdown));
    return object;
}

/* cJSON writes null for a budget that is NaN or infinite. */
static void add_rows(cJSON *root, const Bisection *bisection) {
    cJSON *array = cJSON_AddArrayToObject(root, "rows");
    for (size_t i = 0; i < bisection->row_count; i++) {
        const BisectRow *row = &bisection->rows[i];
        cJSON *object = push_row(array, bisection, &row->step, row->step.slowdown);
        json_add_text(object, "verdict", bisection_verdict_name(bisection, row->step.verdict));
        cJSON_AddBoolToObject(object, "searched", row->searched);
        cJSON_AddNumberToObject(object, "needed_budget_s", bisection_needed_budget_s(bisection, i));
    }
}

static char *bug_report(const Bisection *bisection);

cJSON *report_bisection_json(const Bisection *bisection) {
    cJSON *root = cJSON_CreateObject(), *culprits = cJSON_AddArrayToObject(root, "culprits");
    PairedProfile all = {0};
    for (size_t i = 0; i < bisection->culprit_count; i++) {
        const Culprit *culprit = &bisection->culprits[i];
        cJSON *object = json_push_object(culprits);
        json_add_text(object, "commit", culprit->commit);
        json_add_text(object, "kind", culprit_kind_name(culprit->kind));
        cJSON_AddNumberToObject(object, "probability", culprit->probability);
        add_slowdown(object, bisection_slowdown(bisection, culprit->effects->slowdown));
        cJSON *rows = cJSON_AddArrayToObject(object, "rows");
        for (const CulpritEffect *each = culprit->effects; each < culprit->effects + culprit->effect_count;
             each++)
            push_row(rows, bisection, &bisection->rows[each->row].step, each->slowdown);
        json_add_text(object, "good", culprit->good);
        json_add_texts(object, "candidates", &culprit->candidates);
        json_add_text(object, "within", culprit->within);
        json_add_text(object, "through", culprit->through);
        json_add_text(object, "subject", culprit->subject);
        json_add_text(object, "author", culprit->author);
        json_add_texts(object, "files", &culprit->files);
        json_add_text(object, "reproduce", culprit->reproduce);
        json_add_text(object, "changes", culprit->changes_url);
        cJSON *next = cJSON_AddArrayToObject(object, "next");
        for (size_t j = 0; j < culprit->next_count; j++) {
            cJSON *search = json_push_object(next);
            json_add_text(search, "into", culprit->next[j].into);
            json_add_text(search, "command", culprit->next[j].command);
        }
        paired_profile_to_json(&culprit->profile, object);
        paired_profile_read_json(&all, object);
    }
    paired_profile_to_json(&all, root);
    paired_profile_release(&all);
    json_add_size(root, "builds", bisection->builds);
    json_add_text(root, "verdict", bisection_verdict_name(bisection, bisection->whole.verdict));
    json_add_text(root, "case", bisection->whole.case_name);
    json_add_text(root, "metric", METRICS[bisection->whole.metric].name);
    add_slowdown(root, bisection_slowdown(bisection, bisection->whole.slowdown));
    cJSON_AddBoolToObject(root, "gain", bisection->gain);
    add_rows(root, bisection);
    if (bisection->failure)
        json_add_text(root, "error", bisection->failure);
    findings_to_json(&bisection->findings, root);
    json_add_texts(root, "skipped", &bisection->skipped);
    char *report = bug_report(bisection);
    json_add_text(root, "report", report);
    free(report);
    json_add_size(root, "steps", bisection->steps);
    json_add_size(root, "resumed_steps", bisection->resumed_steps);
    cJSON_AddNumberToObject(root, "elapsed_s", bisection->elapsed_s);
    return root;
}

static char *headline(const Culprit *culprit) {
    const char *subject = culprit->subject ? culprit->subject : "";
    size_t count = culprit->candidates.count;
    switch (culprit->kind) {
    case CULPRIT_COMMIT:
        return xprintf("%s%s%s", culprit->commit, *subject ? " " : "", subject);
    case CULPRIT_HIDDEN:
        return xprintf("One of %zu in %.12s..%.12s; those before the last cannot be measured", count,
                       culprit->good, culprit->commit);
    case CULPRIT_DRIFT:
        return xprintf("A gradual drift over the %zu in %.12s..%.12s, with no single large step", count,
                       culprit->good, culprit->commit);
    default:
        return xprintf("Somewhere among the %zu in %.12s..%.12s; noise hid which", count, culprit->good,
                       culprit->commit);
    }
}

static char *effect_text(const Bisection *bisection, const CulpritEffect *effect) {
    return change_clause(bisection_effect_change(bisection, effect),
                         bisection->rows[effect->row].step.case_name);
}

static void describe_culprit(Strings *lines, const Bisection *bisection, const Culprit *culprit) {
    enum { MOST_FILES = 8 };
    strings_adopt(lines, headline(culprit));
    if (culprit->through)
        strings_adopt(lines,
                      xprintf("in %s, brought in by %.12s",
                              culprit->within ? culprit->within : "a merged branch", culprit->through));
    if (culprit->author)
        strings_adopt(lines, xprintf("author: %s", culprit->author));
    char *files = strings_join(&(Strings){culprit->files.items, MIN(culprit->files.count, MOST_FILES)}, ", ");
    if (culprit->files.count)
        strings_adopt(lines, xprintf("files: %s%s", files, culprit->files.count > MOST_FILES ? ", ..." : ""));
    free(files);
    for (size_t i = 0; i < culprit->effect_count; i++)
        strings_adopt(lines, effect_text(bisection, &culprit->effects[i]));
    /* It is rounded down, so that it never claims 100%. */
    if (!isnan(culprit->probability))
        strings_adopt(lines,
                      xprintf("probability: %.1f%%", floor(1000 * fmin(culprit->probability, 0.999)) / 10));
    strings_adopt(lines, xprintf("reproduce: %s", culprit->reproduce));
    if (culprit->changes_url)
        strings_adopt(lines, xprintf("changes: %s", culprit->changes_url));
}

static void add_culprit(Page *page, const Bisection *bisection, const Culprit *culprit) {
    describe_culprit(page_add_block(page, BLOCK_TITLE, 0, 0), bisection, culprit);
    section_profile(page, &culprit->profile, MOST_FUNCTIONS_SHOWN);
}

char *bisection_culprit_text(const Bisection *bisection, const Culprit *culprit, bool was_named) {
    Strings lines = {0};
    if (was_named) {
        strings_adopt(&lines, xprintf("%.12s again,", culprit->commit));
        strings_adopt(&lines, effect_text(bisection, culprit->effects));
    } else {
        describe_culprit(&lines, bisection, culprit);
    }
    char *joined = strings_join(&lines, was_named ? " " : "\n  ");
    char *text = xprintf("%s: %s", culprit->kind == CULPRIT_UNSETTLED ? "Giving up" : "Confirmed", joined);
    free(joined);
    strings_release(&lines);
    return text;
}

char *bisection_step_text(const Bisection *bisection, const TakenStep *taken) {
    const BisectStep *step = &taken->step;
    if (step->outcome != STEP_MEASURED)
        return xprintf("Skipping: %s", step->failure);
    static const char *const REMARKS[VERDICT_BROKEN + 1] = {
        [VERDICT_SAME] = ", which is within the threshold", [VERDICT_UNSURE] = ", but that is not certain"};
    /* A probe is short, and only says on which side of it the culprit lies. */
    const char *remark = taken->is_probe ? ", by a rough probe" : REMARKS[step->verdict];
    char *clause = change_short_clause(bisection_step_change(bisection, step), step->case_name);
    char *text = xprintf("%s against %s: %s%s", taken->newer, taken->older, clause, remark ? remark : "");
    free(clause);
    return text;
}

static bool has_row(const Bisection *bisection, Verdict verdict) {
    for (size_t i = 0; i < bisection->row_count; i++)
        if (bisection->rows[i].step.verdict == verdict)
            return true;
    return false;
}

static char *unfinished_sentence(const Bisection *bisection) {
    for (const BisectRow *row = bisection->rows; row < bisection->rows + bisection->row_count; row++)
        if (bisection_follows(bisection, &row->step) && !row->searched && bisection->narrowed)
            return xprintf("Not finished: it was following %s in %s, with %s.",
                           metric_plain_name(row->step.metric), row->step.case_name, bisection->narrowed);
    return xstrdup("Not finished.");
}

static char *unsure_sentence(const Bisection *bisection, const char *sought) {
    double budget_s = NAN;
    for (size_t i = 0; i < bisection->row_count; i++)
        budget_s = fmax(budget_s, bisection_needed_budget_s(bisection, i));
    char *advice = bisection_advice(budget_s);
    char *text = xprintf("It is not certain whether %s is %s than %s, so nothing was searched; %s.",
                         bisection->bad, sought, bisection->good, advice);
    free(advice);
    return text;
}

static char *found_sentence(const Bisection *bisection) {
    Change change = bisection_step_change(bisection, &bisection->whole);
    for (size_t i = 0; i < bisection->row_count; i++)
        if (steps_share_row(&bisection->rows[i].step, &bisection->whole))
            change = bisection_row_change(bisection, i);
    char *clause = change_clause(change, bisection->whole.case_name);
    char *text = xprintf("From %s to %s, %s.", bisection->good, bisection->bad, clause);
    free(clause);
    return text;
}

static char *closing_sentence(const Bisection *bisection) {
    const BisectStep *whole = &bisection->whole;
    const char *good = bisection->good, *bad = bisection->bad, *metric = metric_plain_name(whole->metric);
    bool gain = bisection->gain;
    const char *sought = gain ? "faster" : "slower", *nothing = gain ? "No gain" : "No regression";
    if (bisection->failure)
        return unfinished_sentence(bisection);
    if (whole->verdict == VERDICT_BROKEN && (gain || bisection->culprit_count))
        return xprintf("The output of %s is broken where that of %s is not, by the %s in %s.",
                       gain ? good : bad, gain ? bad : good, metric, whole->case_name);
    if (bisection->culprit_count)
        return found_sentence(bisection);
    if (whole->verdict == VERDICT_UNSURE)
        return unsure_sentence(bisection, sought);
    if (verdict_is_regression(whole->verdict))
        return xprintf("%s: %s seemed %s than %s, and that did not hold when measured again.", nothing, bad,
                       sought, good);
    if (whole->verdict == VERDICT_FASTER)
        return xprintf("%s: %s is %s than %s.", nothing, bad, gain ? "slower" : "faster", good);
    return xprintf("%s: %s is as fast as %s.", nothing, bad, good);
}

/* Markdown for the engine's tracker, to be freed, or NULL. */
static char *bug_report(const Bisection *bisection) {
    if (!bisection->tracker_url || bisection->failure)
        return NULL;
    Page page = {0};
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), closing_sentence(bisection));
    bisection_add_bug_report(&page, bisection);
    Buf text = {0};
    page_emit(&page, report_format("md", &(Error){0}), &text);
    char *report = secrets_redact(text.data);
    buf_release(&text);
    return report;
}

void report_bisection(const ReportFormat *format, const Bisection *bisection, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_bisection_json(bisection));
        return;
    }
    Page page = {0};
    for (size_t i = 0; i < bisection->culprit_count; i++)
        add_culprit(&page, bisection, &bisection->culprits[i]);
    bisection_add_tables(&page, bisection);
    Strings *lines = page_add_block(&page, BLOCK_LINES, 0, 0);
    bisection_add_doubts(lines, bisection);
    if (has_row(bisection, VERDICT_FASTER))
        strings_add(lines, bisection->gain ? "Without --gain, it finds what made the slower rows slower."
                                           : "With --gain, it finds what made the faster rows faster.");
    notes_add_findings(lines, &bisection->findings);
    for (size_t i = 0; i < bisection->skipped.count; i++)
        strings_adopt(lines, xprintf("Skipped %s", bisection->skipped.items[i]));
    strings_adopt(lines, xprintf("Comparisons: %zu, of which %zu resumed. Builds: %zu. Time: %.0f s.",
                                 bisection->steps, bisection->resumed_steps, bisection->builds,
                                 bisection->elapsed_s));
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), closing_sentence(bisection));
    page_emit(&page, format, out);
    bisection_add_next_steps(bisection, format, out);
    char *report = bug_report(bisection);
    if (report)
        buf_printf(out, "\nTo report this, paste all that follows into %s\n\n%s", bisection->tracker_url,
                   report);
    free(report);
}
