/* Keeps the job's secrets from a change's builds and engines. */
#pragma once

#include "common/util/buf.h"

/* Removes variables from this process's environment: each one that looks like a secret by its name or its
 * value, and each one whose value contains such a secret. Those named in `granted` stay. The names of the
 * removed ones are added to `withheld`. */
void withhold_secrets(const Strings *granted, Strings *withheld);
