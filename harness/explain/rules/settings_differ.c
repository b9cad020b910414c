/* Finds two targets that differ in speed and also in their settings. Nothing is reported if the user gave the
 * two different parameters, since they are then meant to differ. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "harness/explain/rules/rule.h"
#include "reports/render/wording.h"

enum { MOST_NAMED = 6, LONGEST_VALUE = 60, COMMON_SHOWN = 20 };

/* Of two long values, this shows the part where they start to differ. */
static void add_difference(Buf *list, const Difference *difference) {
    const char *base = difference->sides[BASE], *head = difference->sides[HEAD];
    size_t common = 0;
    while (base[common] && base[common] == head[common])
        common++;
    bool whole = MAX(strlen(base), strlen(head)) <= LONGEST_VALUE || common <= COMMON_SHOWN;
    size_t skipped = whole ? 0 : utf8_valid_length(base, common - COMMON_SHOWN);
    char *values[2];
    for (size_t side = BASE; side <= HEAD; side++) {
        values[side] = xprintf("%s%s", skipped ? "..." : "", difference->sides[side] + skipped);
        shorten(values[side], LONGEST_VALUE);
    }
    buf_printf(list, "%s%s is %s, against %s", list->length ? "; " : "", difference->name, values[HEAD],
               values[BASE]);
    free(values[BASE]);
    free(values[HEAD]);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    if (!context->base || !facts->run)
        return;
    const Run *run = facts->run;
    bool asked = !cJSON_Compare(run->targets[facts->target_index].params,
                                run->targets[context->base->target_index].params, true);
    Explanation found = {0};
    facts_diff_settings(context->base, facts, &found);
    Buf list = {0};
    size_t count = 0;
    for (const Difference *each = found.differences;
         !asked && each < found.differences + found.difference_count; each++) {
        if (!each->sides[BASE] || !each->sides[HEAD] || setting_is_identity(each->name))
            continue;
        if (count < MOST_NAMED)
            add_difference(&list, each);
        count++;
    }
    Verdict verdict = run_verdict(run);
    if (count && (verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER))
        rule_add_finding(
            context, false, NAN, NULL, xstrdup("Give both the same, one at a time, and compare again."),
            "its settings are not the base's: %s%s", list.data, count > MOST_NAMED ? "; and more" : "");
    context->ruled_out = !count && !asked && facts->settings->child && context->base->settings->child;
    buf_release(&list);
    explanation_release(&found);
}

const Rule SETTINGS_DIFFER_RULE = {"settings-differ", apply};
