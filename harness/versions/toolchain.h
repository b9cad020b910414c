/* The compilers with which revisions are built. */
#pragma once

#include "common/util/buf.h"

/* A text that changes when the compilers, their variables or the GPUs do, so that a build from before is
 * neither compared with a new one nor continued. It is read once, and lasts until the program ends. */
const char *toolchain_description(void);
/* Appends the shell commands that make a build which follows them use ccache. */
void toolchain_add_object_cache(Buf *script);
