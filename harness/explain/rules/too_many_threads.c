/* More busy threads than CPUs. They wait for each other at every step, so one that is off its CPU stops them
 * all. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] = "Give it {n} threads; many engines read OMP_NUM_THREADS.",
    [FAMILY_TOKPACE] = "Use threads={n}.",
    [FAMILY_LLAMA_CPP] = "Use --threads {n}.",
    [FAMILY_OLLAMA] = "Set num_thread to {n}, in the request's options or as a PARAMETER of the Modelfile.",
    [FAMILY_LOCALAI] = "Use --threads {n}, or 'threads: {n}' in the model's YAML.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Set n_threads and n_threads_batch to {n}.",
    [FAMILY_MISTRAL_RS] = "Set RAYON_NUM_THREADS={n}.",
    [FAMILY_VLLM] = "Bind it to {n} cores with VLLM_CPU_OMP_THREADS_BIND.",
};

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Contention *contention = &facts->contention;
    double threads = fact(facts, FACT_THREADS), cpus = fact(facts, FACT_CPUS);
    /* With the machine to itself, its threads can only be queueing behind each other. */
    bool queues = contention->seconds > 0.3 && contention->queued_s > contention->cpu_s &&
                  contention->others_s < 0.25 * contention->seconds &&
                  contention->cpu_s > 0.75 * cpus * contention->seconds;

    if (queues && !(threads <= cpus))
        rule_conclude(
            context, !isnan(threads), NAN, QUOTING(FACT_THREADS), remedy_for(context, REMEDIES, cpus),
            "%.0f threads %s %.0f CPUs, and spent %.1f times as long queueing for one as running",
            isnan(threads) ? (contention->cpu_s + contention->queued_s) / contention->seconds : threads,
            isnan(threads) ? "at a time wanted" : "share", cpus, contention->queued_s / contention->cpu_s);
    else if (threads > cpus && !all_is_on_gpu(facts))
        rule_conclude(context, false, NAN, QUOTING(FACT_THREADS, FACT_CPUS),
                      remedy_for(context, REMEDIES, cpus), "%.0f threads share %.0f CPUs", threads, cpus);
    else
        context->cleared = threads <= cpus || contention->cpu_s > 0;
}

const Rule TOO_MANY_THREADS_RULE = {"too-many-threads", apply};
