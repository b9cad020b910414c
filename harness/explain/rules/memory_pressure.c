/* Finds weights or a KV cache that do not stay in memory. */
#include <math.h>

#include "harness/explain/rules/rule.h"

#define LEAST_FAULTS_PER_S 20.0
/* When more of a machine's memory than this is in use, systems begin to compress it or page it out. */
#define CROWDED_FRACTION 0.75

/* A fault may wait for a disk for some milliseconds, so fewer than this cost under 1% of the time. */
#define HARMLESS_FAULTS_PER_S 2.0

static double faults_per_s(const Contention *contention) {
    return contention->cpu_s > 0 ? (double)contention->major_faults / contention->seconds : NAN;
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Contention *contention = &facts->contention;
    double rate = faults_per_s(contention), needed = fact(facts, FACT_MEMORY_NEEDED),
           memory = fact(facts, FACT_MEMORY);
    double free_mib = fact(facts, FACT_MEMORY_FREE);
    if (2 * contention->faulting_windows > contention->windows && rate >= LEAST_FAULTS_PER_S)
        rule_add_finding(context, true,
                         contention->paging_s > 0 ? 100 * contention->paging_s / contention->seconds : NAN,
                         NULL, remedy_for(context, "memory-pressure", 0),
                         "once warm, it still read pages from disk, with %.0f major faults a second", rate);
    else if (fact(facts, FACT_OUT_OF_MEMORY) > 0)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_OUT_OF_MEMORY),
                         warned_remedy(context, "memory-pressure", FACT_OUT_OF_MEMORY), "%s",
                         meaning_of(facts, FACT_OUT_OF_MEMORY, "it says that it ran out of memory"));
    else if (fact(facts, FACT_OVER_WORKING_SET) == 1)
        rule_add_finding(context, true, NAN, LOG_LINES_OF(FACT_OVER_WORKING_SET),
                         remedy_for(context, "memory-pressure", 0),
                         "it allocated more than Metal can keep resident");
    else if (needed > free_mib && !(contention->cpu_s > 0))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_MEMORY_NEEDED, FACT_MEMORY_FREE),
                         remedy_for(context, "memory-pressure", 0),
                         "it needs %.0f MiB, and its machine had %.0f free", needed, free_mib);
    else if (needed > CROWDED_FRACTION * memory && !(contention->cpu_s > 0))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_MEMORY_NEEDED, FACT_MEMORY),
                         remedy_for(context, "memory-pressure", 0), "it needs %.0f of its machine's %.0f MiB",
                         needed, memory);
    else
        /* A log cannot show what other programs took after the load. */
        context->ruled_out = rate < HARMLESS_FAULTS_PER_S;
}

static bool is_worse(const Gap *gap) {
    double slow_rate = faults_per_s(&gap->slow->contention), fast_rate = faults_per_s(&gap->fast->contention);
    if (slow_rate >= LEAST_FAULTS_PER_S)
        return slow_rate > 4 * fast_rate;
    /* A lack of memory that a log reports is then all the evidence. */
    return gap->slow->engine == gap->fast->engine &&
           ((fact(gap->slow, FACT_OUT_OF_MEMORY) > 0 && !(fact(gap->fast, FACT_OUT_OF_MEMORY) > 0)) ||
            (fact(gap->slow, FACT_OVER_WORKING_SET) == 1 && fact(gap->fast, FACT_OVER_WORKING_SET) != 1));
}

const Rule MEMORY_PRESSURE_RULE = {.code = "memory-pressure", .apply = apply, .is_worse = is_worse};
