/* The workflow files that `init --ci` copies into a repository. */
#pragma once

#include "common/util/buf.h"

/* Writes the files under the folder `top`. If one of them exists and `replaces` is not set, it writes none.
 * `report` gets what was written and what the user must still do. `forge` is github or gitlab, in any letter
 * case, and `source` is tokpace's git URL, or NULL. */
bool templates_write(const char *forge, const char *top, const char *source, bool replaces, Buf *report,
                     Error *err);
