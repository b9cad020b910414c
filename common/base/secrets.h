/* Keeps credentials out of what is stored and reported. */
#pragma once

/* A copy of `text` (NULL for NULL) with "***" in place of: the value of an assignment, option or JSON
 * member named like a key, token, secret or password; a bearer token; a URL's password; and the value
 * of any environment variable with such a name. Valid JSON stays valid. */
char *secrets_redact(const char *text);
