/* Writes the text of a new tokpace.ini from the files in suites/templates. There, each key is explained and
 * has an example that is commented out, as in "; key = example". */
#pragma once

#include "common/util/buf.h"

/* What the options of `init` say about the user's engine. Any member may be NULL. */
typedef struct {
    const char *url, *start, *build, *model;
} StarterTarget;

/* Appends everything that comes before the first target. `model` may be NULL. */
void starter_add_defaults(const char *model, Buf *text);
/* Appends [target mine]. Without a URL or a start command, the whole section is commented out. */
void starter_add_target(const StarterTarget *target, Buf *text);
