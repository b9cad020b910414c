/* What a result leaves on the page of a GitHub job: a summary, step outputs and annotations. None of it needs
 * a token, so it works for a fork's pull request too. */
#pragma once

#include "ci/environment.h"
#include "results/gate/result.h"

/* Appends to the job's summary and to the step's outputs, if the job has files for them. */
bool job_page_write(const Ci *ci, const GateResult *result, Error *err);
/* Appends the workflow commands that make annotations, or nothing outside GitHub Actions. The caller must
 * print them unchanged. */
void job_page_annotations(const Ci *ci, const GateResult *result, Buf *out);
