/* Base64, with padding and without line breaks. */
#pragma once

#include "common/util/buf.h"

/* `size` is under 1 GiB. */
void base64_add(Buf *out, const void *bytes, size_t size);
