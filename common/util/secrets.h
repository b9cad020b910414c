/* Keeps credentials out of what is stored and reported. */
#pragma once

#include "common/util/buf.h"

/* The key that tokpace sends to servers, and that the bundled engine's servers ask for. */
#define API_KEY_VARIABLE "TOKPACE_API_KEY"

/* Returns an environment variable's value, or NULL. That value is treated as a secret afterwards, whatever
 * the variable's name. */
const char *secrets_from_environment(const char *name);
/* Removes a variable from this process's environment, so that children do not inherit it. If `secret`, its
 * value is treated as a secret, and every other variable that contains the value is removed too. */
void secrets_withdraw(const char *name, bool secret);
/* Removes only this variable. If `hide`, its value is treated as a secret afterwards. */
void secrets_withhold(const char *name, bool hide);
/* The value that a variable has, or had before it was removed, for tokpace's own use. NULL if it had none. */
const char *secrets_own_value(const char *name);
/* Appends `length` bytes of `text` with "***" in place of each secret. The secrets are the values that the
 * functions above declared, and the values of environment variables whose names end in key, token, secret or
 * password. */
void secrets_hide_values(Buf *out, const char *text, size_t length);
/* Returns a copy of `text`, or NULL for NULL, that hides what secrets_hide_values hides. It also hides the
 * value of an assignment, option or JSON member with such a name, a bearer token, and a URL's password. Valid
 * JSON stays valid. */
char *secrets_redact(const char *text);
/* Applies secrets_redact to an error's message, in place. */
void secrets_redact_error(Error *err);
