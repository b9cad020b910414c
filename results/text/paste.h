/* Reads the text that people paste into bug reports, and removes what terminals, loggers and Markdown
 * added. */
#pragma once

#include "common/util/buf.h"

enum { LARGEST_PASTE = 512 << 20 }; /* bytes */

/* Reads a file, or standard input if `path` is "-". UTF-16 with a byte order mark becomes UTF-8, and any
 * other bytes stay as they are. `bytes` must be empty. */
bool paste_read(const char *path, Buf *bytes, Error *err);
/* Passes the same input to `take` as it comes, with no conversion and no limit, until `take` fails. */
bool paste_scan(const char *path, bool (*take)(void *context, const void *bytes, size_t size, Error *err),
                void *context, Error *err);
/* What to call `path` in a message. */
const char *paste_name(const char *path);

/* Returns a cleaned copy of `bytes`, to be freed. The copy is valid UTF-8, each of its lines ends with LF,
 * and its only other control character is the tab.
 *
 * - An invalid byte becomes U+FFFD. Typographic spaces, dashes and apostrophes become ASCII ones, and
 *   so do the vertical borders of tables.
 * - Empty lines, colour codes, Markdown's bold and code signs, and well-known log prefixes are removed.
 * - A line that is a JSON log record, such as Docker writes, is replaced by its message.
 *
 * Joined lines, changed spacing and unknown prefixes cannot be undone. So a pattern for the result should
 * allow any white space between words, and should not rely on where a line starts. */
char *paste_repair(const char *bytes, size_t size);
