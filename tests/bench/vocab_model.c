/* vocab-model VOCAB.gguf OUT.gguf: writes synthetic:135m:q8_0 with the vocabulary of another file. */
#include <stdio.h>

#include "common/modelfile/synthetic.h"

int main(int argc, char **argv) {
    Error err = {.message = "usage: vocab-model VOCAB.gguf OUT.gguf"};
    MappedFile mapping = {0};
    Gguf gguf = {0};
    Vocab vocab;
    bool ok = argc == 3 && mapped_file_open(&mapping, argv[1], &err) && gguf_parse(&gguf, mapping, &err) &&
              vocab_from_gguf(&vocab, &gguf, &err) &&
              synthetic_write_with_vocab(synthetic_shape("135m", &err), vocab,
                                         &(GgufOutput){.path = argv[2], .type = WEIGHT_Q8_0}, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    gguf_release(&gguf);
    return ok ? 0 : 2;
}
