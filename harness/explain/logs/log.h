/* Reading an engine's log, or a bug report with one pasted into it. */
#pragma once

#include "harness/explain/facts/facts.h"

/* Sets the facts and settings that the text gives, and the family unless that is known already. Of several
 * loads of a model, the last counts. Returns whether it recognised anything. */
bool log_read_facts(Facts *facts, const char *bytes, size_t size);
