/* Finds two targets that differ in speed and also in their settings. Nothing is reported if the user gave the
 * two different parameters, since they are then meant to differ. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/utf8.h"
#include "harness/explain/rules/rule.h"
#include "reports/render/wording.h"

enum { MOST_NAMED = 6, LONGEST_VALUE = 60, COMMON_SHOWN = 20 };

/* Of two long values, this shows the part where they start to differ. */
static void add_difference(Buf *list, const Difference *difference, size_t slow_side) {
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
    buf_printf(list, "%s%s is %s, against %s", list->length ? "; " : "", difference->name, values[slow_side],
               values[1 - slow_side]);
    free(values[BASE]);
    free(values[HEAD]);
}

/* tokpace builds each version in a folder of its own, so a path into that folder differs without meaning to.
 */
static bool differs_only_by_folder(const Difference *difference) {
    static Regex folder = {.pattern = "/builds/[0-9a-f]{20}\\b"};
    if (!difference->sides[BASE] || !difference->sides[HEAD])
        return false;
    char *base = regex_replace(&folder, difference->sides[BASE], ""),
         *head = regex_replace(&folder, difference->sides[HEAD], "");
    bool is_same = strcmp(base, head) == 0;
    free(base);
    free(head);
    return is_same;
}

static void explain(RuleContext *context, const Gap *gap) {
    const Run *run = gap->slow->run;
    if (!cJSON_Compare(run->targets[BASE].params, run->targets[HEAD].params, true))
        return;
    const Facts *base = gap->slow_side == BASE ? gap->slow : gap->fast,
                *head = gap->slow_side == BASE ? gap->fast : gap->slow;
    Explanation found = {0};
    facts_diff_settings(base, head, &found);
    Buf list = {0};
    size_t count = 0;
    /* Two engines report different settings, so those that they share show too little. */
    context->ruled_out = base->settings->child && head->settings->child && base->engine == head->engine;
    for (const Difference *each = found.differences; each < found.differences + found.difference_count;
         each++) {
        if (setting_is_identity(each->name) || differs_only_by_folder(each))
            continue;
        context->ruled_out = false;
        if (each->sides[BASE] && each->sides[HEAD] && count++ < MOST_NAMED)
            add_difference(&list, each, gap->slow_side);
    }
    if (count)
        rule_add_cause(context, gap, false, NAN,
                       xstrdup("Give both the same, one at a time, and compare again."),
                       "its settings are not the %s's: %s%s", side_name(gap->fast_side), list.data,
                       count > MOST_NAMED ? "; and more" : "");
    buf_release(&list);
    explanation_release(&found);
}

const Rule SETTINGS_DIFFER_RULE = {.code = "settings-differ", .explain = explain};
