#include "harness/measure/measure_context.h"

void measure_context_init(MeasureContext *measuring, Run *run, const Prompts *prompts, double timeout_s,
                          const Progress *progress) {
    *measuring =
        (MeasureContext){.run = run, .prompts = prompts, .timeout_s = timeout_s, .progress = progress};
}

size_t measure_context_reserve(MeasureContext *measuring, const Case *spec) {
    measuring->requests += case_requests(spec);
    return measuring->requests - case_requests(spec);
}

Request measure_context_request(const MeasureContext *measuring, const Case *spec, size_t number) {
    return case_request(spec, measuring->prompts, measuring->run->seed, number);
}
