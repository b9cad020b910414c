/* Puts together and runs shell scripts. A script is a Buf: first the variables that are its input, and then
 * one or more of the files in scripts/, each of which lists the variables that it needs. */
#pragma once

#include "harness/target/target.h"

/* A script that starts by finding GNU's tar, cp and sha256sum, which macOS does not have in its
 * usual path. */
Buf script_with_gnu_tools(void);
/* Appends a line that sets a shell variable to exactly this text. NULL sets it to "". */
void script_set(Buf *script, const char *name, const char *value);
/* Appends scripts/NAME.sh, which must exist. */
void script_add_file(Buf *script, const char *name);
/* Runs the script in `folder`, which is made if need be, with the target's environment, log and build
 * timeout. Then releases the script. Git looks for no repository above `ceiling`, which may be NULL. */
bool script_run(Buf *script, Target *target, const char *folder, const char *ceiling, Error *err);
/* Whether a script that has just failed in `folder` did so by its own fault, and not from a signal or a full
 * disk. */
bool script_is_to_blame(const char *folder);
