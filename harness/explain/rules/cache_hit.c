/* Finds prompts that came from a server's prefix cache, which makes the server look faster than it is. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static size_t count_hits(const Result *result) {
    size_t hits = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        for (size_t i = 0; !sample->warmup && sample_request(sample, i); i++)
            if (sample_request(sample, i)->flags & SAMPLE_CACHE_HIT)
                hits++;
    return hits;
}

static void apply(RuleContext *context) {
    const Run *run = context->facts->run;
    size_t hits = 0, requests = 0;
    for (size_t i = 0; run && i < run->measurement_count; i++)
        for (const Result *result = run->measurements[i].results;
             result < run->measurements[i].results + run->measurements[i].result_count; result++) {
            if (!run->measurements[i].complete || result->target_index != context->facts->target_index)
                continue;
            hits += count_hits(result);
            requests += result->totals.requests;
        }
    if (hits)
        rule_add_finding(context, true, NAN, NULL, remedy_for(context, "cache-hit", 0),
                         "%zu of %zu prompts came from its cache", hits, requests);
    context->ruled_out = requests > 0;
}

const Rule CACHE_HIT_RULE = {.code = "cache-hit", .apply = apply, .is_never_cause = true};
