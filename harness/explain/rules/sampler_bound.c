/* Choosing a token takes a large part of the time, as when the whole vocabulary is sorted for each. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

/* Of a token's time. */
#define LARGE_SHARE 0.3
#define LEAST_MS 1.0

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] =
        "Set top_k to about 40, so that the whole vocabulary is not sorted, and profile the sampler.",
    [FAMILY_LLAMA_CPP] =
        "Use --top-k 40, or top_k in the request, so that the whole vocabulary is not sorted.",
    [FAMILY_OLLAMA] = "Set top_k to 40 in the request's options, so that the whole vocabulary is not sorted.",
    [FAMILY_LOCALAI] =
        "Set 'top_k: 40' under the model's parameters, so that the whole vocabulary is not sorted.",
    [FAMILY_VLLM] = "Leave out top_p and the penalties if you can, and try VLLM_USE_FLASHINFER_SAMPLER=1.",
};

/* Its timer grew by most of the loss; or without one, only the sampled case got slower. */
static bool blame_growth(RuleContext *context, const Timing *head) {
    const Timings *all = &context->facts->timings;
    const Timing *base = timings_twin(&context->base->timings, head);
    double added_ms = timing_added(head, METRIC_GEN_TPS),
           grown_ms = base ? head->own_sample_ms - base->own_sample_ms : NAN;
    const MetricComparison *greedy = timing_row(all->greedy, METRIC_GEN_TPS),
                           *own = timing_row(head, METRIC_GEN_TPS);
    const char *remedy = "Look at what the change does for each candidate token; 'tokpace explain BASE HEAD' "
                         "names the functions.";
    if (!own)
        return false;
    /* On a busy machine more work also means more queueing, part of which falls outside the timers. */
    double worked_ms = base && grown_ms > head->own_decode_ms - base->own_decode_ms
                           ? added_ms * contention_running_share(&context->facts->contention)
                           : added_ms;
    if (base && grown_ms > worked_ms / 2 && head->own_sample_ms > 1.5 * base->own_sample_ms)
        rule_conclude(
            context, true, 100 * added_ms / (own->base_cost + added_ms), NULL, xstrdup(remedy),
            "sampling grew from %.2f to %.2f ms a token by its own timer, and %s lost %.2f ms a token",
            base->own_sample_ms, head->own_sample_ms, head->measurement->spec.name, added_ms);
    else if (isnan(grown_ms) && head == all->sampled && greedy &&
             greedy->base_cost * greedy->slowdown.high / 100 < added_ms / 2)
        rule_conclude(context, true, 100 * added_ms / (own->base_cost + added_ms), NULL, xstrdup(remedy),
                      "%s lost %.2f ms a token, and greedy decoding did not", head->measurement->spec.name,
                      added_ms);
    else
        return false;
    return true;
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timings *timings = &facts->timings;
    for (size_t i = 0; context->base && i < timings->count; i++)
        if (blame_growth(context, &timings->items[i]))
            return;
    Breakdown parts = timings_break_down(timings);
    const Timing *timing = timings->sampled ? timings->sampled : timings->greedy;
    double sample_ms = facts->run ? parts.ms[COST_SAMPLING] : fact(facts, FACT_SAMPLE_MS),
           token_ms = !facts->run ? sample_ms + fact(facts, FACT_DECODE_MS)
                      : timing    ? timing->token_ms
                                  : NAN;
    bool own = !facts->run || parts.own[COST_SAMPLING];

    bool large = sample_ms >= LEAST_MS && sample_ms >= LARGE_SHARE * token_ms && sample_ms <= token_ms;
    context->cleared = !large && !isnan(sample_ms + token_ms);
    if (large && (own || !contention_is_crowded(&facts->contention)))
        rule_conclude(context, own || facts->in_turns, 100 * sample_ms / token_ms,
                      QUOTING(FACT_SAMPLE_MS, FACT_DECODE_MS), remedy_for(context, REMEDIES, 0),
                      "sampling takes %.1f of %.1f ms a token, %s", sample_ms, token_ms,
                      own ? "by its own timer" : "going by greedy decoding");
}

const Rule SAMPLER_BOUND_RULE = {"sampler-bound", apply};
