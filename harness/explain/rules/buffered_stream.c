/* Finds a stream that a proxy or the engine holds back, and then delivers in bursts. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/rules/rule.h"

static void apply(RuleContext *context) {
    const Timings *timings = &context->facts->timings;
    for (const Timing *timing = timings->items; timing < timings->items + timings->count; timing++) {
        context->ruled_out |= timing->tokens >= 8 && timing->burst > 0;
        if (!timing_is_buffered(timing))
            continue;
        bool driver = text_equal(context->facts->run->targets[context->facts->target_index].kind, "driver");
        rule_add_finding(context, true, NAN, NULL,
                         xstrdup(driver ? "Flush after each token."
                                        : "Turn off buffering and compression in each proxy, as with nginx's "
                                          "'proxy_buffering off', and flush each event."),
                         "the %.0f tokens of %s came about %.0f at a time, and the first after %.0f ms",
                         timing->tokens, timing->measurement->spec.name, timing->burst, timing->first_ms);
        return;
    }
}

const Rule BUFFERED_STREAM_RULE = {"buffered-stream", apply};
