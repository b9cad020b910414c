/* What a result leaves on the page of a GitHub job. None of it needs a token. */
#pragma once

#include "ci/environment.h"

/* Appends to the job's summary and to the step's outputs. */
bool job_page_write(const Ci *ci, const cJSON *result, Error *err);
/* The workflow commands that make annotations, if the job takes them. They must reach the log unchanged. */
void job_page_annotations(const Ci *ci, const cJSON *result, Buf *out);
