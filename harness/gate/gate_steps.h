/* The state of one gate, and the steps that gate_run takes. Only the files of this folder use it. */
#pragma once

#include "ci/change.h"
#include "harness/job/job.h"
#include "results/gate/result.h"

typedef struct {
    Change change;
    Job job;
    GateSettings settings; /* the command line over the base's [gate]; it borrows the lists of both */
    TargetSpecs target;    /* exactly one, as the base defines it */
    Recipes recipes;       /* how each commit builds and starts that target */
    char *head_version;    /* the head's commit, or a snapshot that includes uncommitted changes */
    cJSON *acceptance;     /* the label or trailer that would accept a slowdown, or NULL */
    Strings withheld;      /* the variables that were kept from builds and engines */
    Strings notes;         /* sentences for the report */

    /* How the gate ended. */
    bool filtered;           /* the path filters leave nothing to measure */
    const char *skip_reason; /* why nothing was compared, where that is no error; or NULL */
    GateFault fault;
    Verdict verdict; /* of the comparison, if that finished; otherwise VERDICT_SAME */
    cJSON *report;   /* the comparison's JSON, or NULL if nothing was measured */
} Gate;

/* Records whose fault an error is. Returns false, for `return gate_blame(...)`. */
static inline bool gate_blame(Gate *gate, GateFault fault) {
    gate->fault = fault;
    return false;
}

/* gate_config.c: Reads the project, the suite and the target from the base, and checks the head's. */
bool gate_read_config(Gate *gate, const JobOptions *options, Error *err);
/* gate_config.c: Takes secrets out of the environment, except for those that the base grants. */
void gate_withhold_secrets(Gate *gate);
/* gate_measure.c: Compares the head with the base, and with --bisect finds the commit that is slower. */
bool gate_measure(Gate *gate, Error *err);
/* gate_json.c: Takes `gate->report`, and returns it with the member "gate" and without secrets. `failure` is
 * why the gate failed, or NULL. */
cJSON *gate_take_json(Gate *gate, const Ci *ci, const char *failure);
