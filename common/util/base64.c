#include "common/util/base64.h"

#include <openssl/evp.h>

#include "common/util/alloc.h"

void base64_add(Buf *out, const void *bytes, size_t size) {
    unsigned char *text = xcalloc(4 * divide_up(size, 3) + 1, 1);
    buf_add(out, text, (size_t)EVP_EncodeBlock(text, bytes, (int)size));
    free(text);
}
