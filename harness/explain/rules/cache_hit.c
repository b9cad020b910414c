/* Prompts that came from a server's cache, which makes it look faster than it is. */
#include <math.h>

#include "harness/explain/rules/rule.h"

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] = "Their prompt times are left out. Leave out --seed, or switch off the server's cache.",
    [FAMILY_VLLM] = "Their prompt times are left out. Leave out --seed, or use --no-enable-prefix-caching.",
    [FAMILY_SGLANG] = "Their prompt times are left out. Leave out --seed, or use --disable-radix-cache.",
    [FAMILY_MISTRAL_RS] = "Their prompt times are left out. Leave out --seed, or use --prefix-cache-n 0.",
};

static size_t count_hits(const Result *result) {
    size_t hits = 0;
    const Sample *request = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        for (size_t i = 0; !sample->warmup && (request = sample_request(sample, i)); i++)
            hits += (request->flags & SAMPLE_CACHE_HIT) != 0;
    return hits;
}

static void apply(RuleContext *context) {
    const Run *run = context->facts->run;
    size_t hits = 0, requests = 0;
    for (size_t i = 0; run && i < run->measurement_count; i++)
        for (const Result *result = run->measurements[i].results;
             result < run->measurements[i].results + run->measurements[i].result_count; result++) {
            bool own = run->measurements[i].complete && result->target_index == context->facts->target_index;
            hits += own ? count_hits(result) : 0;
            requests += own ? result->totals.requests : 0;
        }
    if (hits)
        rule_conclude(context, true, NAN, NULL, remedy_for(context, REMEDIES, 0),
                      "%zu of %zu prompts came from its cache", hits, requests);
    context->cleared = requests > 0;
}

const Rule CACHE_HIT_RULE = {"cache-hit", apply};
