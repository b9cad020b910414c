/* What the measuring commands share, from their options to their report.
 *
 * Order: job_read, adding targets to `specs`, job_prepare, then job_compare or, for each case, job_add_case,
 * the measuring and job_save_case; and always job_finish. A Job must not be moved. */
#pragma once

#include "common/base/program.h"
#include "harness/measure/comparison.h"
#include "harness/target/spec.h"
#include "reports/report.h"
#include "results/store/store.h"
#include "suites/suite.h"

typedef struct {
    Settings settings;
    Strings cases;
    const char *format, *config;
    int64_t seed; /* negative for a fresh one */
} JobOptions;

#define JOB_DEFAULTS                                                                                         \
    { .seed = -1 }

extern const Option JOB_OPTIONS[];

typedef struct {
    const JobOptions *options;
    const ReportFormat *format;
    Project project;
    Settings settings; /* the options over the project's defaults */
    Pairing pairing;
    Suite suite; /* with each case's thresholds settled */
    TargetSpecs specs;
    Store store;
    Prompts prompts;
    Run run;
    Bench bench;
    Target *targets;
    Side *sides; /* one for each spec */
    size_t prepared;

} Job;

/* Reads the project and the suite. It changes nothing on disk. */
bool job_read(Job *job, const char *command, RunKind kind, const JobOptions *options,
              const char *default_suite, Error *err);
/* Opens the store, then fetches and builds what the targets need. */
bool job_prepare(Job *job, Error *err);
/* For `count` sides from `first`. The pointer holds until the next case is added. */
Measurement *job_add_case(Job *job, const Case *spec, size_t first, size_t count);
/* Summarises and saves a case that has been measured. */
bool job_save_case(Job *job, Measurement *measurement, Error *err);
/* Compares the first two sides on the suite, and saves each case. See Rules for `calibration_s`. */
bool job_compare(Job *job, double calibration_s, Error *err);
/* Stops the targets, saves the samples of unfinished cases, writes the report and releases the job. Returns
 * the exit status. */
int job_finish(Job *job, bool ok, Call *call);
