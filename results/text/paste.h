/* Text as people paste it into reports, made plain again. */
#pragma once

#include "common/util/buf.h"

/* Reads a file, or standard input for "-". UTF-16 becomes UTF-8, and other bytes stay. `bytes` must be empty.
 */
bool paste_read(const char *path, Buf *bytes, Error *err);
/* What to call that path in a message. */
const char *paste_name(const char *path);

/* Returns valid UTF-8 to be freed, whose only control characters are tab and LF. It undoes: NULs, Latin-1
 * and double encoding; CR line ends; a terminal's wrapping; colour codes, raw or spelt out; JSON log records
 * and their escapes; HTML entities, Markdown marks and typographic characters; and the usual quote marks and
 * log prefixes.
 *
 * Joined lines, changed spacing and unknown prefixes cannot be undone, and a number's locale is only known
 * where it is read. So search the result with scan.h, and never rely on where a line starts. */
char *paste_repair(const char *bytes, size_t size);
