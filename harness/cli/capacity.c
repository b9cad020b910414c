/* `tokpace capacity`: searches for the highest rate of requests at which a server meets its goals. */
#include "reports/commands/capacity.h"

#include <inttypes.h>

#include "common/util/alloc.h"
#include "harness/capacity/capacity_search.h"
#include "harness/cli/commands.h"
#include "results/stats/summary/rate_search.h"
#include "results/store/capacities.h"

#define USUAL_BUDGET_S 900.0

typedef struct {
    JobOptions job;
    double attainment_pct, precision_pct;
} Options;

static const Option OWN[] = {
    {"attainment", "PCT", OPTION_PERCENT, offsetof(Options, attainment_pct),
     "how many of the requests must be within the goals (90)", 50, 99.9},
    {"precision", "PCT", OPTION_PERCENT, offsetof(Options, precision_pct),
     "how narrow a bracket is enough (10)", 3, 100},
    {0},
};

typedef struct {
    Case *cases; /* the suite's, as they were before they got a load */
    Capacity *searches;
    size_t search_count;
} Searches;

/* The suite's cases become cases under load, so that the targets are prepared and checked as servers. */
static bool read_cases(Job *job, double attainment_pct, Searches *all, Error *err) {
    all->cases = xcalloc(job->suite.case_count, sizeof *all->cases);
    size_t fewest = rate_fewest_requests(attainment_pct);
    for (size_t i = 0; i < job->suite.case_count; i++) {
        const Case *spec = &all->cases[i];
        all->cases[i] = job->suite.cases[i];
        if (case_is_under_load(spec))
            return FAIL(
                err,
                "the search chooses the load, so give a case without one, such as pp512+tg128, and not %s",
                spec->name);
        if (spec->endurance || !capacity_case(spec, "@c1", &job->suite.cases[i], err))
            return FAIL(err, "the case %s cannot be sent at a rate; give one such as pp512+tg128",
                        spec->name);
        if (spec->load.requests && (size_t)spec->load.requests < fewest)
            return FAIL(err,
                        "the case %s has requests = %" PRId64
                        ", but rounds of at least %zu are needed to prove that %g%% meet the goals",
                        spec->name, spec->load.requests, fewest, attainment_pct);
    }
    return true;
}

static bool search_all(Job *job, const Options *options, Searches *all, Error *err) {
    /* The project's budget is sized for comparing two targets, so only the command line's counts. */
    job->run.budget_s = options->job.settings.budget_s > 0 ? options->job.settings.budget_s : USUAL_BUDGET_S;
    bool ok = true;
    for (size_t side = 0; ok && side < job->specs.count; side++) {
        for (size_t i = 0; ok && i < job->suite.case_count; i++) {
            Capacity *capacity = PUSH(all->searches, all->search_count);
            *capacity = (Capacity){side, all->cases[i], options->attainment_pct,
                                   .precision_pct = options->precision_pct};
            ok = capacity_search(job, capacity, job->run.budget_s, err);
            /* The row names the target, which is stored with its first case. */
            Error later;
            if (job->run.measurement_count > capacity->first_measurement &&
                job->run.measurements[capacity->first_measurement].complete && !job->unstored &&
                !capacities_add(&job->store, job->run.id, all->search_count - 1, capacity, ok ? err : &later))
                ok = false;
        }
        running_target_stop(&job->sides[side]);
    }
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Job job;
    Searches all = {0};
    bool ok = job_read(&job, "capacity", RUN_FIGURES, &options->job, "capacity", err) &&
              read_cases(&job, options->attainment_pct, &all, err) &&
              (call->operands.count || target_specs_add(&job.specs, NULL, &job.project, err));
    for (size_t i = 0; ok && i < call->operands.count; i++)
        ok = target_specs_add(&job.specs, call->operands.items[i], &job.project, err);
    ok = job_end_run(&job, ok && job_prepare(&job, err) && search_all(&job, options, &all, err), err);
    RunReport report = job_report(&job, ok, err);
    if (run_has_results(&job.run))
        report_capacity(job.format, &report, all.searches, all.search_count, &call->output);
    for (size_t i = 0; i < all.search_count; i++)
        capacity_release(&all.searches[i]);
    free(all.searches);
    free(all.cases);
    job_release(&job);
    return status_of(ok);
}

const Command CAPACITY_COMMAND = {
    .name = "capacity",
    .summary = "find the highest rate of requests that meets the latency goals",
    .operands = "[TARGET...]",
    .max_operands = SIZE_MAX,
    .description =
        "Sends a server requests at random times, and searches for the highest rate at which it keeps up\n"
        "and --attainment of them meet --goal-ttft and --goal-gap. It overloads the server on the way.\n"
        "Targets are written as for 'run', and cases without a load ('capacity' is the default suite).\n\n"
        "The answer is a bracket: the highest rate that is proven to meet the goals, and the lowest that is\n"
        "proven not to. It comes with a plot of throughput against latency. --budget is the time for each\n"
        "target and case (15m).",
    .example = "  tokpace capacity http://localhost:8080 --case pp512+tg128 --goal-ttft 500ms",
    .options = (const OptionGroup[]){{SETTINGS_OPTIONS, offsetof(Options, job.settings)},
                                     {JOB_OPTIONS, offsetof(Options, job)},
                                     {OWN, 0},
                                     {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS, .attainment_pct = 90, .precision_pct = 10},
    .options_size = sizeof(Options),
    .run = run,
};
