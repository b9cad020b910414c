/* The parts of a run's page. Each kind of run has a section in a file of its own. The caller frees every
 * returned text. */
#pragma once

#include "reports/render/page.h"
#include "reports/render/wording.h"

/* A section adds its titles and tables to the page, and its own lines to `notes`. It returns the page's
 * closing sentence, or NULL for none. That sentence is shown only if the run finished. */
char *section_figures(Page *page, const Run *run, Strings *notes);
char *section_comparison(Page *page, const Run *run, Strings *notes);
char *section_calibration(Page *page, const Run *run, Strings *notes);

/* The closing sentence of a finished comparison. */
char *verdict_sentence(const Run *run);
/* Whether any row of a comparison's table has a threshold other than the run's general one. */
bool comparison_thresholds_vary(const Run *run);

/* The short name of one of several targets in a table: A, B and so on. */
char *target_letter(size_t target_index);
/* Names a target, its model, its engine and its settings. `role` comes first, as in "base: ". */
void page_add_title(Page *page, const TargetInfo *info, const char *role);
/* A line for each pairing that was used, with its cases and its reason. */
void notes_add_pairings(Strings *notes, const Run *run);

/* Says which devices the GPU figures are from, how busy they were in each phase, and whether they were
 * throttled. If there are no GPU figures, it says why. */
void notes_add_gpus(Strings *notes, const Run *run);
