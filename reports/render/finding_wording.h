/* The wording of findings. The caller frees every returned text. */
#pragma once

#include "results/record/run.h"

/* One line with the finding's code, evidence and remedy. A cause also says how certain it is, and how large.
 */
char *finding_text(const Finding *finding);
/* The same without the remedy. */
char *finding_evidence_text(const Finding *finding);
/* Adds a line for each finding. Those that have their code and their remedy in common share one line. */
void notes_add_findings(Strings *notes, const Findings *findings);
/* The same for a run's findings, where what holds for every target is said once. */
void notes_add_run_findings(Strings *notes, const Run *run);
