/* The parts of a run's page, one file for each kind of run, and what they share. Returned texts are the
 * caller's. */
#pragma once

#include "reports/render/page.h"
#include "reports/render/wording.h"

/* Each adds the titles and tables, and begins the notes with its own lines. It returns the closing sentence,
 * which is only used if the run finished, or NULL. */
char *section_figures(Page *page, const Run *run, Strings *notes);
char *section_comparison(Page *page, const Run *run, Strings *notes);
char *section_calibration(Page *page, const Run *run, Strings *notes);

/* The closing sentence of a finished comparison. */
char *verdict_sentence(const Run *run);
/* Whether any row of its table has a threshold of its own. */
bool comparison_thresholds_vary(const Run *run);

void page_add_title(Page *page, const TargetInfo *info, const char *role);
/* A line for each pairing that was used, with its cases and its reason. */
void notes_add_pairings(Strings *notes, const Run *run);

/* What the GPU figures are of, their phases and any throttling; or why there are none. */
void notes_add_gpus(Strings *notes, const Run *run);
