#include "harness/explain/next_steps.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/formats.h"
#include "harness/explain/rules/offload.h"

static void add_once(Strings *steps, const char *step) {
    if (step && !strings_contain(steps, step))
        strings_add(steps, step);
}

static void ask_for_more(const LogRun *run, const TextRun *judged, Strings *steps) {
    const Facts *facts = &run->facts;
    bool shows_buffers = has_gpu_buffers(facts) || fact(facts, FACT_CPU_WEIGHTS) > 0;
    if (!shows_buffers || !run->request_count)
        add_once(steps, log_format_of(facts->engine)->get_log);
    if (uses_only_cpu(facts) && !strings_contain(&judged->codes, "cpu-fallback")) {
        char *remedy = preset_remedy(facts->engine, "gpu-not-reached", 0);
        char *step = xprintf("It runs on the CPU. If its machine has a GPU, that is the cause. %s", remedy);
        add_once(steps, step);
        free(step);
        free(remedy);
    }
}

static double slowest_rate(const Explanation *explanation) {
    double slowest = NAN;
    for (size_t i = 0; i < explanation->figure_count; i++)
        slowest = fmin(slowest, explanation->figures[i].gen_tps);
    return slowest;
}

void suggest_next_steps(const LogText *log, Explanation *explanation) {
    Strings *steps = &explanation->next_steps;
    const char *url = log_format_of(log->engine)->url;
    if (!log->complete)
        strings_add(steps,
                    "The log is so large that only its latest lines of each kind were read, and nothing "
                    "was ruled out. For an earlier run, cut that part out and explain it alone.");
    for (size_t i = 0; i < log->run_count; i++)
        ask_for_more(&log->runs[i], &explanation->runs[i], steps);
    strings_adopt(steps,
                  xprintf("%s 'tokpace explain %s' on its machine, which times each part of a request.",
                          explanation->findings.count ? "Before and after a remedy, run" : "Run",
                          url ? url : "URL"));
    if (explanation->verdict || log->rates.count > 1)
        strings_add(steps,
                    "To find what separates a fast setup from a slow one, run 'tokpace explain FAST SLOW' "
                    "with their URLs or versions. For two versions, 'tokpace bisect FAST SLOW' finds the "
                    "commit.");
    double rate = slowest_rate(explanation);
    char *option = rate >= 0.01 ? xprintf(" --gen-tps %.2f", rate) : xstrdup("");
    strings_adopt(steps, xprintf("Run 'tokpace doctor --model FILE%s' there, for the speed that the hardware "
                                 "allows and the layers that fit.",
                                 option));
    free(option);
}
