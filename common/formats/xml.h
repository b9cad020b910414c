/* Escapes text for XML and HTML. */
#pragma once

#include "common/util/buf.h"

/* Adds `text` so that it is safe as content and in a quoted attribute, without the characters that XML
 * forbids. NULL adds nothing. */
void xml_add_text(Buf *out, const char *text);
