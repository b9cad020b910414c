/* Finds an engine that says it uses a slow kernel, or whose GPU lacks a kernel that each layer needs. */
#include <math.h>

#include "harness/explain/rules/offload.h"

/* The engine's warning is true, but it does not say how much of the time goes there. */
static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    if (uses_only_cpu(facts))
        return;
    if (fact(facts, FACT_SLOW_KERNEL) == 1)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_SLOW_KERNEL),
                         warned_remedy(context, "slow-kernel", FACT_SLOW_KERNEL), "%s",
                         meaning_of(facts, FACT_SLOW_KERNEL, "it warns of a slow kernel"));
    else if (layers_visit_cpu(facts) && !uses_flash_attention(facts))
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_GPU_LAYERS, FACT_GRAPH_SPLITS),
                         remedy_for(context, "slow-kernel", 0),
                         "every layer is on the GPU, yet a forward pass has %.0f pieces, so its layers run "
                         "some operation on the CPU",
                         fact(facts, FACT_GRAPH_SPLITS));
}

const Rule SLOW_KERNEL_RULE = {.code = "slow-kernel", .apply = apply, .is_announced = true};
