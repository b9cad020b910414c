/* What all forms of llama-bench's results share. */
#pragma once

#include "results/import/importer.h"

/* Adds one test from its JSON members, which may all be text. An object that is no test adds nothing. */
void bench_add_test(SummaryTable *summary, const cJSON *test, size_t at);
/* Sets the figure from the mean and the s.d. of the test's rates. `repetitions` is 0 if it is not known. */
void bench_set_rate(SummaryResult *entry, double mean, double deviation, size_t repetitions);

/* Records a setting by its JSON or Markdown name. It is a parameter too if it is not at its default or, for
 * one that is not known here, if it was `asked` for. */
void bench_add_setting(SummaryResult *entry, const char *name, const char *value, bool asked);
void bench_add_json_setting(SummaryResult *entry, const cJSON *member);
/* Makes a parameter of any other setting that varies between neighbouring tests of one build and model. */
void bench_mark_sweeps(SummaryTable *summary);
