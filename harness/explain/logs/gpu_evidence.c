#include "harness/explain/logs/gpu_evidence.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/formats.h"

/* What people paste or write beside a log, whether before or after it. */
static const FactName FACTS_BESIDE_A_LOG[] = {FACT_GPU_LISTED, FACT_GPU_NAMED, FACT_VRAM_TOTAL,
                                              FACT_CPU_HAS_AVX, FACT_CPU_HAS_AVX2};

static void copy_if_unknown(Facts *facts, FactName name, const Fact *source) {
    if (isnan(fact(facts, name)) && !isnan(source->value))
        facts_copy(facts, name, source);
}

static bool is_real(const OpenRun *open) {
    return open->has_content || open->loaded;
}

/* Returns the end of the runs that share a machine with `first`: its start, and what follows until the next
 * start that an engine's own lines show. */
static OpenRun *end_of_machine(OpenRun *first, OpenRun *end) {
    OpenRun *next = first + 1;
    while (next < end && (next->run.start == first->run.start || !is_real(next)))
        next++;
    return next;
}

static void share_facts(OpenRun *first, OpenRun *end) {
    for (size_t i = 0; i < COUNT_OF(FACTS_BESIDE_A_LOG); i++) {
        FactName name = FACTS_BESIDE_A_LOG[i];
        const OpenRun *source = first;
        while (source + 1 < end && isnan(fact(&source->run.facts, name)))
            source++;
        for (OpenRun *open = first; open < end; open++)
            copy_if_unknown(&open->run.facts, name, &source->run.facts.facts[name]);
    }
}

/* A server that wraps an engine loads many models. A bare engine mostly loads one, so its second load is
 * likely someone else's. */
static void weaken_inherited_gpus(OpenRun *open) {
    Facts *facts = &open->run.facts;
    if (!open->inherits_gpus)
        return;
    if (log_format_of(facts->engine)->wraps) {
        if (fact(facts, FACT_GPUS) > 0) {
            facts_copy(facts, FACT_GPU_NAMED, &facts->facts[FACT_GPUS]);
            facts->facts[FACT_GPU_NAMED].value = 1;
        }
    } else {
        if (fact(facts, FACT_GPUS) > 0)
            facts_set(facts, FACT_GPU_NAMED, NAN, NULL);
        facts_set(facts, FACT_VRAM_FREE, NAN, NULL);
    }
    facts_set(facts, FACT_GPUS, NAN, NULL);
}

static void read_failures(Facts *facts, bool text_has_load) {
    bool found_none = fact(facts, FACT_FOUND_NO_GPU) == 1;
    /* A build for the CPU complains even when it is asked for 0 layers. Ollama asks even its CPU runner for
     * layers, so on a machine without a GPU that runner complains too. */
    if (fact(facts, FACT_ASKED_GPU_LAYERS) == 0)
        copy_if_unknown(facts, FACT_CPU_ONLY, &facts->facts[FACT_GPU_NOT_BUILT]);
    else if (!found_none)
        copy_if_unknown(facts, FACT_GPU_UNUSABLE, &facts->facts[FACT_GPU_NOT_BUILT]);
    /* Every machine without a GPU prints this. But whoever pastes it without a load is asking about it. */
    if (found_none && !text_has_load)
        copy_if_unknown(facts, FACT_GPU_SKIPPED, &facts->facts[FACT_FOUND_NO_GPU]);
    copy_if_unknown(facts, FACT_CPU_ONLY, &facts->facts[FACT_FOUND_NO_GPU]);
}

void attribute_gpus(OpenRun *runs, size_t count) {
    OpenRun *end = runs + count;
    bool one_machine = end_of_machine(runs, end) == end, has_load = false;
    for (OpenRun *first = runs; first < end; first = end_of_machine(first, end))
        share_facts(first, end_of_machine(first, end));
    for (const OpenRun *open = runs; open < end; open++)
        has_load |= open->loaded || open->run.shows_load;
    for (OpenRun *open = runs; open < end; open++) {
        Facts *facts = &open->run.facts;
        weaken_inherited_gpus(open);
        copy_if_unknown(facts, one_machine ? FACT_GPUS : FACT_GPU_NAMED, &facts->facts[FACT_GPU_LISTED]);
        read_failures(facts, has_load);
    }
}
