/* What the measuring commands share, from their options to their report.
 *
 * Order: job_read, adding targets to `specs`, job_prepare, then for each case job_begin_case, the measuring
 * and job_end_case; and always job_finish. A Job must not be moved. */
#pragma once

#include "common/base/program.h"
#include "harness/measure/side.h"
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
    { .settings = SETTINGS_UNSET, .seed = -1 }

extern const Option JOB_OPTIONS[];

typedef struct {
    const JobOptions *options;
    const ReportFormat *format;
    Project project;
    Settings settings; /* the options over the project's defaults */
    Suite suite;
    TargetSpecs specs;
    Store store;
    Prompts prompts;
    Run run;
    Bench bench;
    Target *targets;
    Side *sides; /* one for each spec */
    size_t prepared;
    int64_t case_began_ns;
} Job;

/* Reads the project and the suite. It changes nothing on disk. */
bool job_read(Job *job, const char *command, const JobOptions *options, const char *default_suite,
              Error *err);
/* Opens the store, then fetches and builds what the targets need. */
bool job_prepare(Job *job, Error *err);
/* For `count` sides from `first`. The pointer holds until the next case begins. */
Measurement *job_begin_case(Job *job, const Case *spec, size_t first, size_t count);
/* Summarises and saves the case. If measuring it failed, its samples are still saved. */
bool job_end_case(Job *job, bool measured, Error *err);
/* Stops the targets, writes the report and releases the job. Returns the exit status. */
int job_finish(Job *job, bool ok, bool compared, Call *call);
