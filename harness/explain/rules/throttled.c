/* A GPU that is held back by heat or power, or a CPU quota that runs out. Low clocks alone also follow from
 * idling. */
#include <math.h>

#include "common/base/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_SHARE 0.1
enum { POWER_CAP = 0x4 };

/* A busy GPU often touches its power cap, at little cost. */
static void apply(Inquiry *inquiry) {
    const Strain *strain = &inquiry->facts->strain;
    Strings reasons = {0};
    throttle_reasons(strain->gpu_throttle, &reasons);
    char *names = strings_join(&reasons, ", ");
    if (reasons.count)
        inquiry_conclude(inquiry, false, NAN, NULL,
                         xstrdup(strain->gpu_throttle == POWER_CAP
                                     ? "Raise the limit with nvidia-smi --power-limit, if the card allows it."
                                     : "Check the card's cooling and power supply; nvidia-smi -q -d "
                                       "PERFORMANCE shows the reasons."),
                         "the GPU slowed its clock, for: %s", names);
    if (strain->seconds > 0.3 && strain->throttled_s >= LARGE_SHARE * strain->seconds)
        inquiry_conclude(inquiry, true, 100 * fmin(strain->throttled_s / strain->seconds, 1), NULL,
                         xstrdup("Raise the container's CPU limit, or use no more threads than it allows."),
                         "its control group's quota of %.3g CPUs ran out",
                         inquiry->facts->run->host.limits.cpu_quota);
    inquiry->cleared = strain->windows > 0;
    free(names);
    strings_release(&reasons);
}

const Rule THROTTLED_RULE = {"throttled", apply};
