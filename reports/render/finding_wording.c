#include "reports/render/finding_wording.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "reports/render/change.h"

enum { MOST_EVIDENCE_IN_LINE = 3 };
#define EVERY_TARGET "every target"

/* How large a cause is, as a sentence after a space; or nothing. */
static void add_size(Buf *text, const Finding *cause) {
    const Share *share = &cause->share;
    if (!share_is_set(share)) {
        if (cause->cost_pct >= 0.5)
            buf_printf(text, " That is %.0f%% of the time.", cause->cost_pct);
        return;
    }
    Metric metric = metric_named(share->metric);
    const char *name = metric < METRIC_COUNT ? metric_plain_name(metric) : share->metric;
    if (isnan(share->pct))
        buf_puts(text, " How much that explains is not known.");
    else if (share->unexplained_pct >= 0.5)
        buf_printf(text, " It explains %.0f%% of the difference for %s in %s, and %.0f%% is unexplained.",
                   share->pct, name, share->case_name, share->unexplained_pct);
    else
        buf_printf(text, " It explains %.0f%% of the difference for %s in %s.", share->pct, name,
                   share->case_name);
}

static const char *kind_of(const Finding *finding) {
    if (finding->is_tip)
        return "Tip";
    if (!finding->is_cause)
        return "Warning";
    return finding->proven ? "Cause" : "Suspected cause";
}

/* The evidence may begin with whom it is about, which reads better before the colon. Joined evidence
 * has several such subjects, which stay where they are. */
char *finding_evidence_text(const Finding *finding) {
    static Regex subject = {.pattern = "^(?:\\S+@)?(head|base|both sides|" EVERY_TARGET
                                       ")(, here head)?: (?!.*; \\S+: )"};
    RegexMatch match;
    bool has_subject = regex_search(&subject, finding->evidence, &match);
    Buf text = {0};
    buf_puts(&text, kind_of(finding));
    if (has_subject)
        buf_printf(&text, " %s %.*s", finding->is_cause ? "in" : "for", (int)match.groups[1].length,
                   match.groups[1].start);
    buf_printf(&text, " (%s): %s%s.", finding->code, finding->evidence + (has_subject ? match.end : 0),
               has_subject && match.groups[2].start ? " (head's figures)" : "");
    if (finding->is_cause && !finding->is_tip)
        add_size(&text, finding);
    return buf_take(&text);
}

char *finding_text(const Finding *finding) {
    char *evidence = finding_evidence_text(finding), *text = xprintf("%s %s", evidence, finding->remedy);
    free(evidence);
    return text;
}

/* A cause that has a share is about one row, and keeps its own line. */
static bool are_alike(const Finding *a, const Finding *b) {
    return a == b ||
           (text_equal(a->code, b->code) && text_equal(a->remedy, b->remedy) &&
            text_equal(kind_of(a), kind_of(b)) && !share_is_set(&a->share) && !share_is_set(&b->share));
}

/* `text` with EVERY_TARGET in place of the label, or NULL if it does not have the label as a whole. */
static char *about_every_target(const char *text, const char *label) {
    for (const char *at = strstr(text, label); *label && at; at = strstr(at + 1, label))
        if ((at == text || at[-1] == ' ') && strchr(" :", at[strlen(label)]))
            return xprintf("%.*s" EVERY_TARGET "%s", (int)(at - text), text, at + strlen(label));
    return NULL;
}

static bool differ_only_in_figures(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789.");
        b += strspn(b, "0123456789.");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* What one of the texts says of the target, as about_every_target words it; or NULL. */
static char *evidence_about(const Strings *evidence, const char *label) {
    char *text = NULL;
    for (size_t i = 0; !text && i < evidence->count; i++)
        text = about_every_target(evidence->items[i], label);
    return text;
}

/* One text for the evidence of all the targets, or NULL if they do not each have the same. A cause's figures
 * may differ, and the first target's then stand for all. A warning's figures are what tells the targets
 * apart. */
static char *common_evidence(const Strings *evidence, const Run *run, bool is_cause) {
    if (!run || run->target_count < 2 || evidence->count != run->target_count)
        return NULL;
    char *first = evidence_about(evidence, run->targets[0].label);
    bool is_alike = first != NULL, is_equal = is_alike;
    for (size_t i = 1; is_alike && i < run->target_count; i++) {
        char *other = evidence_about(evidence, run->targets[i].label);
        is_equal = is_equal && text_equal(first, other);
        is_alike = is_equal || (is_cause && other && differ_only_in_figures(first, other));
        free(other);
    }
    char *common = is_alike ? xprintf("%s%s", first, is_equal ? "" : " (the first target's figures)") : NULL;
    free(first);
    return common;
}

static char *joined_evidence(const Strings *evidence) {
    size_t shown = MIN(evidence->count, MOST_EVIDENCE_IN_LINE);
    char *joined = strings_join(&(Strings){evidence->items, shown}, "; ");
    char *text = shown < evidence->count
                     ? xprintf("%s; and %zu more like that", joined, evidence->count - shown)
                     : xstrdup(joined);
    free(joined);
    return text;
}

/* The line for `first` and all that are like it, which it marks as `told`. */
static char *line_of_alike(const Findings *findings, size_t first, const Run *run, bool *told) {
    Finding merged = findings->items[first];
    Strings evidence = {0};
    for (size_t i = first; i < findings->count; i++)
        if (are_alike(&findings->items[first], &findings->items[i])) {
            strings_add(&evidence, findings->items[i].evidence);
            told[i] = true;
        }
    merged.evidence = common_evidence(&evidence, run, merged.is_cause);
    if (!merged.evidence)
        merged.evidence = joined_evidence(&evidence);
    if (evidence.count > 1)
        merged.cost_pct = NAN;
    char *line = finding_text(&merged);
    free(merged.evidence);
    strings_release(&evidence);
    return line;
}

static void add_findings(Strings *notes, const Findings *findings, const Run *run) {
    bool *told = xcalloc(findings->count + 1, sizeof *told);
    for (size_t i = 0; i < findings->count; i++)
        if (!told[i])
            strings_adopt(notes, line_of_alike(findings, i, run, told));
    free(told);
}

void notes_add_findings(Strings *notes, const Findings *findings) {
    add_findings(notes, findings, NULL);
}

void notes_add_run_findings(Strings *notes, const Run *run) {
    add_findings(notes, &run->findings, run);
}
