/* Finds other programs or virtual machines that took the CPUs while the target needed them. The
 * pairs of a comparison share that noise, and its intervals allow for it, so it is never the cause of a gap.
 */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

/* Queueing for less than this fraction of the time is no cause. */
#define HARMLESS_FRACTION 0.05

/* Only a target that works all the time loses what it spends in the queue. One that sleeps, or waits for a
 * device, may have had that time to spare. */
static bool is_cpu_bound(const Contention *contention) {
    return contention_busy_threads(contention) >= 0.85 && contention->cpu_s >= 0.1 * contention->seconds;
}

static void apply(RuleContext *context) {
    const Contention *contention = &context->facts->contention;
    if (!contention_is_measured(contention))
        return;
    const char *remedy = context->facts->run->kind == RUN_FIGURES
                             ? "Stop the other work, or go by 'tokpace compare', whose pairs share the noise."
                             : "The pairs share that noise. Stop the other work for narrower intervals.";
    double wanted_s = contention->cpu_s + contention->queued_s;
    bool proven = is_cpu_bound(contention);
    double lost = fmin(contention->queued_s, contention->others_s) / fmax(wanted_s, contention->seconds),
           stolen = contention->stolen_s / contention->seconds;
    if (contention_is_high(contention))
        rule_add_finding(context, proven, proven ? 100 * lost : NAN, NULL, xstrdup(remedy),
                         "other programs used %.1f CPUs, and its threads queued for %.0f%% of the time",
                         contention->others_s / contention->seconds,
                         100 * contention->queued_s / fmax(wanted_s, contention->seconds));
    else if (stolen > 0.1)
        rule_add_finding(context, proven, proven ? 100 * stolen : NAN, NULL, xstrdup(remedy),
                         "the hypervisor gave %.0f%% of the CPUs' time to other machines", 100 * stolen);
    context->ruled_out = lost + stolen < HARMLESS_FRACTION;
}

const Rule NOISY_MACHINE_RULE = {.code = "noisy-machine", .apply = apply, .is_never_cause = true};
