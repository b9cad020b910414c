/* Says what to do after `explain` has read a text: the log to get, or the command to run. */
#pragma once

#include "harness/explain/logs/log.h"
#include "results/record/explanation.h"

/* Adds at least one step. Call it once the explanation has its findings and its verdict. */
void suggest_next_steps(const LogText *log, Explanation *explanation);
