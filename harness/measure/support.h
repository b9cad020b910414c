/* Whether a target can serve a case. Some workloads try a feature that a target may lack, such as JSON
 * schemas. That shows in what the target says of itself, or in its refusal of the case's first request. */
#pragma once

#include "harness/measure/running_target.h"

/* Fails with ERROR_REFUSED if what is known of the target so far shows that it cannot serve the case. */
bool support_check(const RunningTarget *side, const Case *spec, Error *err);
/* Fails with ERROR_REFUSED if the target's first sample of the case shows that it ignores the feature. */
bool support_check_sample(const Case *spec, const Sample *sample, Error *err);
/* Whether this failure may only mean that the target lacks what the case tries. `result` has the target's
 * samples of the case. */
bool support_explains_failure(const Case *spec, const Result *result, const Error *err);
/* The reason in a failure of the target, without its name and its log. The caller frees it. */
char *support_reason(const RunningTarget *side, const Error *err);
