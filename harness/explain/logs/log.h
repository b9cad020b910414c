/* Reads the facts in an engine's log, or in a bug report that has a log pasted into it. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

/* Ends with NULL. */
extern const LogFormat *const LOG_FORMATS[];

/* Sets the facts and settings that the text gives, and the engine unless that is known already. If the log
 * has several loads of a model, the last one counts. Returns whether the text is a known engine's log. */
bool log_read_facts(Facts *facts, const char *bytes, size_t size);
