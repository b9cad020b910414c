/* Names a frame so that two builds agree on it, and says what kind of code it is. */
#pragma once

#include "results/record/profile.h"

/* A symbol as its source spells it: C++ and Rust are demangled, without parameters, and a compiler's clone of
 * a function gets the function's name. The caller frees it. Linux only. */
char *frame_name_of_symbol(const char *symbol);
/* The name for code that has no symbol: its file's name in brackets, without a version. The caller frees it.
 */
char *frame_name_of_file(const char *path);
/* Makes a name fit for a Frame, and frees `name`. The caller frees the result. */
char *frame_name_clean(char *name);
/* `path` is the file that holds the function. */
FrameKind frame_kind(const char *name, const char *path);
