/* Encodes the metadata of a GGUF file that is being written. */
#pragma once

#include "common/modelfile/gguf_write.h"

/* Appends the low `size` bytes of `value`, and a string with its length. */
void gguf_put_integer(Buf *out, uint64_t value, size_t size);
void gguf_put_text(Buf *out, const char *text);
/* Appends the count of keys, and then the keys of the model's shape and vocabulary. */
void gguf_put_metadata(Buf *out, const ModelFile *model, const GgufOutput *output);
