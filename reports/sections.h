/* The parts of a page, one file for each kind of run, and what they share. Returned texts are the caller's.
 */
#pragma once

#include "reports/page.h"

/* Each adds the titles and tables, and begins the notes with its own lines. It returns the closing sentence,
 * which is only used if the run finished, or NULL. */
char *section_figures(Page *page, const Run *run, Strings *notes);
char *section_comparison(Page *page, const Run *run, Strings *notes);
char *section_calibration(Page *page, const Run *run, Strings *notes);

/* The closing sentence of a finished comparison. */
char *verdict_sentence(const Run *run);
char *interval_text(Slowdown slowdown);

/* The pointer holds until the next block is added. */
Strings *page_add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns);
/* A table that starts with these headings, which end with NULL. */
Strings *page_add_table(Page *page, const char *const *headings, size_t text_columns);
/* Links the latest cell, and takes `url`, which may be NULL. */
void page_link(Page *page, char *url);
/* Takes the chart, and returns its caption, which begins with its title. */
Strings *page_add_chart(Page *page, Chart *chart);
void page_add_title(Page *page, const Subject *subject, const char *role);
/* A line for each pairing that was used, with its cases and its reason. */
void notes_add_pairings(Strings *notes, const Run *run);

/* One line, with its code and, for a cause, how sure it is and what it costs. */
char *finding_text(const Finding *finding);
void notes_add_findings(Strings *notes, const Findings *findings);

/* What the GPU figures are of, their phases and any throttling; or why there are none. */
void notes_add_gpus(Strings *notes, const Run *run);

/* At least three significant digits, and never an exponent. */
char *number_text(double value);
/* Rounded up to what a person would say, and what --budget reads: "40s", "7m" or "2h". */
char *duration_text(double seconds);
