/* Text inside XML and HTML. */
#pragma once

#include "common/util/buf.h"

/* Safe as content and in a quoted attribute, with no character that XML forbids. NULL adds nothing. */
void xml_add_text(Buf *out, const char *text);
