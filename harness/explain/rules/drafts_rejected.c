/* Finds speculative decoding that accepts fewer drafts than the other side's. Few accepted drafts are usual
 * on new text, so a single target is not blamed for them. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* With fewer accepted, drafts cost more than they save. */
#define USEFUL_ACCEPT_PCT 25.0

/* A token's time goes with the steps that it needs. Longer drafts are accepted less often, but may yield as
 * many tokens a step, and are then no cause. */
static void explain(RuleContext *context, const Gap *gap) {
    const Estimate *slow = gap->measurement->results[gap->slow_side].figures,
                   *fast = gap->measurement->results[gap->fast_side].figures;
    if (!gap->delays_later || !(gap->measurement->spec.own_metrics & METRIC_BIT(METRIC_DRAFT_ACCEPT_PCT)))
        return;
    double slow_pct = slow[METRIC_DRAFT_ACCEPT_PCT].value, fast_pct = fast[METRIC_DRAFT_ACCEPT_PCT].value;
    double more_steps = fast[METRIC_TOKENS_PER_STEP].value / slow[METRIC_TOKENS_PER_STEP].value - 1;
    double share = 100 * more_steps / gap->slowdown.pct;
    context->ruled_out = share < NEGLIGIBLE_SHARE && slow_pct >= (1 - NEGLIGIBLE_SHARE) * fast_pct;
    /* The time of a whole request includes its prompt's, which takes no more steps. */
    if (fast_pct >= USEFUL_ACCEPT_PCT && slow_pct < fast_pct / 2 && !(share < NEGLIGIBLE_SHARE))
        rule_add_cause(context, gap, true, gap->delays_first ? NAN : share,
                       remedy_for(context, "drafts-rejected", NAN),
                       "in %s it accepts %.0f%% of its drafted tokens, where %s accepts %.0f%%",
                       gap->measurement->spec.name, slow_pct, side_name(gap->fast_side), fast_pct);
}

const Rule DRAFTS_REJECTED_RULE = {.code = "drafts-rejected", .explain = explain};
