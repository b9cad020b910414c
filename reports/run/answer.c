#include "reports/run/answer.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/change.h"
#include "reports/render/wording.h"
#include "reports/run/guard_wording.h"
#include "reports/run/profile_section.h"

enum { MOST_CULPRITS_NAMED = 3 };

char *answer_headline(const GateResult *result) {
    size_t length = strlen(result->summary), checks = 0;
    if (*result->advice && text_ends_with(result->summary, result->advice))
        length -= MIN(length, strlen(result->advice) + 1);
    for (size_t i = 0; i < result->row_count; i++)
        checks += result->rows[i].gated;
    Buf text = {0};
    buf_add(&text, result->summary, length);
    if (result->has_verdict && result->verdict < VERDICT_UNSURE && checks) {
        buf_printf(&text, " %zu check%s passed", checks, plural(checks));
        if (result->not_checked.count)
            buf_printf(&text, "; %zu %s not checked", result->not_checked.count,
                       result->not_checked.count == 1 ? "thing was" : "things were");
        buf_putc(&text, '.');
    }
    return buf_take(&text);
}

static char *culprit_name(GateCulprit culprit) {
    const char *in = *culprit.within ? " in " : "";
    if (culprit.is_one_commit)
        return xprintf("%.12s%s%s (%s)", culprit.commit, in, culprit.within, culprit.subject);
    return xprintf("the commits %.12s..%.12s%s%s, of which no single one could be named", culprit.good,
                   culprit.commit, in, culprit.within);
}

static char *culprit_sentence(GateCulprit culprit) {
    char *name = culprit_name(culprit);
    char *clause = change_clause(change_of_slowdown(culprit.metric, culprit.slowdown), culprit.case_name);
    char *text = xprintf("Since %s, %s.", name, clause);
    free(clause);
    free(name);
    return text;
}

/* A lone culprit's own size would only be a second estimate of the headline's. */
static void add_culprits(Strings *sentences, const GateResult *result) {
    if (result->culprit_count == 1) {
        char *name = culprit_name(*result->culprits);
        strings_adopt(sentences, xprintf("It came with %s.", name));
        free(name);
        return;
    }
    for (size_t i = 0; i < MIN(result->culprit_count, MOST_CULPRITS_NAMED); i++)
        strings_adopt(sentences, culprit_sentence(result->culprits[i]));
    if (result->culprit_count > MOST_CULPRITS_NAMED)
        strings_add(sentences, "More commits are in the JSON result.");
}

const Finding *answer_cause(const GateResult *result) {
    for (size_t i = 0; result->has_verdict && result->verdict == VERDICT_SLOWER && i < result->findings.count;
         i++)
        if (result->findings.items[i].is_cause)
            return &result->findings.items[i];
    return NULL;
}

static Strings *last_cells(Page *page) {
    return &page->blocks[page->block_count - 1].cells;
}

/* Adds "LABEL: SENTENCES" if there are any, and releases them. */
static void add_line(Page *page, const char *label, Strings *sentences) {
    char *joined = strings_join(sentences, " ");
    if (sentences->count)
        strings_adopt(last_cells(page), xprintf("%s: %s", label, joined));
    free(joined);
    strings_release(sentences);
}

static void add_if_any(Strings *sentences, char *sentence) {
    if (sentence && *sentence)
        strings_add(sentences, sentence);
    free(sentence);
}

void answer_add_where(Page *page, const GateResult *result, const PairedProfile *profile) {
    if (!result->has_verdict || !verdict_is_regression(result->verdict))
        return;
    Strings sentences = {0};
    const Finding *cause = answer_cause(result);
    add_if_any(&sentences, result->verdict == VERDICT_BROKEN ? excerpt_text(result->excerpts, true)
                                                             : profile_where_text(profile, page));
    add_culprits(&sentences, result);
    if (!sentences.count && cause) {
        strings_adopt(last_cells(page), finding_evidence_text(cause));
        return;
    }
    if (!sentences.count)
        strings_add(&sentences, profile->notes.count ? "Not known. The profile names no function."
                                                     : "Not known. No profile was taken.");
    add_line(page, "Where", &sentences);
}

void answer_add_remedy(Page *page, const GateResult *result, const char *more) {
    const Finding *cause = answer_cause(result);
    Strings sentences = {0};
    add_if_any(&sentences, xstrdup(cause ? cause->remedy : result->advice));
    add_if_any(&sentences, xstrdup(more));
    add_line(page, "What to do", &sentences);
}

void answer_add_cause(Page *page, const GateResult *result) {
    const Finding *cause = answer_cause(result);
    char *line = cause ? finding_evidence_text(cause) : NULL;
    if (line && !strings_contain(last_cells(page), line))
        strings_add(last_cells(page), line);
    free(line);
}
