#include "harness/explain/thread_pools.h"

#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "harness/explain/facts/gap.h"
#include "harness/explain/rules/diagnosis.h"
#include "reports/render/change.h"

#define CODE "too-many-threads"
#define LIMITS                                                                                               \
    "OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 BLIS_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1"
#define TREATMENT "one thread in each library's pool"
/* A cause with this much of a gap leaves too little of it to look for another. */
#define MOST_OF_GAP_PCT 80.0
/* A target that keeps fewer threads busy than this mostly waits, so no pool of its spins. */
#define LEAST_BUSY_THREADS 0.9

PoolExperiment pool_experiment_plan(const Job *job, const Facts facts[2]) {
    Gaps gaps = gaps_of(facts);
    const Gap *gap = gaps.items;
    PoolExperiment experiment = {0};
    if (gaps.count && gap->is_time) {
        Contention slow = contention_in(&job->run, &gap->measurement->results[gap->slow_side]);
        /* A URL, or a process that runs elsewhere, would not get the variables. The bundled engine has no
         * pools. */
        bool can_limit =
            job->specs.items[gap->slow_side].command && !job->run.targets[gap->slow_side].detached;
        experiment =
            (PoolExperiment){.applies = can_limit && !(contention_busy_threads(&slow) < LEAST_BUSY_THREADS),
                             .spec = gap->measurement->spec,
                             .metric = gap->row->metric,
                             .slow_side = gap->slow_side,
                             .slowdown_pct = gap->slowdown.pct,
                             .engine = gap->slow->engine};
    }
    free(gaps.items);
    return experiment;
}

static bool is_about_gap(const Finding *finding, const PoolExperiment *experiment) {
    return strcmp(finding->share.case_name, experiment->spec.name) == 0 &&
           strcmp(finding->share.metric, METRICS[experiment->metric].name) == 0;
}

static bool is_worth_running(const PoolExperiment *experiment, const Explanation *explanation) {
    for (size_t i = 0; i < explanation->findings.count; i++) {
        const Finding *each = &explanation->findings.items[i];
        if (is_about_gap(each, experiment) && each->proven && each->share.pct >= MOST_OF_GAP_PCT)
            return false;
    }
    return experiment->applies && !strings_contain(&explanation->ruled_out, CODE);
}

typedef struct {
    const TargetSpec *spec;
    bool limited;
} Arm;

/* Measures how much slower the second is than the first. */
static bool compare_arms(const PoolExperiment *experiment, Job *job, const Arm arms[2], Slowdown *slowdown,
                         Error *err) {
    job_next_run(job);
    Strings commands = {0};
    for (size_t side = BASE; side <= HEAD; side++) {
        TargetSpec *spec = target_specs_add_copy(&job->specs, arms[side].spec);
        if (!arms[side].limited || !spec->command)
            continue;
        strings_adopt(&commands, xprintf("export " LIMITS "; %s", spec->command));
        spec->command = commands.items[commands.count - 1];
    }
    Case spec = experiment->spec;
    spec.gate = METRIC_BIT(experiment->metric);
    spec.report = spec.guards = 0;
    bool ok = job_start_run(job, err) &&
              job_compare(job, &spec, 1, (ComparisonPolicy){.fixed_s = job->settings.budget_s}, err);
    ok = job_end_run(job, ok, err);
    const MetricComparison *row = ok ? measurement_row(job->run.measurements, experiment->metric) : NULL;
    bool compared = row && row->pairs;
    if (compared)
        *slowdown = row->slowdown;
    job_next_run(job);
    strings_release(&commands);
    return ok && (compared || FAIL(err, "the speeds could not be compared"));
}

/* The sides still differed in everything else while the gap closed. So what was only suspected of making most
 * of it becomes a tip. */
static void update_others(const PoolExperiment *experiment, Share *pools, bool proven, Findings *findings) {
    for (Finding *each = findings->items; each < findings->items + findings->count; each++) {
        if (!is_about_gap(each, experiment))
            continue;
        if (proven && !each->proven && pools->pct >= MOST_OF_GAP_PCT) {
            each->is_cause = false;
            each->is_tip = true;
            each->about = ABOUT_BOTH;
            each->share = (Share){0};
        } else {
            each->share.unexplained_pct = fmax(each->share.unexplained_pct - pools->pct, 0);
            pools->unexplained_pct = each->share.unexplained_pct;
        }
    }
}

static char *size_text(const PoolExperiment *experiment, double slowdown_pct) {
    return change_size_text(change_of_slowdown(experiment->metric, (Slowdown){slowdown_pct, NAN, NAN}));
}

/* `left` is the gap with both sides limited, and `cost` is what its pools cost the slow side. The share is
 * the less of what the two show. */
static void conclude(const PoolExperiment *experiment, const char *label, Slowdown left, Slowdown cost,
                     Explanation *explanation) {
    double before = experiment->slowdown_pct, cost_pct = 100 * cost.pct / (100 + cost.pct);
    double share = fmin(fmin(1 - left.pct / before, cost_pct / (100 * before / (100 + before))), 1);
    if (!(share >= LEAST_SHARE))
        return;
    Finding cause = {.code = CODE,
                     .is_cause = true,
                     .proven = left.high < (1 - NEGLIGIBLE_SHARE) * before && cost.low > 0,
                     .cost_pct = cost_pct,
                     .about = ABOUT_DIFFERENCE,
                     .share = share_of(experiment->spec.name, METRICS[experiment->metric].name, 100 * share,
                                       100 - 100 * share)};
    /* Half of all noise would pass for a share, so even a suspicion needs one sure result, or a large gain.
     */
    if (!(cost.low > 0) && !(left.high < before && cost.pct > LARGE_SLOWDOWN_PCT))
        return;
    char *sizes[] = {size_text(experiment, 100 / (1 + cost.pct / 100) - 100), size_text(experiment, before),
                     size_text(experiment, left.pct)};
    cause.evidence =
        xprintf("%.200s: the thread pools of its libraries slow it; with one thread in each it ran %s, "
                "and against the other side it went from %s to %s",
                label, sizes[0], sizes[1], sizes[2]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        free(sizes[i]);
    cause.remedy = preset_remedy(experiment->engine, "thread-pools", 1);
    findings_remove(&explanation->findings, CODE);
    findings_remove(&explanation->findings, UNEXPLAINED_CODE);
    update_others(experiment, &cause.share, cause.proven, &explanation->findings);
    findings_add(&explanation->findings, &cause);
    free(cause.remedy);
    free(cause.evidence);
}

static void note_result(const PoolExperiment *experiment, Explanation *explanation, char *what,
                        Slowdown slowdown) {
    char *phrase = change_phrase(change_of_slowdown(experiment->metric, slowdown));
    strings_adopt(&explanation->experiments, xprintf("Tried: %s %s.", what, phrase));
    free(phrase);
    free(what);
}

/* The gap would also close if the limit only took away the fast side's threads. So the slow side is then
 * compared with itself, to show that it gains. */
static bool measure(const PoolExperiment *experiment, Job *job, const TargetSpecs *targets,
                    Explanation *explanation, Error *err) {
    const TargetSpec *slow = &targets->items[experiment->slow_side],
                     *fast = &targets->items[1 - experiment->slow_side];
    const char *side = side_name(experiment->slow_side), *metric = metric_plain_name(experiment->metric);
    Slowdown left, cost;
    if (!compare_arms(experiment, job, (Arm[]){{fast, true}, {slow, true}}, &left, err))
        return false;
    char *before = size_text(experiment, experiment->slowdown_pct);
    note_result(experiment, explanation,
                xprintf(TREATMENT " on both sides. For %s in %s, %s went from %s to", metric,
                        experiment->spec.name, side, before),
                left);
    free(before);
    if (left.pct > (1 - LEAST_SHARE) * experiment->slowdown_pct)
        return true;
    if (!compare_arms(experiment, job, (Arm[]){{slow, true}, {slow, false}}, &cost, err))
        return false;
    note_result(experiment, explanation,
                xprintf("%s against itself with that limit. Its pools make it", side), cost);
    conclude(experiment, slow->label, left, cost, explanation);
    return true;
}

bool pool_experiment_run(const PoolExperiment *experiment, Job *job, double budget_s,
                         Explanation *explanation, Error *err) {
    if (!is_worth_running(experiment, explanation))
        return true;
    TargetSpecs targets = {0};
    for (size_t side = BASE; side <= HEAD; side++)
        target_specs_add_copy(&targets, &job->specs.items[side]);
    job->settings.budget_s = budget_s / 2;
    progress_notice(&PROGRESS_STDERR, "Trying " TREATMENT);
    if (!measure(experiment, job, &targets, explanation, err))
        strings_adopt(&explanation->experiments, xprintf("Not tried to the end: " TREATMENT ", since %.*s.",
                                                         (int)strcspn(err->message, "\n"), err->message));
    target_specs_release(&targets);
    return !interrupt_pending() || FAIL_INTERRUPTED(err);
}
