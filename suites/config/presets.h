/* What `tokpace init` knows of other people's engines. A new engine is one row. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    const char *name;
    const char *signature_file; /* a file that only its source tree has */
    const char *build, *artifacts;
    const char *built, *installed; /* what {program} stands for in its source tree, and elsewhere */
    const char *keys;              /* the rest of its section, and any further ones */
} Preset;

void preset_names(Strings *names);
const Preset *preset_named(const char *name, Error *err);
/* The one whose source tree is the current folder, or NULL. */
const Preset *preset_of_tree(void);
/* Appends its sections, which build the engine if the current folder is its source tree. Unless the project
 * `has_model`, an engine that cannot read the default one gets its own. */
void preset_write(const Preset *preset, bool has_model, Buf *text);
