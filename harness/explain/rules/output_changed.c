/* Finds a head whose output differs from the base's. Such a head may be faster only because it is wrong. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/rules/rule.h"

/* Output is expected to differ between models, and between kinds of target, which frame prompts differently.
 * The model behind a URL is not known. */
static bool should_agree(const TargetInfo *base, const TargetInfo *head) {
    return text_equal(base->model_hash, head->model_hash) && text_equal(base->kind, head->kind) &&
           !target_info_is_url(base) && !target_info_is_url(head);
}

static void apply(RuleContext *context) {
    const Run *run = context->facts->run;
    if (!run || run->kind == RUN_FIGURES || !should_agree(&run->targets[BASE], &run->targets[HEAD]))
        return;
    size_t pairs = 0, changed = 0, shorter = 0;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (size_t i = 0;
             each->complete && each->spec.sampling.temperature == 0 && i < each->results[BASE].sample_count;
             i++) {
            const Sample *base = &each->results[BASE].samples[i], *head = &each->results[HEAD].samples[i];
            if (base->warmup)
                continue;
            pairs++;
            if (!text_equal(base->output.hash.hex, head->output.hash.hex))
                changed++;
            if (head->tokens < base->tokens)
                shorter++;
        }
    context->ruled_out = pairs > 0 && !changed;
    if (!changed || context->facts->target_index != HEAD)
        return;
    rule_add_finding(context, true, NAN, NULL,
                     xstrdup("Other rounding can do that; check that head is not simply wrong."),
                     "its greedy output differs from the base's in %zu of %zu pairs%s", changed, pairs,
                     shorter ? ", and stops earlier in some" : "");
    /* It sets the sides apart, but takes no time. */
    context->findings->items->about = ABOUT_DIFFERENCE;
    context->findings->items->is_cause = false;
}

const Rule OUTPUT_CHANGED_RULE = {.code = "output-changed", .apply = apply, .is_never_cause = true};
