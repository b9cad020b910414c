/* The interface of an importer, which reads one form of another program's results, and the helpers that
 * importers share. To add a form, write an Importer in a file of its own, declare it here, and list it in
 * import.c. */
#pragma once

#include "common/util/regex.h"
#include "results/import/table_cells.h"
#include "results/record/summary_table.h"
#include "results/text/embedded_json.h"
#include "results/text/limits.h"

/* Every importer sees all of the text, after paste_repair, and adds a result for each that it recognises. It
 * sets the functions for the views that it needs: the plain text, the cells of its tables, or each of its
 * JSON objects. Results that get no figure are dropped afterwards. */
typedef struct {
    const char *name;
    void (*read_text)(SummaryTable *summary, const char *text);
    void (*read_cells)(SummaryTable *summary, const TableCell *cells, size_t count);
    void (*read_object)(SummaryTable *summary, const FoundObject *found);
} Importer;

extern const Importer LLAMA_BENCH_MARKDOWN, LLAMA_BENCH_CSV, LLAMA_BENCH_JSON, LLAMA_BENCH_SQL,
    LLAMA_BATCHED_BENCH, LLAMA_TIMINGS, LLAMA_CLI, LLAMA_SERVER_API, OLLAMA_VERBOSE, OLLAMA_API, VLLM_BENCH,
    GUIDELLM, SPICE_CHAT, COMPARE_LLAMA_BENCH, LLAMA_SWEEP_BENCH, KOBOLDCPP, MISTRAL_RS, SGLANG_BENCH,
    SERVING_CONSOLE, GUIDELLM_CONSOLE, AIPERF, LLMPERF;

/* Adds a result for the target `name`, found at offset `at` of the text. Past MOST_RESULTS it refuses the
 * text and reuses the last result, so the caller needs no check. */
SummaryResult *importer_add(SummaryTable *summary, const char *name, size_t at);
/* Makes the import fail, because reading the text would be a guess or would pass a limit. It frees `why`. The
 * first reason is the one that the user sees. */
void importer_refuse(SummaryTable *summary, char *why);
bool importer_is_refused(const SummaryTable *summary);
/* Adds a warning, unless there is one with the same code. It frees `evidence`, which must read as the rest of
 * a sentence that starts with the file's name. */
void importer_warn(SummaryTable *summary, const char *code, const char *remedy, char *evidence);

/* Where a metric is in a JSON object. Its value is `scale` times the number at `path`, or, if `inverse`,
 * `scale` divided by that number. */
typedef struct {
    const char *path;
    double scale;
    Metric metric;
    bool inverse;
} JsonFigure;

/* Sets each of `figures` that `object` has. The list ends with a zeroed element. */
void importer_set_figures(SummaryResult *result, const cJSON *object, const JsonFigure *figures);
/* The number at `path`, even if it is in quotes, or NaN. */
double importer_number(const cJSON *object, const char *path);
/* Whether `number` can be a count of tokens. */
bool importer_is_count(double number);
/* A mean count of tokens as a whole number, or NaN if it can be none. */
double importer_round_count(double mean);
/* Tokens per second. It is the `printed` rate, unless that is NaN or is just the rounded rate of `tokens` in
 * `time_ms`. It is NaN if the time is zero. */
double importer_rate(double printed, double tokens, double time_ms);
/* Whether the word "eval" at offset `at` is part of "prompt eval", even if the line was wrapped there. */
bool importer_is_prompt_eval(const char *text, size_t at);
/* Sets a request's prompt rate or generation rate, and puts the phase's token count in the case's name. */
void importer_set_phase(SummaryResult *result, Metric metric, double tokens, double rate);
/* For an engine whose counts may include tokens that it did not compute. Withdraws a rate that no hardware
 * reaches, with a warning. Call it after both phases are set. `knows_cached` says that the engine gave its
 * count of cached tokens, and that the prompt's rate leaves them out. */
void importer_reject_impossible_rates(SummaryTable *summary, SummaryResult *result, bool knows_cached);
/* Finds the last match between two offsets. If there is none, `match` has no groups. */
bool importer_find_last(Regex *regex, const char *text, size_t from, size_t to, RegexMatch *match);
/* Sets one of a result's strings to the first group of that match, if there is one. */
void importer_set_from_last(char **field, Regex *regex, const char *text, size_t from, size_t to);
/* Sets when the result was measured. An implausible time is ignored. */
void importer_set_time(SummaryResult *result, double epoch_s);
/* Does the same from a date, which may be NULL. A date that cannot be read gives a finding whose code is
 * UNREAD_DATE. */
extern const char UNREAD_DATE[];
void importer_set_date(SummaryTable *summary, SummaryResult *result, const char *date);
