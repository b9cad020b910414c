/* Undoes what terminals, log collectors and web pages do to a log. */
#pragma once

#include <stddef.h>

/* Does what paste_repair does. It also joins lines that a terminal broke at its edge, and reads the escapes
 * of JSON, HTML and Markdown. Returns the text to search, for the caller to free. */
char *log_repair(const char *bytes, size_t size);
