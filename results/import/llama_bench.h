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
/* Either name may be NULL. */
void llama_bench_set_hardware(SummaryResult *result, const char *cpu, const char *gpu);

/* Reads a table's name of a test, such as "pp512", "tg 128" or "pp512+tg128 @ d4096". */
bool llama_bench_read_test(const char *cell, CaseDimensions *dimensions);
/* Reads "4120.55 ± 31.20". The ± is often garbled, so any run of non-digits stands for it. The deviation is
 * NaN if it is missing or cut short. */
bool llama_bench_read_rate(const char *cell, double *mean, double *deviation);

/* Records a setting, by its JSON name or its Markdown heading. The setting also becomes one of the target's
 * parameters, which key its series, if it is not at its default. For a setting whose default is not known
 * here, `is_parameter` decides. */
void llama_bench_add_setting(SummaryResult *result, const char *name, const char *value, bool is_parameter);
/* Records the settings in a line such as "n_kv_max = 512, n_batch = 2048", or in the members of `object`
 * before `key`. llama-batched-bench and llama-sweep-bench print them so. */
void llama_bench_add_settings_line(SummaryResult *result, const char *line);
void llama_bench_add_settings_before(SummaryResult *result, const cJSON *object, const char *key);
/* Makes a parameter of any other setting that varies among neighbouring tests of one build and model. */
void llama_bench_add_swept_parameters(SummaryResult *results, size_t count);
