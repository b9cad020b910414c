/* Keeps credentials out of what is stored and reported. */
#pragma once

#include "common/util/buf.h"

/* The key that tokpace sends to servers, and that the bundled engine's servers ask for. */
#define API_KEY_VARIABLE "TOKPACE_API_KEY"

/* The value of an environment variable, or NULL. From now on it is a secret, whatever its name. */
const char *secrets_from_environment(const char *name);
/* Takes a variable out of this process's environment, and so its children's. If `secret`, its value stays
 * one, and every variable that contains it goes too. */
void secrets_withdraw(const char *name, bool secret);
/* Takes out just this variable. If `hide`, its value is a secret from now on. */
void secrets_withhold(const char *name, bool hide);
/* For tokpace's own use: the value that a variable has, or had when it was withdrawn; or NULL. */
const char *secrets_own_value(const char *name);
/* Appends `length` bytes with "***" in place of each such value, and of the value of any environment
 * variable that is named like a key, token, secret or password. */
void secrets_hide_values(Buf *out, const char *text, size_t length);
/* A copy of `text` (NULL for NULL) that hides those, and also: the value of an assignment, option or JSON
 * member with such a name; a bearer token; and a URL's password. Valid JSON stays valid. */
char *secrets_redact(const char *text);
/* The same for a message, in place. */
void secrets_redact_error(Error *err);
