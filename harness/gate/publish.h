/* Sends a gate's result everywhere that it is wanted: the terminal, files, the job's page and the forge. */
#pragma once

#include "ci/post.h"
#include "reports/gate/gate_report.h"

typedef struct {
    const char *result, *junit; /* files to write, or NULL */
    const char *name;           /* tells this gate from others on the same pull request, or NULL */
    double forge_timeout_s;     /* 0 for the default */
    bool no_post;
} PublishOptions;

extern const Option PUBLISH_OPTIONS[];

bool publish_check(const PublishOptions *options, Error *err);
/* A client of the job's forge. Its --forge-timeout counts from this call. */
Forge publish_forge(const PublishOptions *options, const Ci *ci);
/* Writes the outcome into the result's JSON as "gate.outcome", for scripts to read. Call it after the last
 * change to the result, before that is stored or published. */
void publish_record_outcome(GateResult *result);
/* Returns the command's exit status. A failure to reach the forge is only a warning, and does not
 * change it. */
int publish(const GateResult *result, const PublishOptions *options, const Ci *ci, const ReportFormat *format,
            Call *call);
