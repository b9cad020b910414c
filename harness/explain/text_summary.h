/* Says what was understood of a text: its engines, hardware, runs and timings. */
#pragma once

#include "harness/explain/logs/log.h"
#include "results/record/explanation.h"

/* Gives the explanation one TextRun for each of the log's runs, in the same order. If two requests differ in
 * speed, it also sets the verdict, and the settings in which their runs differ. */
void summarise_text(const char *name, const LogText *log, Explanation *explanation);
