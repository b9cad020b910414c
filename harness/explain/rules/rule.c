#include "harness/explain/rules/rule.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/util/alloc.h"

char *remedy_for(const RuleContext *context, const char *key, double number) {
    return preset_remedy(context->facts->engine, key, number);
}

char *warned_remedy(const RuleContext *context, const char *key, FactName name) {
    const char *advice = context->facts->facts[name].advice;
    return advice ? xstrdup(advice) : remedy_for(context, key, 0);
}

static void add_finding(RuleContext *context, Finding finding, const FactName *shown,
                        const char *evidence_format, va_list args) PRINTF_LIKE(4, 0);

static void add_finding(RuleContext *context, Finding finding, const FactName *shown,
                        const char *evidence_format, va_list args) {
    char clause[sizeof(Error)];
    vsnprintf(clause, sizeof clause, evidence_format, args);
    finding.code = context->code;
    finding.evidence = clause;
    finding.is_cause = true;
    for (; shown && *shown != FACT_COUNT; shown++) {
        const Strings *lines = &context->facts->facts[*shown].log_lines;
        for (size_t i = 0; i < lines->count; i++)
            if (!strings_contain(&finding.log_lines, lines->items[i]))
                strings_add(&finding.log_lines, lines->items[i]);
    }
    findings_add(context->findings, &finding);
    strings_release(&finding.log_lines);
}

void rule_add_finding(RuleContext *context, bool proven, double cost_pct, const FactName *shown, char *remedy,
                      const char *evidence_format, ...) {
    va_list args;
    va_start(args, evidence_format);
    add_finding(context, (Finding){.remedy = remedy, .proven = proven, .cost_pct = cost_pct}, shown,
                evidence_format, args);
    va_end(args);
    free(remedy);
}

void rule_add_cause(RuleContext *context, const Gap *gap, bool proven, double share, char *remedy,
                    const char *evidence_format, ...) {
    double pct = share > 1 ? 100 : 100 * share;
    Finding cause = {.remedy = remedy,
                     .proven = proven && !isnan(share),
                     .cost_pct = pct * gap->added / (gap->fast_cost + gap->added),
                     .share.pct = pct};
    va_list args;
    va_start(args, evidence_format);
    add_finding(context, cause, NULL, evidence_format, args);
    va_end(args);
    free(remedy);
}
