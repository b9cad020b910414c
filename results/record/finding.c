#include "results/record/finding.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

const char *about_name(About about) {
    static const char *const NAMES[] = {[ABOUT_DIFFERENCE] = "difference", [ABOUT_BOTH] = "both"};
    return NAMES[about];
}

About about_parse(const char *name) {
    for (About about = ABOUT_DIFFERENCE; about <= ABOUT_BOTH; about++)
        if (text_equal(name, about_name(about)))
            return about;
    return ABOUT_NEITHER;
}

Share share_of(const char *case_name, const char *metric, double pct, double unexplained_pct) {
    Share share = {.pct = pct, .unexplained_pct = unexplained_pct};
    snprintf(share.case_name, sizeof share.case_name, "%s", case_name ? case_name : "");
    snprintf(share.metric, sizeof share.metric, "%s", metric ? metric : "");
    return share;
}

void findings_add(Findings *findings, const Finding *finding) {
    Finding copy = *finding;
    copy.evidence = secrets_redact(finding->evidence);
    for (size_t i = 0; i < findings->count; i++)
        if (text_equal(findings->items[i].code, copy.code) &&
            text_equal(findings->items[i].evidence, copy.evidence)) {
            free(copy.evidence);
            return;
        }
    copy.remedy = xstrdup(finding->remedy);
    copy.log_lines = (Strings){0};
    for (size_t i = 0; i < finding->log_lines.count; i++)
        strings_adopt(&copy.log_lines, secrets_redact(finding->log_lines.items[i]));
    *PUSH(findings->items, findings->count) = copy;
}

bool findings_have(const Findings *findings, const char *code) {
    for (size_t i = 0; i < findings->count; i++)
        if (text_equal(findings->items[i].code, code))
            return true;
    return false;
}

static void finding_release(Finding *finding) {
    free(finding->evidence);
    free(finding->remedy);
    strings_release(&finding->log_lines);
}

void findings_remove(Findings *findings, const char *code) {
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (text_equal(findings->items[i].code, code))
            finding_release(&findings->items[i]);
        else
            findings->items[kept++] = findings->items[i];
    findings->count = kept;
}

void findings_remove_codes_from(const Findings *findings, Strings *codes) {
    Strings kept = {0};
    for (size_t i = 0; i < codes->count; i++)
        if (!findings_have(findings, codes->items[i]) && !strings_contain(&kept, codes->items[i]))
            strings_add(&kept, codes->items[i]);
    strings_release(codes);
    *codes = kept;
}

/* A cause of unknown size ranks as 50%, or 25% if it is only suspected. */
static double rank_of(const Finding *finding) {
    if (!finding->is_cause)
        return finding->is_tip ? -2 : -1;
    double pct = share_is_set(&finding->share) ? finding->share.pct : finding->cost_pct;
    if (isnan(pct))
        return finding->proven ? 50 : 25;
    return fmax(pct, 0);
}

/* This is an insertion sort, so findings of equal rank keep their order. */
void findings_sort(Findings *findings) {
    for (size_t i = 1; i < findings->count; i++)
        for (Finding *at = &findings->items[i]; at > findings->items && rank_of(at) > rank_of(at - 1); at--) {
            Finding earlier = at[-1];
            at[-1] = *at;
            *at = earlier;
        }
}

void findings_to_json(const Findings *findings, cJSON *object) {
    cJSON *list = cJSON_AddArrayToObject(object, "findings");
    for (const Finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        cJSON *item = json_push_object(list);
        json_add_text(item, "code", finding->code);
        json_add_text(item, "evidence", finding->evidence);
        json_add_text(item, "remedy", finding->remedy);
        cJSON_AddBoolToObject(item, "cause", finding->is_cause);
        json_add_text(item, "certainty", finding->proven ? "proven" : "suspected");
        cJSON_AddNumberToObject(item, "cost_pct", finding->cost_pct);
        json_add_texts(item, "quotes", &finding->log_lines);
        if (finding->about != ABOUT_NEITHER) {
            json_add_text(item, "about", about_name(finding->about));
            cJSON_AddBoolToObject(item, "tip", finding->is_tip);
        }
        if (share_is_set(&finding->share)) {
            json_add_text(item, "case", finding->share.case_name);
            json_add_text(item, "metric", finding->share.metric);
            cJSON_AddNumberToObject(item, "share_pct", finding->share.pct);
            cJSON_AddNumberToObject(item, "unexplained_pct", finding->share.unexplained_pct);
        }
    }
}

void findings_release(Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        finding_release(&findings->items[i]);
    free(findings->items);
    *findings = (Findings){0};
}
