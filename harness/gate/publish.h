/* Hands a result to everyone who waits for it: the terminal, files, the job's page and the forge. */
#pragma once

#include "ci/post.h"
#include "reports/gate/outcome.h"

typedef struct {
    const char *result, *junit, *name;
    double forge_timeout_s;
    bool no_post;
} PublishOptions;

extern const Option PUBLISH_OPTIONS[];

bool publish_check(const PublishOptions *options, Error *err);
Forge publish_forge(const PublishOptions *options, const Ci *ci);
/* Adds what the result means to its `gate` member. */
void publish_settle(cJSON *result);
/* Returns the exit status, which the forge cannot change. */
int publish(const cJSON *result, const PublishOptions *options, const Ci *ci, const ReportFormat *format,
            Call *call);
