/* Finds an engine with more busy threads than CPUs. The threads wait for each other at every step, so one
 * thread that is waiting for a CPU holds up all the others. An engine's own count leaves out the pools of its
 * libraries, such as OpenMP and MKL, so only the kernel's count of all its threads can rule this out. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* Queueing for less than this fraction of the time is no cause. */
#define HARMLESS_FRACTION 0.1

static char *remedy(const RuleContext *context) {
    double cpus = fact(context->facts, FACT_CPUS);
    if (fact(context->facts, FACT_THREADS) <= cpus)
        return remedy_for(context, "thread-pools", cpus);
    return remedy_for(context, "too-many-threads", cpus);
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Contention *contention = &facts->contention;
    double threads = fact(facts, FACT_THREADS), cpus = fact(facts, FACT_CPUS),
           busy = contention_busy_threads(contention);
    /* If the engine's threads queue while no other program is busy, they must be queueing behind each other.
     */
    bool queues =
        contention->queued_s > contention->cpu_s && contention->others_s < 0.25 * contention->seconds;
    if (contention_is_crowded(contention, cpus))
        rule_add_finding(
            context, queues && threads > cpus, NAN, LOG_LINES_OF(FACT_THREADS), remedy(context),
            "%.0f threads %s %.0f CPUs, and spent %.1f times as long queueing for one as running",
            threads > cpus ? threads : ceil(busy), threads > cpus ? "share" : "at a time wanted", cpus,
            contention->queued_s / contention->cpu_s);
    else if (threads > cpus && !all_is_on_gpu(facts))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_THREADS, FACT_CPUS), remedy(context),
                         "%.0f threads share %.0f CPUs", threads, cpus);
    else
        context->ruled_out =
            contention->cpu_s > 0 && contention->queued_s < HARMLESS_FRACTION * contention->seconds;
}

/* Threads that make a gap either queue for that long, or keep more CPUs busy than the fast side's do. */
static bool shows_no_crowding(const Gap *gap, const Contention *slow, const Contention *fast) {
    double request_ms = gap->measurement->results[gap->slow_side].figures[METRIC_E2E_MS].value;
    double tokens = gap->delays_first ? 1 : (double)gap->measurement->spec.tokens - 1;
    double lost = fmin(gap->added * tokens / request_ms, gap->slowdown.pct / (100 + gap->slowdown.pct));
    return slow->queued_s < lost / 4 * slow->seconds &&
           contention_busy_threads(slow) < contention_busy_threads(fast) + lost / 4;
}

/* The paired profile's item for spinning in the gap, if that surely grew; or NULL. */
static const Growth *grown_spinning(const Gap *gap) {
    const Growth *spinning =
        paired_profile_find(&gap->slow->run->profile, gap->measurement->spec.name,
                            gap->delays_later ? PROFILED_GENERATION : PROFILED_PROMPT, TIME_SPINNING);
    return gap->slow_side == HEAD && spinning && spinning->sure ? spinning : NULL;
}

/* Threads also spin for longer when the one that they wait for works or sleeps for longer. So spinning points
 * to a new pool only if it is itself new, more threads are busy, and no other time accounts for the gap. */
static bool shows_new_pool(const Gap *gap, const Growth *spinning, const Contention *slow,
                           const Contention *fast) {
    const PairedProfile *profile = &gap->slow->run->profile;
    double other_ms =
        paired_profile_sum_ms(profile, spinning->case_name, spinning->phase, TIME_FUNCTION, true) +
        paired_profile_sum_ms(profile, spinning->case_name, spinning->phase, TIME_OFF_CPU, true);
    return spinning->base_ms < spinning->head_ms / 10 &&
           contention_busy_threads(slow) > 1.5 * contention_busy_threads(fast) &&
           other_ms * (gap->delays_first ? spinning->tokens : 1) < gap->added / 2;
}

static void explain(RuleContext *context, const Gap *gap) {
    if (!gap->is_time || !timings_of_case(&gap->slow->timings, gap->measurement))
        return;
    const Run *run = gap->slow->run;
    Contention slow = contention_in(run, &gap->measurement->results[gap->slow_side]),
               fast = contention_in(run, &gap->measurement->results[gap->fast_side]);
    double cpus = fact(gap->slow, FACT_CPUS), threads = fact(gap->slow, FACT_THREADS),
           fast_threads = fact(gap->fast, FACT_THREADS), fast_cpus = fact(gap->fast, FACT_CPUS);
    const Growth *spinning = grown_spinning(gap);
    if (threads > cpus && threads / cpus > fast_threads / fast_cpus && !all_is_on_gpu(gap->slow))
        rule_add_cause(context, gap, false, NAN, remedy(context),
                       "%.0f threads share %.0f CPUs, where %s has %.0f", threads, cpus,
                       side_name(gap->fast_side), fast_threads);
    else if (contention_is_crowded(&slow, cpus) && contention_busy_threads(&fast) <= fast_cpus &&
             !(fast_threads > fast_cpus))
        rule_add_cause(context, gap, false, NAN, remedy(context),
                       "%.1f threads at a time wanted its %.0f CPUs, where %s had %.1f",
                       contention_busy_threads(&slow), cpus, side_name(gap->fast_side),
                       contention_busy_threads(&fast));
    else if (spinning && shows_new_pool(gap, spinning, &slow, &fast))
        rule_add_cause(
            context, gap, false, NAN, remedy(context),
            "it keeps %.1f threads busy, where base has %.1f, and the new time is spinning, mostly in %s",
            contention_busy_threads(&slow), contention_busy_threads(&fast), spinning->name);
    else
        context->ruled_out = !spinning && shows_no_crowding(gap, &slow, &fast);
}

const Rule TOO_MANY_THREADS_RULE = {.code = "too-many-threads", .apply = apply, .explain = explain};
