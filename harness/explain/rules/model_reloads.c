/* Finds, from the requests of `swap`, a server that has to load a model again when a request returns to it.
 */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"
#include "results/record/reloads.h"
#include "suites/workload/work_keys.h"

/* A target reloads if at least this share of its returns to a model do. A slow side must be that far above
 * the fast one. */
#define RELOADING_SHARE 0.4
/* A quicker reload is still counted, but is no cause of slowness. */
#define SLOW_RELOAD_MS 50.0

static bool may_reload(const Measurement *measurement) {
    return measurement->spec.own_metrics & METRIC_BIT(METRIC_RELOADS);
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

static double each_ms(Reloads reloads) {
    return reloads.cost_ms / (double)reloads.count;
}

static bool reloads_more(Reloads own, Reloads other) {
    return reloading_share(own) - reloading_share(other) >= RELOADING_SHARE &&
           !(each_ms(own) < SLOW_RELOAD_MS);
}

static bool is_stated(Reloads reloads) {
    return 2 * reloads.proven > reloads.count;
}

/* `contrast` is a clause about the other side, or empty. The caller frees the result. */
static char *describe(const Case *spec, Reloads own, const char *contrast) {
    Buf evidence = {0};
    buf_printf(&evidence, "in %s it loaded the model again for %zu of %zu requests that came after ",
               spec->name, own.count, own.returns);
    if (case_takes_key(spec, "pause"))
        buf_printf(&evidence, "a pause of %g s", spec->work.pause_s);
    else
        buf_puts(&evidence, "one to another model");
    buf_printf(&evidence, "%s%s", is_stated(own) ? "" : ", going by the times", contrast);
    if (!isnan(each_ms(own)))
        buf_printf(&evidence, ", and each waited %.0f ms longer", each_ms(own));
    return buf_take(&evidence);
}

static void apply(RuleContext *context) {
    const Run *run = context->facts->run;
    for (size_t i = 0; run && i < run->measurement_count; i++) {
        const Measurement *measurement = &run->measurements[i];
        const Result *result = finished_result(measurement, context->facts->target_index);
        Reloads own = result && may_reload(measurement) ? reloads_of(result) : (Reloads){0};
        if (!reloads_more(own, (Reloads){0}))
            continue;
        char *evidence = describe(&measurement->spec, own, "");
        rule_add_finding(context, is_stated(own), NAN, NULL, remedy_for(context, "model-reloads", NAN), "%s",
                         evidence);
        free(evidence);
    }
}

static void explain(RuleContext *context, const Gap *gap) {
    const Measurement *measurement = gap->measurement;
    if (!gap->delays_first || !may_reload(measurement))
        return;
    Reloads slow = reloads_of(&measurement->results[gap->slow_side]),
            fast = reloads_of(&measurement->results[gap->fast_side]);
    if (!reloads_more(slow, fast))
        return;
    double added_ms = slow.cost_ms / (double)slow.returns - fast.cost_ms / (double)MAX(fast.returns, 1);
    char *contrast = xprintf(", where %s did for %zu", side_name(gap->fast_side), fast.count),
         *evidence = describe(&measurement->spec, slow, contrast);
    rule_add_cause(context, gap, is_stated(slow), added_ms > 0 ? added_ms / gap->added : NAN,
                   remedy_for(context, "model-reloads", NAN), "%s", evidence);
    free(evidence);
    free(contrast);
}

const Rule MODEL_RELOADS_RULE = {.code = "model-reloads", .apply = apply, .explain = explain};
