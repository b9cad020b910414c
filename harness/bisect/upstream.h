/* Ties a finished bisection of a well-known engine to that engine's repository. */
#pragma once

#include "harness/bisect/bisect.h"

/* Gives each culprit the link to its changes and, if it is a release, the commands that search inside it.
 * Adds what a bug report needs to the bisection. It does nothing unless a preset knows the target's releases.
 */
void bisector_add_upstream(Bisector *bisector);
