/* The files in patterns/, which are compiled in. They are parsed at the first call of any function here, and
 * last until the program ends. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

typedef struct {
    LogFormat *items;
    size_t count;
} LogFormats;

LogFormats log_formats(void);
/* The patterns of all the formats. */
LogPatterns log_patterns(void);
/* The format of an engine's log. For an engine without one, it is the format of the unknown engine. */
const LogFormat *log_format_of(const Preset *engine);
/* Fails with the first mistake in a file, if there is one. */
bool log_formats_check(Error *err);
