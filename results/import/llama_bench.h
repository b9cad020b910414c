/* What the importers of llama-bench's Markdown, CSV, JSON and SQL share. llama-bench calls one row a
 * "test". */
#pragma once

#include "results/import/importer.h"

/* Adds one test from an object with llama-bench's JSON members, whose numbers may be strings. Any other
 * object adds nothing. */
void llama_bench_add_test(SummaryTable *summary, const cJSON *test, size_t at);
/* Sets the figure and its interval from the mean and the standard deviation of the test's rates. The result's
 * dimensions must be set first. `repetitions` is 0 if it is not known. */
void llama_bench_set_rate(SummaryResult *result, double mean, double deviation, size_t repetitions);

/* Records a setting, by its JSON name or its Markdown heading. The setting also becomes one of the target's
 * parameters, which key its series, if it is not at its default. For a setting whose default is not known
 * here, `is_parameter` decides. */
void llama_bench_add_setting(SummaryResult *result, const char *name, const char *value, bool is_parameter);
void llama_bench_add_json_setting(SummaryResult *result, const cJSON *member);
/* Makes a parameter of any other setting that varies among neighbouring tests of one build and model. */
void llama_bench_add_swept_parameters(SummaryTable *summary);
