/* What a run's report says beyond the metrics, for the workloads that have more: each step of a conversation,
 * and the curve over depth. */
#pragma once

#include "reports/render/page.h"
#include "results/record/run.h"

/* Adds a table of the first token by step, and to `notes` a line for each depth curve. */
void section_workloads(Page *page, const Run *run, Strings *notes);
/* Adds the member "steps" to one item of "results", if its samples have several requests. */
void steps_add_json(cJSON *object, const Result *result);
/* Adds the member "depth_curves" to a run's JSON, if it has any. */
void depth_curves_add_json(cJSON *root, const Run *run);
