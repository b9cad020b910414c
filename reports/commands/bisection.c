/* What `tokpace bisect` found. Users' scripts rely on the JSON members, so none may be removed or renamed. */
#include "reports/commands/bisection.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/profile_section.h"

static void add_slowdown(cJSON *object, Slowdown slowdown) {
    cJSON_AddNumberToObject(object, "slowdown_pct", slowdown.pct);
    cJSON_AddNumberToObject(object, "low", slowdown.low);
    cJSON_AddNumberToObject(object, "high", slowdown.high);
}

cJSON *report_bisection_json(const Bisection *bisection) {
    cJSON *root = cJSON_CreateObject(), *culprits = cJSON_AddArrayToObject(root, "culprits");
    PairedProfile all = {0};
    for (size_t i = 0; i < bisection->culprit_count; i++) {
        const Culprit *culprit = &bisection->culprits[i];
        cJSON *object = json_push_object(culprits);
        json_add_text(object, "commit", culprit->commit);
        json_add_text(object, "kind", culprit_kind_name(culprit->kind));
        cJSON_AddNumberToObject(object, "probability", culprit->probability);
        add_slowdown(object, culprit->slowdown);
        json_add_text(object, "good", culprit->good);
        json_add_texts(object, "candidates", &culprit->candidates);
        json_add_text(object, "within", culprit->within);
        json_add_text(object, "through", culprit->through);
        json_add_text(object, "subject", culprit->subject);
        json_add_text(object, "author", culprit->author);
        json_add_texts(object, "files", &culprit->files);
        json_add_text(object, "reproduce", culprit->reproduce);
        paired_profile_to_json(&culprit->profile, object);
        paired_profile_read_json(&all, object);
    }
    paired_profile_to_json(&all, root);
    paired_profile_release(&all);
    json_add_size(root, "builds", bisection->builds);
    json_add_text(root, "verdict", verdict_name(bisection->whole.verdict));
    json_add_text(root, "case", bisection->whole.case_name);
    json_add_text(root, "metric", METRICS[bisection->whole.metric].name);
    add_slowdown(root, bisection->whole.slowdown);
    findings_to_json(&bisection->findings, root);
    json_add_texts(root, "skipped", &bisection->skipped);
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
        return xprintf("Somewhere among the %zu in %.12s..%.12s; noise hid which, so raise --budget", count,
                       culprit->good, culprit->commit);
    }
}

static void add_culprit(Page *page, const Culprit *culprit) {
    enum { MOST_FILES = 8 };
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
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
    Slowdown slowdown = culprit->slowdown;
    strings_adopt(lines, isnan(slowdown.low) ? xprintf("size: %+.1f%%", slowdown.pct)
                                             : xprintf("slowdown: %+.1f%% (%+.1f%% to %+.1f%%)", slowdown.pct,
                                                       slowdown.low, slowdown.high));
    /* It is rounded down, so that it never claims 100%. */
    if (!isnan(culprit->probability))
        strings_adopt(lines,
                      xprintf("probability: %.1f%%", floor(1000 * fmin(culprit->probability, 0.999)) / 10));
    strings_adopt(lines, xprintf("reproduce: %s", culprit->reproduce));
    section_profile(page, &culprit->profile, MOST_FUNCTIONS_SHOWN);
}

static char *closing_sentence(const Bisection *bisection) {
    const BisectStep *whole = &bisection->whole;
    const char *good = bisection->good, *bad = bisection->bad;
    if (bisection->culprit_count && whole->verdict == VERDICT_BROKEN)
        return xprintf("The output of %s is broken where that of %s is not, by %s in %s.", bad, good,
                       METRICS[whole->metric].name, whole->case_name);
    if (bisection->culprit_count)
        return xprintf("%s is %.1f%% slower than %s for %s in %s.", bad, whole->slowdown.pct, good,
                       METRICS[whole->metric].name, whole->case_name);
    if (whole->verdict == VERDICT_UNSURE)
        return xprintf(
            "It is not certain whether %s is slower than %s, so nothing was searched; raise --budget.", bad,
            good);
    if (verdict_is_regression(whole->verdict))
        return xprintf("No regression: %s seemed slower than %s, and that did not hold when measured again.",
                       bad, good);
    return xprintf("No regression: %s is %s %s.", bad,
                   whole->verdict == VERDICT_FASTER ? "faster than" : "as fast as", good);
}

void report_bisection(const ReportFormat *format, const Bisection *bisection, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_bisection_json(bisection));
        return;
    }
    Page page = {0};
    for (size_t i = 0; i < bisection->culprit_count; i++)
        add_culprit(&page, &bisection->culprits[i]);
    Strings *lines = page_add_block(&page, BLOCK_LINES, 0, 0);
    notes_add_findings(lines, &bisection->findings);
    for (size_t i = 0; i < bisection->skipped.count; i++)
        strings_adopt(lines, xprintf("Skipped %s", bisection->skipped.items[i]));
    strings_adopt(lines, xprintf("Comparisons: %zu, of which %zu resumed. Builds: %zu. Time: %.0f s.",
                                 bisection->steps, bisection->resumed_steps, bisection->builds,
                                 bisection->elapsed_s));
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), closing_sentence(bisection));
    page_emit(&page, format, out);
}
