/* Finds a GPU that is slowed by heat or its power limit, or a CPU quota that runs out. A low clock alone is
 * no evidence, because an idle GPU lowers its clock too. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_FRACTION 0.1
#define HARMLESS_FRACTION 0.01
enum { POWER_CAP = 0x4 };

/* GPU throttling is only ever a suspected cause: a busy GPU often reaches its power cap at little cost. */
static void apply(RuleContext *context) {
    const Contention *contention = &context->facts->contention;
    Strings reasons = {0};
    throttle_reasons(contention->gpu_throttle, &reasons);
    char *names = strings_join(&reasons, ", ");
    if (reasons.count)
        rule_add_finding(context, false, NAN, NULL,
                         xstrdup(contention->gpu_throttle == POWER_CAP
                                     ? "Raise the limit with nvidia-smi --power-limit, if the card allows it."
                                     : "Check the card's cooling and power supply; nvidia-smi -q -d "
                                       "PERFORMANCE shows the reasons."),
                         "the GPU slowed its clock, for: %s", names);
    if (contention->seconds > 0.3 && contention->throttled_s >= LARGE_FRACTION * contention->seconds)
        rule_add_finding(context, true, 100 * fmin(contention->throttled_s / contention->seconds, 1), NULL,
                         xstrdup("Raise the container's CPU limit, or use no more threads than it allows."),
                         "its control group's quota of %.3g CPUs ran out",
                         context->facts->run->host.limits.cpu_quota);
    /* The readings are of this machine and of tokpace's control group, which hold only for its own children.
     */
    context->ruled_out = contention->cpu_s > 0 && !contention->hides_gpu_throttle &&
                         contention->throttled_s < HARMLESS_FRACTION * contention->seconds;
    free(names);
    strings_release(&reasons);
}

/* A GPU at its power cap crosses it from one moment to the next, so that sets no side apart. */
static bool is_worse(const Gap *gap) {
    const Contention *slow = &gap->slow->contention, *fast = &gap->fast->contention;
    if (slow->gpu_throttle)
        return (slow->gpu_throttle & ~(unsigned)POWER_CAP) && fast->windows && !fast->hides_gpu_throttle &&
               !(fast->gpu_throttle & ~(unsigned)POWER_CAP);
    return slow->throttled_s >= LARGE_FRACTION * slow->seconds &&
           fast->throttled_s < HARMLESS_FRACTION * fast->seconds;
}

const Rule THROTTLED_RULE = {.code = "throttled", .apply = apply, .is_worse = is_worse};
