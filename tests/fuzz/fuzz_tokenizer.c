/* Fuzzes reading a vocabulary, and encoding with it. The input is a GGUF file, or else tokenizer.json,
 * tokenizer_config.json and config.json, each ended by a NUL. The input's last bytes are also the text to
 * encode. */
#include <string.h>

#include "common/util/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

enum { TEXT_BYTES = 64, SPELLED_TOKENS = 32 };

static bool read_vocab(Vocab *vocab, const uint8_t *data, size_t size, Error *err) {
    if (size >= 4 && memcmp(data, "GGUF", 4) == 0)
        return model_file_open_vocab(vocab, fuzz_file("vocab.gguf", data, size), err);
    fuzz_next_file("tokenizer.json", &data, &size);
    fuzz_next_file("tokenizer_config.json", &data, &size);
    fuzz_next_file("config.json", &data, &size);
    return model_file_open_vocab(vocab, fuzz_folder(), err);
}

/* Encodes a text made of the vocabulary's own tokens, which exercises its merges and its added tokens. */
static void spell_tokens(Tokenizer *tokenizer) {
    const Strings *tokens = &tokenizer->vocab->tokens;
    Buf text = {0};
    for (size_t id = 0; id < MIN(tokens->count, SPELLED_TOKENS); id++) {
        tokenizer_decode(tokenizer, (int32_t)id, &text);
        buf_puts(&text, tokenizer->vocab->types[id] == TOKEN_NORMAL ? "" : tokens->items[id]);
    }
    fuzz_tokenizer(tokenizer, buf_text(&text), text.length);
    buf_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Vocab vocab;
    Tokenizer tokenizer = {0};
    Error err = {0};
    if (read_vocab(&vocab, data, size, &err)) {
        const int32_t specials[] = {vocab.bos, vocab.eos, vocab.eot, vocab.unknown};
        for (size_t i = 0; i < COUNT_OF(specials); i++)
            REQUIRE(specials[i] == NO_TOKEN || (size_t)specials[i] < vocab.tokens.count);
        REQUIRE(tokenizer_init(&tokenizer, &vocab, &err));
        size_t length = MIN(size, TEXT_BYTES);
        fuzz_tokenizer(&tokenizer, (const char *)data + size - length, length);
        spell_tokens(&tokenizer);
    } else {
        REQUIRE(*err.message);
    }
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
    return 0;
}
