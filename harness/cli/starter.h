/* The text of a new tokpace.ini, with its keys explained. */
#pragma once

#include "common/util/buf.h"

/* What the user has told of their engine. Any may be NULL. */
typedef struct {
    const char *url, *start, *build, *model;
} EngineSketch;

/* All but the target. `model` may be NULL. */
void starter_add_defaults(const char *model, Buf *text);
void starter_add_target(const EngineSketch *engine, Buf *text);
