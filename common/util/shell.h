/* Builds command lines for sh. */
#pragma once

#include "common/util/buf.h"

/* Appends `word` so that a shell reads it as one word, unchanged. */
void shell_quote(Buf *out, const char *word);
/* Appends a space and then the quoted word. */
void shell_add_word(Buf *out, const char *word);
/* Appends " --NAME VALUE", unless `value` is NULL. */
void shell_add_option(Buf *out, const char *name, const char *value);
