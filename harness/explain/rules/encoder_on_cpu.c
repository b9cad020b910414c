/* Finds a multimodal model whose encoder is on the CPU, although its language model is not. */
#include <math.h>
#include <stdio.h>

#include "harness/explain/rules/offload.h"

/* A GPU encodes even a large image in less. */
#define SLOW_IMAGE_MS 5000

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double ms = fact(facts, FACT_ENCODER_MS);
    if (uses_only_cpu(facts))
        return;
    bool has_gpu = has_gpu_buffers(facts) || fact(facts, FACT_GPUS) > 0 || fact(facts, FACT_GPU_NAMED) == 1 ||
                   fact(facts, FACT_ASKED_GPU_LAYERS) > 0;
    if (isnan(fact(facts, FACT_ENCODER_ON_CPU)) && ms >= SLOW_IMAGE_MS && has_gpu)
        rule_add_finding(context, false, NAN, LOG_LINES_OF(FACT_ENCODER_MS),
                         remedy_for(context, "encoder-on-cpu", 0),
                         "it took %.0f ms for an image, as an encoder on the CPU does", ms);
    if (fact(facts, FACT_ENCODER_ON_CPU) != 1)
        return;
    char cost[48] = "";
    if (ms > 0)
        snprintf(cost, sizeof cost, ", and took %.0f ms for an image", ms);
    rule_add_finding(context, has_gpu_buffers(facts) && ms > 0, NAN,
                     LOG_LINES_OF(FACT_ENCODER_ON_CPU, FACT_ENCODER_MS),
                     warned_remedy(context, "encoder-on-cpu", FACT_ENCODER_ON_CPU), "%s%s",
                     meaning_of(facts, FACT_ENCODER_ON_CPU, "its encoder runs on the CPU"), cost);
}

const Rule ENCODER_ON_CPU_RULE = {.code = "encoder-on-cpu", .apply = apply, .is_announced = true};
