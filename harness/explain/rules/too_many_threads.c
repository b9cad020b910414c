/* Finds an engine with more busy threads than CPUs. The threads wait for each other at every step, so one
 * thread that is waiting for a CPU holds up all the others. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Contention *contention = &facts->contention;
    double threads = fact(facts, FACT_THREADS), cpus = fact(facts, FACT_CPUS);
    /* If the engine's threads queue while no other program is busy, they must be queueing behind each other.
     */
    bool queues = contention->seconds > 0.3 && contention->queued_s > contention->cpu_s &&
                  contention->others_s < 0.25 * contention->seconds &&
                  contention->cpu_s > 0.75 * cpus * contention->seconds;

    if (queues && !(threads <= cpus))
        rule_add_finding(
            context, !isnan(threads), NAN, LOG_LINES_OF(FACT_THREADS),
            remedy_for(context, "too-many-threads", cpus),
            "%.0f threads %s %.0f CPUs, and spent %.1f times as long queueing for one as running",
            isnan(threads) ? (contention->cpu_s + contention->queued_s) / contention->seconds : threads,
            isnan(threads) ? "at a time wanted" : "share", cpus, contention->queued_s / contention->cpu_s);
    else if (threads > cpus && !all_is_on_gpu(facts))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_THREADS, FACT_CPUS),
                         remedy_for(context, "too-many-threads", cpus), "%.0f threads share %.0f CPUs",
                         threads, cpus);
    else
        /* A log counts the machine's CPUs, and cannot show a container's quota. */
        context->ruled_out = (facts->run && threads <= cpus) || contention->cpu_s > 0;
}

const Rule TOO_MANY_THREADS_RULE = {"too-many-threads", apply};
