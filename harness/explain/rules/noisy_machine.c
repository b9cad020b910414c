/* Finds other programs or virtual machines that took the CPUs while the target needed them. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    const Contention *contention = &context->facts->contention;
    if (!contention_is_measured(contention))
        return;
    const char *remedy = context->facts->run->kind == RUN_FIGURES
                             ? "Stop the other work, or go by 'tokpace compare', whose pairs share the noise."
                             : "The pairs share that noise. Stop the other work for narrower intervals.";
    if (contention_is_high(contention))
        rule_add_finding(context, true,
                         100 * fmin(contention->queued_s, contention->others_s) /
                             (contention->cpu_s + contention->queued_s),
                         NULL, xstrdup(remedy),
                         "other programs used %.1f CPUs, and its threads queued for %.0f%% of their time",
                         contention->others_s / contention->seconds,
                         100 * contention->queued_s / (contention->cpu_s + contention->queued_s));
    else if (contention->stolen_s > 0.1 * contention->seconds)
        rule_add_finding(context, true, 100 * contention->stolen_s / contention->seconds, NULL,
                         xstrdup(remedy), "the hypervisor gave %.0f%% of the CPUs' time to other machines",
                         100 * contention->stolen_s / contention->seconds);
    context->ruled_out = true;
}

const Rule NOISY_MACHINE_RULE = {"noisy-machine", apply};
