/* The workflow files that `init --ci` copies into a repository. */
#pragma once

#include "common/util/buf.h"

/* The forges that have templates. Their names may be in any letter case. */
#define TEMPLATE_FORGES "github|gitlab|gitea|forgejo"

/* Writes the files under the folder `top`. If one of them exists and `replaces` is not set, it writes none,
 * unless a source is given to files that were written without one. `report` gets what was written,
 * and what the user must still do with it. `source` is tokpace's git URL, or NULL. */
bool templates_write(const char *forge, const char *top, const char *source, bool replaces, Buf *report,
                     Error *err);
