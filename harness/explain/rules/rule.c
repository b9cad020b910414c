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

void rule_add_finding(RuleContext *context, bool proven, double cost_pct, const FactName *shown, char *remedy,
                      const char *evidence_format, ...) {
    const Facts *facts = context->facts;
    char clause[sizeof(Error)];
    va_list args;
    va_start(args, evidence_format);
    vsnprintf(clause, sizeof clause, evidence_format, args);
    va_end(args);
    Finding finding = {
        .code = context->code, .remedy = remedy, .is_cause = true, .proven = proven, .cost_pct = cost_pct};
    if (facts->run && facts->run->target_count > 1)
        finding.evidence = xprintf("%.200s: %s", facts->run->targets[facts->target_index].label, clause);
    else
        finding.evidence = xstrdup(clause);
    for (; shown && *shown != FACT_COUNT; shown++) {
        const Strings *lines = &facts->facts[*shown].log_lines;
        for (size_t i = 0; i < lines->count; i++)
            if (!strings_contain(&finding.log_lines, lines->items[i]))
                strings_add(&finding.log_lines, lines->items[i]);
    }
    findings_add(context->findings, &finding);
    strings_release(&finding.log_lines);
    free(finding.evidence);
    free(remedy);
}
