/* The parts of a run's page. Each kind of run has a section in a file of its own. The caller frees every
 * returned text. */
#pragma once

#include "reports/render/change.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/run_report.h"

/* A section adds its titles and tables to the page, and its own lines to `notes`. */
void section_figures(Page *page, const RunReport *report, Strings *notes);
void section_comparison(Page *page, const RunReport *report, Strings *notes);
void section_calibration(Page *page, const RunReport *report, Strings *notes);

/* Adds a table of how each of several targets compares with the first, if they took turns. */
void section_against_first(Page *page, const Run *run);

/* What a finished comparison found, as in "Regression: ...". It ends with verdict_advice, if there is any. */
char *verdict_sentence(const Run *run);
/* A sentence on what would settle an unsure comparison, or NULL. */
char *verdict_advice(const Run *run);
/* The words before the colon of such a sentence. */
const char *verdict_opening(Verdict verdict);

/* The short name of one of several targets in a table: A, B and so on. */
char *target_letter(size_t target_index);
/* Names a target, its model, its engine and its settings. `role` comes first, as in "base: ". */
void page_add_title(Page *page, const TargetInfo *info, const char *role);
/* A line for each pairing that was used, with its cases and its reason. */
void notes_add_pairings(Strings *notes, const Run *run);

/* Says which devices the GPU figures are from, how busy they were in each phase, and whether they were
 * throttled. If there are no GPU figures, it says why. */
void notes_add_gpus(Strings *notes, const Run *run);
