/* The part of paste.h that repairs single characters. Both results are the caller's to free. */
#pragma once

#include <stddef.h>

/* From any mixture of UTF-8 and Latin-1 to valid UTF-8 without NULs. */
char *characters_decode(const char *bytes, size_t size);
/* One line of that, without its colour codes, markup, escapes and look-alikes. */
char *characters_mend(const char *line);
