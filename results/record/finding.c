#include "results/record/finding.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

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

/* A cause of unknown cost ranks as if it took 50% of the time, or 25% if it is only suspected. */
static double rank_of(const Finding *finding) {
    if (!finding->is_cause)
        return -1;
    if (isnan(finding->cost_pct))
        return finding->proven ? 50 : 25;
    return fmax(finding->cost_pct, 0);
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
    }
}

void findings_release(Findings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].evidence);
        free(findings->items[i].remedy);
        strings_release(&findings->items[i].log_lines);
    }
    free(findings->items);
    *findings = (Findings){0};
}
