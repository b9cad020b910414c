/* Looks for the causes of slowness in a run that has ended, with the rules that `tokpace explain` uses. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/live/collect_facts.h"
#include "harness/explain/rules/diagnosis.h"
#include "harness/job/job_steps.h"

static bool has_counted_reloads(const Run *run) {
    for (size_t i = 0; i < run->measurement_count; i++)
        if (run->measurements[i].complete &&
            (run->measurements[i].spec.own_metrics & METRIC_BIT(METRIC_RELOADS)))
            return true;
    return false;
}

void job_collect_facts(const Job *job, size_t side, Facts *facts) {
    const char *path = NULL;
    for (size_t i = 0; i < job->preparer.model_count; i++)
        if (text_equal(job->preparer.models[i].hash.hex, job->run.targets[side].model_hash))
            path = job->preparer.models[i].resolved.path;
    collect_facts(facts, &job->sides[side], path);
    facts->cases_interleaved = job->cases_take_turns;
    /* A log cannot tell a model's first load from a reload as `swap` can, and would only name the cause
     * twice. */
    if (has_counted_reloads(&job->run)) {
        facts_set(facts, FACT_RELOADS, 0, NULL);
        facts_set(facts, FACT_EVICTIONS, 0, NULL);
    }
}

void job_find_causes(Job *job) {
    Facts *facts = xcalloc(job->prepared, sizeof *facts);
    for (size_t i = 0; i < job->prepared; i++)
        job_collect_facts(job, i, &facts[i]);
    if (job->run.kind == RUN_FIGURES)
        for (size_t i = 0; i < job->prepared; i++)
            diagnose(&facts[i], &job->run.findings, &job->ruled_out);
    else
        diagnose_pair(facts, &job->run.findings, &job->ruled_out);
    findings_remove_codes_from(&job->run.findings, &job->ruled_out);
    for (size_t i = 0; i < job->prepared; i++)
        facts_release(&facts[i]);
    free(facts);
}
