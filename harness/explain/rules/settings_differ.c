/* Two targets of different speed that chose different settings. Those that were asked to differ are no news.
 */
#include <math.h>

#include "common/base/alloc.h"
#include "harness/explain/rules/rule.h"

enum { MOST_NAMED = 6 };

static void apply(Inquiry *inquiry) {
    const Facts *facts = inquiry->facts;
    if (!inquiry->base || !facts->run)
        return;
    const Run *run = facts->run;
    bool asked = !cJSON_Compare(run->subjects[facts->subject].params,
                                run->subjects[inquiry->base->subject].params, true);
    Explanation found = {0};
    facts_diff_settings(inquiry->base, facts, &found);
    Buf list = {0};
    size_t count = 0;
    for (const Difference *each = found.differences;
         !asked && each < found.differences + found.difference_count; each++)
        if (each->sides[BASE] && each->sides[HEAD] && !facts_is_identity(each->name) && count++ < MOST_NAMED)
            buf_printf(&list, "%s%s is %.60s, against %.60s", list.length ? "; " : "", each->name,
                       each->sides[HEAD], each->sides[BASE]);
    Verdict verdict = run_verdict(run);
    if (count && (verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER))
        inquiry_conclude(
            inquiry, false, NAN, NULL, xstrdup("Give both the same, one at a time, and compare again."),
            "its settings are not the base's: %s%s", list.data, count > MOST_NAMED ? "; and more" : "");
    inquiry->cleared = !count && !asked && facts->settings->child && inquiry->base->settings->child;
    buf_release(&list);
    explanation_release(&found);
}

const Rule SETTINGS_DIFFER_RULE = {"settings-differ", apply};
