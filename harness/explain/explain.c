#include "harness/explain/explain.h"

#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/live/process_diff.h"
#include "harness/explain/live/remedy_variant.h"
#include "harness/explain/live/time_breakdown.h"
#include "harness/explain/thread_pools.h"
#include "reports/run/guard_wording.h"
#include "reports/run/sections.h"
#include "results/stats/basic/interval.h"

/* If a remedy surely speeds generation up by less than this factor, its finding was not the cause. */
#define LEAST_GAIN 1.1

/* When one target is explained, tokpace chooses the requests, and computes with the prompt lengths that the
 * target reports. So a warning that a prompt had another length does not matter to the user. */
static bool is_about_own_requests(const Finding *finding) {
    return text_equal(finding->code, "prompt-length");
}

static char *describe_target(const Run *run, size_t index) {
    const TargetInfo *info = &run->targets[index];
    Buf text = {0};
    if (run->target_count > 1)
        buf_puts(&text, index == BASE ? "base: " : "head: ");
    buf_printf(&text, "%s (%s", info->label, info->engine ? info->engine : "unnamed engine");
    if (info->version)
        buf_printf(&text, " %s", info->version);
    buf_putc(&text, ')');
    if (info->model)
        buf_printf(&text, " on %s", info->model);
    return buf_take(&text);
}

static void describe_run(const Job *job, Explanation *explanation) {
    const Run *run = &job->run;
    for (size_t i = 0; i < run->target_count; i++)
        strings_adopt(&explanation->targets, describe_target(run, i));
    explanation->machine =
        xprintf("Measured from %s, %zu CPUs, %s", run->host.cpu, run->host.allowed_cpus, run->host.system);
    for (size_t i = 0; i < run->findings.count; i++)
        if (run->kind != RUN_FIGURES || !is_about_own_requests(&run->findings.items[i]))
            findings_add(&explanation->findings, &run->findings.items[i]);
    strings_add_all(&explanation->ruled_out, &job->ruled_out);
}

static void describe_experiments(const Timings *timings, Strings *lines) {
    const Timing *greedy = timings->greedy;
    if (greedy && timings->sampled)
        strings_adopt(
            lines, xprintf("Sampling: %.1f ms a token with top-p over the whole vocabulary, and %.1f greedy.",
                           timings->sampled->token_ms, greedy->token_ms));
    if (timings->shortest && timings->reconnected)
        strings_adopt(
            lines,
            xprintf("Connection: a first token in %.1f ms on a new one, and %.1f on one that is reused.",
                    timings->reconnected->first_ms, timings->shortest->first_ms));
    Buf depths = {0};
    for (const Timing *each = timings->items; greedy && each < timings->items + timings->count; each++)
        if (each->measurement->spec.depth && each->token_ms > 0)
            buf_printf(&depths, ", %.1f at %zu", each->token_ms, each->measurement->spec.depth);
    if (depths.length)
        strings_adopt(lines, xprintf("Depth: %.1f ms a token at 0%s.", greedy->token_ms, depths.data));
    buf_release(&depths);
}

/* A remedy to try: the target is compared with a copy of itself that has one setting changed. */
typedef struct {
    TunedSetting setting;
    size_t value;
    const char *unit;     /* follows the value in a sentence, as in "4 threads" */
    const char *codes[2]; /* the findings that the experiment tests */
    double cpus;          /* that the target may use */
} Experiment;

/* A sure gain proves the tested findings. If the threads no longer crowd the CPUs, and that surely gains
 * little, too-many-threads is ruled out. They may still crowd them, since the setting does not reach
 * libraries' pools. */
static void update_findings(Explanation *explanation, const Experiment *experiment, Interval gain,
                            bool ended_crowding, const char *outcome) {
    Findings kept = {0};
    for (Finding *each = explanation->findings.items;
         each < explanation->findings.items + explanation->findings.count; each++) {
        Finding finding = *each;
        bool tested =
            text_equal(each->code, experiment->codes[0]) || text_equal(each->code, experiment->codes[1]);
        finding.evidence = xprintf("%s%s%s", each->evidence, tested ? "; " : "", tested ? outcome : "");
        if (tested && gain.low > 1) {
            finding.proven = true;
            finding.cost_pct = 100 * (1 - 1 / gain.estimate);
        }
        if (tested && gain.high < LEAST_GAIN && ended_crowding)
            strings_add(&explanation->ruled_out, each->code);
        else
            findings_add(&kept, &finding);
        free(finding.evidence);
    }
    findings_release(&explanation->findings);
    explanation->findings = kept;
}

static void report_gain(const Job *job, const Experiment *experiment, Explanation *explanation) {
    const Measurement *measurement = job->run.measurements;
    const MetricComparison *row = measurement->rows;
    while (row + 1 < measurement->rows + measurement->row_count && !row->gated)
        row++;
    if (!row->pairs) {
        strings_adopt(&explanation->experiments,
                      xprintf("Tried: %zu %s, but the speeds could not be compared.", experiment->value,
                              experiment->unit));
        return;
    }
    Interval gain = {100 / (100 + row->slowdown.pct), 100 / (100 + row->slowdown.high),
                     100 / (100 + row->slowdown.low)};
    char *phrase = change_phrase(row_change(measurement, row));
    char *outcome =
        xprintf("with %zu %s, generation was %s%s", experiment->value, experiment->unit, phrase,
                gain.low > 0 && isfinite(gain.high) ? "" : ", from too few pairs to be sure; raise --budget");
    free(phrase);
    strings_adopt(&explanation->experiments, xprintf("Tried: %s.", outcome));
    Contention tried = contention_in(&job->run, &measurement->results[HEAD]);
    update_findings(explanation, experiment, gain,
                    experiment->setting == TUNE_THREADS && !contention_is_crowded(&tried, experiment->cpus),
                    outcome);
    free(outcome);
}

static void report_not_tried(const Experiment *experiment, const char *reason, Explanation *explanation) {
    strings_adopt(&explanation->experiments, xprintf("Not tried: %zu %s, since %.*s.", experiment->value,
                                                     experiment->unit, (int)strcspn(reason, "\n"), reason));
}

static bool compare_case(Job *job, const Case *spec, Error *err) {
    bool ok = job_start_run(job, err) &&
              job_compare(job, spec, 1, (ComparisonPolicy){.fixed_blocks = USEFUL_BLOCKS + 1}, err);
    return job_end_run(job, ok, err);
}

/* An experiment that cannot be set up, or that fails, leaves the findings as they are. Only an interrupt is
 * an error. */
static bool run_experiment(Job *job, const TargetSpec *target, const Preset *engine, Case spec,
                           const Experiment *experiment, Explanation *explanation, Error *err) {
    job_next_run(job);
    job->run.kind = RUN_COMPARISON;
    target_specs_add_copy(&job->specs, target);
    target_specs_add_copy(&job->specs, target);
    Variant variant = {0};
    spec.gate = METRIC_BIT(METRIC_GEN_TPS);
    spec.report = 0;
    bool applies =
        variant_apply(&variant, &job->specs.items[HEAD], engine, experiment->setting, experiment->value);
    if (applies)
        progress_notice(&PROGRESS_STDERR, "Trying %zu %s", experiment->value, experiment->unit);
    if (applies && compare_case(job, &spec, err))
        report_gain(job, experiment, explanation);
    else
        report_not_tried(experiment, applies ? err->message : "tokpace cannot set that for this target",
                         explanation);
    job_next_run(job);
    variant_release(&variant);
    return !interrupt_pending() || FAIL_INTERRUPTED(err);
}

/* Plans one thread for each CPU, or half as many if the engine has that already, since two CPUs may share a
 * core. Also plans to offload as many layers as fit. Returns the number of experiments. */
static size_t plan_experiments(const Facts *facts, Experiment experiments[2]) {
    double threads = fact(facts, FACT_THREADS), cpus = fact(facts, FACT_CPUS);
    double better = threads == cpus ? floor(cpus / 2) : cpus;
    double fitting = fact(facts, FACT_FITTING_LAYERS);
    size_t count = 0;
    if (better >= 1 && !(fact(facts, FACT_GPU_LAYERS) >= fact(facts, FACT_LAYERS)))
        experiments[count++] = (Experiment){
            TUNE_THREADS, (size_t)better, better == 1 ? "thread" : "threads", {"too-many-threads"}, cpus};
    if (fact(facts, FACT_GPUS) > 0 && fitting > fmax(fact(facts, FACT_GPU_LAYERS), 0) &&
        !(fact(facts, FACT_CPU_ON_PURPOSE) > 0))
        experiments[count++] = (Experiment){
            TUNE_GPU_LAYERS, (size_t)fitting, "layers on the GPU", {"cpu-fallback", "partial-offload"}, cpus};
    return count;
}

bool explain_target(Job *job, double budget_s, Explanation *explanation, Error *err) {
    job->run.kind = RUN_FIGURES;
    job->cases_take_turns = true;
    bool ok = job_prepare(job, err) && measure_time_breakdown(job->sides, &job->suite.defaults, budget_s / 2,
                                                              &explanation->experiments, err);
    for (size_t i = 0; ok && i < job->run.measurement_count; i++)
        ok = job_save_case(job, &job->run.measurements[i], err);
    if (!job_end_run(job, ok, err))
        return false;
    describe_run(job, explanation);
    Facts facts;
    job_collect_facts(job, 0, &facts);
    explanation->breakdowns[explanation->breakdown_count++] = timings_break_down(&facts.timings);
    describe_experiments(&facts.timings, &explanation->experiments);
    Experiment experiments[2];
    size_t count = facts.timings.greedy ? plan_experiments(&facts, experiments) : 0;
    Case spec = count ? facts.timings.greedy->measurement->spec : (Case){0};
    const Preset *engine = facts.engine;
    facts_release(&facts);
    TargetSpecs target = {0};
    target_specs_add_copy(&target, job->specs.items);
    job->pairing = job->pairing ? job->pairing : PAIRING_ALTERNATING;
    job->settings.budget_s = budget_s / 3 / (double)MAX(count, 1);
    for (size_t i = 0; ok && i < count; i++)
        ok = run_experiment(job, target.items, engine, spec, &experiments[i], explanation, err);
    target_specs_release(&target);
    return ok;
}

/* The default pairing here is alternating, because slicing would spoil the engines' own timers. */
bool explain_pair(Job *job, double budget_s, Explanation *explanation, Error *err) {
    job->pairing = job->pairing ? job->pairing : PAIRING_ALTERNATING;
    job->settings.budget_s = 0.4 * budget_s / (double)job->suite.case_count;
    bool ok = job_prepare(job, err);
    int64_t began_ns = clock_now_ns();
    ok = ok && job_compare(job, job->suite.cases, job->suite.case_count,
                           (ComparisonPolicy){.fixed_s = job->settings.budget_s}, err);
    Facts facts[2];
    for (size_t side = BASE; ok && side <= HEAD; side++) {
        job_collect_facts(job, side, &facts[side]);
        explanation->breakdowns[explanation->breakdown_count++] = timings_break_down(&facts[side].timings);
    }
    PoolExperiment pools = {0};
    if (ok) {
        pools = pool_experiment_plan(job, facts);
        facts_diff_settings(&facts[BASE], &facts[HEAD], explanation);
        facts_release(&facts[BASE]);
        facts_release(&facts[HEAD]);
    }
    ok = ok && diff_processes(job->sides, job->suite.cases, explanation, err);
    if (ok)
        job_profile(job, (ProfileRequest){.scope = PROFILE_SUSPECTED, .most_s = budget_s / 2});
    if (!job_end_run(job, ok, err))
        return false;
    explanation->verdict = verdict_sentence(&job->run);
    explanation->profile = job->run.profile;
    job->run.profile = (PairedProfile){0};
    describe_run(job, explanation);
    double left_s = budget_s - ns_to_s(clock_now_ns() - began_ns);
    return pool_experiment_run(&pools, job, fmin(fmax(left_s, 0.2 * budget_s), 0.4 * budget_s), explanation,
                               err);
}
