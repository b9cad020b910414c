/* One form of results. To add one, write an Importer and list it in import.c. */
#pragma once

#include "results/import/table_cells.h"
#include "results/record/summary_table.h"
#include "results/text/limits.h"
#include "results/text/loose_json.h"

/* Every importer sees all of the repaired text, in each way for which it has a function, and adds an entry
 * for each result that it knows. Entries that have no figure are dropped afterwards. */
typedef struct {
    const char *name;
    void (*read_text)(SummaryTable *summary, const char *text);
    void (*read_cells)(SummaryTable *summary, const Cell *cells, size_t count);
    void (*read_object)(SummaryTable *summary, const FoundObject *found);
} Importer;

extern const Importer BENCH_MARKDOWN, BENCH_CSV, BENCH_JSON, BENCH_SQL, BATCHED_BENCH, LLAMA_TIMINGS,
    LLAMA_CLI, LLAMA_SERVER_API, OLLAMA_VERBOSE, OLLAMA_API, VLLM_BENCH, GUIDELLM, SPICE_CHAT;

/* As summary_table_add. Past MOST_RESULTS it refuses the text, and gives the last entry again, emptied. */
SummaryResult *importer_add(SummaryTable *summary, const char *name, size_t at);
/* The text must not be imported, because reading it would be a guess. Takes `why`; the first one counts. */
void importer_refuse(SummaryTable *summary, char *why);
bool importer_is_refused(const SummaryTable *summary);
/* Takes `evidence`, which follows the file's name in a sentence. The first with each code counts. */
void importer_warn(SummaryTable *summary, const char *code, const char *remedy, char *evidence);

/* A metric that is `scale` times the number at `path`, or `scale` divided by it. */
typedef struct {
    const char *path;
    double scale;
    Metric metric;
    bool inverse;
} JsonFigure;

/* Sets those that `object` has. The list ends with a zeroed one. */
void importer_set_figures(SummaryResult *entry, const cJSON *object, const JsonFigure *figures);
/* The number at `path`, even if it is in quotes, or NaN. */
double importer_number(const cJSON *object, const char *path);
/* Whether it can be a count of tokens. */
bool importer_is_count(double number);
/* The rate that was printed, which may be NaN, or else that of `tokens` in `time_ms`. NaN for no time. */
double importer_rate(double printed, double tokens, double time_ms);
/* Whether the "eval" at `at` is that of "prompt eval", in any letter case, even if a log was wrapped there.
 */
bool importer_is_prompt(const char *text, const char *at);
/* Sets one request's rate in one phase, and names the case for the phases that have one. */
void importer_set_phase(SummaryResult *entry, Metric metric, double tokens, double rate);
/* Each leaves the time unknown if it is not one. `text` may be NULL; see dates.h. */
void importer_set_time(SummaryResult *entry, double epoch_s);
void importer_set_date(SummaryTable *summary, SummaryResult *entry, const char *text);
