/* The shell scripts in suites/presets/scripts, which a target's commands reach as "$TOKPACE_SCRIPTS"/NAME.sh.
 * They are compiled in, and so get a folder in the cache when they are needed. */
#pragma once

#include "common/util/error.h"
#include "common/util/hash.h"

/* `command` may be NULL. */
bool preset_scripts_are_used(const char *command);
/* Of all the scripts. A build that uses them must not be reused once this has changed. */
Hash preset_scripts_hash(void);
/* Writes the scripts, and sets the variable for this process and its children. */
bool preset_scripts_provide(Error *err);
