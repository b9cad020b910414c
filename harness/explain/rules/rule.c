#include "harness/explain/rules/rule.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"

char *remedy_for(const RuleContext *context, Remedies remedies, double number) {
    const char *at =
        remedies[context->facts->family] ? remedies[context->facts->family] : remedies[FAMILY_UNKNOWN];
    Buf text = {0};
    for (const char *gap; (gap = strstr(at, "{n}")); at = gap + strlen("{n}"))
        buf_printf(&text, "%.*s%.0f", (int)(gap - at), at, number);
    buf_puts(&text, at);
    return buf_take(&text);
}

void rule_conclude(RuleContext *context, bool proven, double cost_pct, const FactName *quoted, char *remedy,
                   const char *evidence_format, ...) {
    const Facts *facts = context->facts;
    char clause[sizeof(Error)];
    va_list args;
    va_start(args, evidence_format);
    vsnprintf(clause, sizeof clause, evidence_format, args);
    va_end(args);
    bool named = facts->run && facts->run->target_count > 1;
    Finding finding = {context->code,
                       xprintf("%.200s%s%s", named ? facts->run->targets[facts->target_index].label : "",
                               named ? ": " : "", clause),
                       remedy,
                       true,
                       proven,
                       .cost_pct = cost_pct};
    for (; quoted && *quoted != FACT_COUNT; quoted++)
        for (size_t i = 0; i < facts->facts[*quoted].quotes.count; i++)
            if (!strings_contain(&finding.quotes, facts->facts[*quoted].quotes.items[i]))
                strings_add(&finding.quotes, facts->facts[*quoted].quotes.items[i]);
    findings_add(context->findings, &finding);
    strings_release(&finding.quotes);
    free(finding.evidence);
    free(remedy);
}
