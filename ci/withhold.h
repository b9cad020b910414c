/* Keeps the job's secrets from a change's builds and engines. */
#pragma once

#include "common/util/buf.h"

/* Takes out of this process's environment each variable that looks like a secret by its name or its value, or
 * that holds such a variable's value, unless it is among `granted`. Adds their names to `withheld`. */
void withhold_secrets(const Strings *granted, Strings *withheld);
