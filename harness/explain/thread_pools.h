/* Libraries such as OpenMP, MKL and OpenBLAS start threads that an engine neither counts nor reports. This
 * experiment finds out whether they make the gap between two targets, by limiting each pool to one thread.
 *
 * Call pool_experiment_plan while the comparison's run is in the job, and pool_experiment_run once that run
 * has ended and its findings are in the explanation. */
#pragma once

#include "harness/job/job.h"
#include "results/record/explanation.h"

typedef struct {
    bool applies;
    /* The comparison's largest gap. */
    Case spec;
    Metric metric;
    size_t slow_side;
    double slowdown_pct;
    const Preset *engine; /* of the slow side */
} PoolExperiment;

PoolExperiment pool_experiment_plan(const Job *job, const Facts facts[2]);
/* Replaces the job's run, takes about `budget_s`, and updates the findings. An experiment that fails is only
 * noted; an interrupt is the one error. */
bool pool_experiment_run(const PoolExperiment *experiment, Job *job, double budget_s,
                         Explanation *explanation, Error *err);
