/* Installs with pip, for each source whose releases are Python packages. */
#pragma once

#include "harness/versions/builder.h"

bool pip_check_tools(Error *err);
/* Makes env in the build's folder, with `package` in it. `extras` are further arguments, or NULL. */
bool pip_install(Build *build, const char *package, const char *extras, Error *err);
