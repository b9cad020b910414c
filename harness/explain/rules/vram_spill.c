/* Finds more buffers on a GPU than it has memory. Some drivers allow that, and move the excess to the host's
 * memory, from where every token must fetch it. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* The free memory that a driver reports is only about right. */
#define LEAST_EXCESS 1.02

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    double used = fact(facts, FACT_DEVICE_USED), room = fact(facts, FACT_DEVICE_ROOM);
    if (room > 0 && used > LEAST_EXCESS * room && fact(facts, FACT_OUT_OF_MEMORY) != 1)
        rule_add_finding(
            context, false, NAN, LOG_LINES_OF(FACT_DEVICE_ROOM, FACT_DEVICE_USED),
            remedy_for(context, "vram-spill", used - room),
            "it put %.0f MiB on a GPU that had room for %.0f, so the rest is in the host's memory", used,
            room);
}

const Rule VRAM_SPILL_RULE = {.code = "vram-spill", .apply = apply, .is_announced = true};
