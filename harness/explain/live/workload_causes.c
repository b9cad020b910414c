#include "harness/explain/live/workload_causes.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/record/reloads.h"
#include "results/stats/summary/steps.h"
#include "suites/config/presets.h"
#include "suites/workload/work_keys.h"

/* Head has lost the cache at a step if it finds this many fewer percent of the prompt there than base does.
 */
#define LOST_POINTS 20.0
/* A target that finds less than this of a whole conversation in its cache has none that works. */
#define NO_CACHE_PCT 15.0
/* Times alone show a lost cache only if the step grew this many times as much as the first, new prompt did.
 * A fixed cost for each request, or slower reading, would make both grow. */
#define LOST_GROWTH_FACTOR 3.0
/* With fewer accepted, drafts cost more than they save. */
#define USEFUL_ACCEPT_PCT 25.0
/* A target reloads if at least this share of its returns to a model do. Head must be that far above base. */
#define RELOADING_SHARE 0.4
/* A quicker reload is still counted, but is no cause of slowness. */
#define SLOW_RELOAD_MS 50.0

/* Frees `evidence`. The code is also the key of the remedy. */
static void add_cause(Run *run, const Result *result, const char *code, bool proven, double cost_pct,
                      char *evidence) {
    const TargetInfo *info = &run->targets[result->target_index];
    char *remedy = preset_remedy(preset_of_engine(info->engine), code, NAN),
         *named = xprintf("%s: %s", info->label, evidence);
    findings_add(&run->findings,
                 &(Finding){code, named, remedy, .is_cause = true, .proven = proven, .cost_pct = cost_pct});
    free(named);
    free(remedy);
    free(evidence);
}

static bool step_lost_cache(const Result results[2], size_t step) {
    StepFigures base = steps_figures(&results[BASE], step), head = steps_figures(&results[HEAD], step);
    if (!(base.cached_pct - head.cached_pct >= LOST_POINTS) || head.ttft_ms <= base.ttft_ms)
        return false;
    double first_growth_ms =
        steps_figures(&results[HEAD], 0).ttft_ms - steps_figures(&results[BASE], 0).ttft_ms;
    return (base.cache_is_reported && head.cache_is_reported) ||
           head.ttft_ms - base.ttft_ms > LOST_GROWTH_FACTOR * first_growth_ms;
}

/* The finding quotes the step that lost the most time. */
static void find_cache_lost_by_head(Run *run, const Measurement *measurement) {
    const Result *results = measurement->results;
    StepFigures base = {0}, head = {0};
    double lost_ms = 0;
    for (size_t step = 1; step < steps_count(&results[HEAD]); step++) {
        if (!step_lost_cache(results, step))
            continue;
        StepFigures before = steps_figures(&results[BASE], step), after = steps_figures(&results[HEAD], step);
        lost_ms += after.ttft_ms - before.ttft_ms;
        if (!head.name || after.ttft_ms - before.ttft_ms > head.ttft_ms - base.ttft_ms) {
            base = before;
            head = after;
        }
    }
    if (!head.name)
        return;
    bool reported = base.cache_is_reported && head.cache_is_reported;
    add_cause(run, &results[HEAD], "cache-lost", reported,
              100 * lost_ms / results[HEAD].figures[METRIC_TASK_MS].value,
              xprintf("at '%s' in %s it finds %.0f%% of the prompt in its cache, where base finds %.0f%%%s, "
                      "and its first "
                      "token takes %.0f ms against %.0f ms",
                      head.name, measurement->spec.name, head.cached_pct, base.cached_pct,
                      reported ? "" : ", going by the times", head.ttft_ms, base.ttft_ms));
}

static void find_missing_cache(Run *run, const Measurement *measurement) {
    const Result *result = measurement->results;
    double cached_pct = result->figures[METRIC_CACHED_PCT].value;
    if (!steps_count(result) || !(cached_pct < NO_CACHE_PCT))
        return;
    bool reported = steps_figures(result, 1).cache_is_reported;
    add_cause(
        run, result, "cache-lost", reported, NAN,
        xprintf("in %s it finds only %.0f%% of each later prompt in its cache%s, and reads the rest again",
                measurement->spec.name, cached_pct, reported ? "" : ", going by the times"));
}

/* Few accepted drafts are usual on new text, so a single target is not blamed for them. */
static void find_rejected_drafts(Run *run, const Measurement *measurement) {
    const Result *results = measurement->results;
    double base_pct = results[BASE].figures[METRIC_DRAFT_ACCEPT_PCT].value;
    double head_pct = results[HEAD].figures[METRIC_DRAFT_ACCEPT_PCT].value;
    if (base_pct >= USEFUL_ACCEPT_PCT && head_pct < base_pct / 2)
        add_cause(run, &results[HEAD], "drafts-rejected", true, NAN,
                  xprintf("in %s it accepts %.0f%% of its drafted tokens, where base accepts %.0f%%",
                          measurement->spec.name, head_pct, base_pct));
}

static Reloads reloads_of(const Result *result) {
    Reloads reloads = {0};
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        if (!sample->warmup)
            reloads_add(&reloads, sample);
    return reloads;
}

static double reloading_share(Reloads reloads) {
    return (double)reloads.count / (double)MAX(reloads.returns, 1);
}

static void find_reloads(Run *run, const Measurement *measurement) {
    const Case *spec = &measurement->spec;
    const Result *result = &measurement->results[measurement->result_count - 1];
    bool compares = measurement->result_count > 1;
    Reloads own = reloads_of(result),
            base = compares ? reloads_of(&measurement->results[BASE]) : (Reloads){0};
    double each_ms = own.cost_ms / (double)own.count;
    if (reloading_share(own) - reloading_share(base) < RELOADING_SHARE || each_ms < SLOW_RELOAD_MS)
        return;
    bool proven = 2 * own.proven > own.count;
    Buf evidence = {0};
    buf_printf(&evidence, "in %s it loaded the model again for %zu of %zu requests that came after ",
               spec->name, own.count, own.returns);
    if (case_takes_key(spec, "pause"))
        buf_printf(&evidence, "a pause of %g s", spec->work.pause_s);
    else
        buf_puts(&evidence, "one to another model");
    buf_puts(&evidence, proven ? "" : ", going by the times");
    if (compares)
        buf_printf(&evidence, ", where base did for %zu", base.count);
    if (!isnan(each_ms))
        buf_printf(&evidence, ", and each waited %.0f ms longer", each_ms);
    add_cause(run, result, "model-reloads", proven, NAN, buf_take(&evidence));
}

void find_workload_causes(Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        bool has_cache = each->spec.own_metrics & METRIC_BIT(METRIC_CACHED_PCT);
        if (each->complete && each->result_count == 1 && has_cache)
            find_missing_cache(run, each);
        bool may_reload = each->spec.own_metrics & METRIC_BIT(METRIC_RELOADS);
        if (each->complete && each->result_count == 1 && may_reload)
            find_reloads(run, each);
        if (!each->complete || each->result_count == 1 || measurement_verdict(each) != VERDICT_SLOWER)
            continue;
        if (has_cache)
            find_cache_lost_by_head(run, each);
        if (may_reload)
            find_reloads(run, each);
        find_rejected_drafts(run, each);
    }
}
