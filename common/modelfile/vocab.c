/* The table of pre-tokenizers, operations on a Vocab, and reading a Vocab from a GGUF file. */
#include "common/modelfile/vocab.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

#define GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define LLAMA3_PATTERN(digits)                                                                               \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}" digits                               \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|"                                                                       \
    "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define TEKKEN_PATTERN                                                                                       \
    "[^\\r\\n\\p{L}\\p{N}]?" UPPER "*" LOWER "+|[^\\r\\n\\p{L}\\p{N}]?" UPPER "+" LOWER "*|\\p{N}|"          \
    " ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

const PreTokenizer PRE_TOKENIZERS[] = {
    {"gpt-2", {GPT2_PATTERN}, false, false},
    {"smollm", {"\\p{N}", GPT2_PATTERN}, false, false},
    {"starcoder", {"\\p{N}", GPT2_PATTERN}, false, false},
    {"refact", {"\\p{N}", GPT2_PATTERN}, false, false},
    {"llama-bpe", {LLAMA3_PATTERN("{1,3}")}, true, true},
    {"smaug-bpe", {LLAMA3_PATTERN("{1,3}")}, false, false},
    {"dbrx", {LLAMA3_PATTERN("{1,3}")}, false, false},
    {"qwen2", {LLAMA3_PATTERN("")}, false, false},
    {"deepseek-r1-qwen", {LLAMA3_PATTERN("")}, false, false},
    {"tekken", {TEKKEN_PATTERN}, true, true},
    {0},
};

void vocab_init(Vocab *vocab) {
    *vocab = (Vocab){.bos = NO_TOKEN, .eos = NO_TOKEN, .eot = NO_TOKEN, .unknown = NO_TOKEN};
}

void vocab_add(Vocab *vocab, char *text, TokenType type, float score) {
    size_t id = vocab->tokens.count;
    vocab->types = array_grow(vocab->types, id, sizeof *vocab->types);
    vocab->scores = array_grow(vocab->scores, id, sizeof *vocab->scores);
    vocab->types[id] = (uint8_t)type;
    vocab->scores[id] = score;
    strings_adopt(&vocab->tokens, text);
}

void vocab_pad(Vocab *vocab, size_t count) {
    while (vocab->tokens.count < count)
        vocab_add(vocab, xprintf("[PAD%zu]", vocab->tokens.count), TOKEN_UNUSED, 0);
}

void vocab_drop_added(Vocab *vocab, size_t count) {
    while (vocab->tokens.count > count) {
        int32_t last = (int32_t)vocab->tokens.count - 1;
        if ((vocab->types[last] != TOKEN_CONTROL && vocab->types[last] != TOKEN_USER_DEFINED) ||
            last == vocab->bos || last == vocab->eos || last == vocab->eot || last == vocab->unknown)
            return;
        free(vocab->tokens.items[last]);
        vocab->tokens.items[last] = NULL;
        vocab->tokens.count--;
    }
}

bool vocab_check_lengths(const Vocab *vocab, Error *err) {
    for (size_t id = 0; id < vocab->tokens.count; id++)
        if (strlen(vocab->tokens.items[id]) > LONGEST_TOKEN)
            return FAIL(err, "token %zu is longer than %d bytes", id, LONGEST_TOKEN);
    return !vocab->chat_template || strlen(vocab->chat_template) <= LONGEST_TEMPLATE ||
           FAIL(err, "the chat template is over %d MiB", LONGEST_TEMPLATE >> 20);
}

void vocab_guess_eot(Vocab *vocab) {
    for (size_t id = 0; vocab->eot == NO_TOKEN && id < vocab->tokens.count; id++) {
        const char *text = vocab->tokens.items[id];
        if (vocab->types[id] != TOKEN_NORMAL && (int32_t)id != vocab->eos &&
            (text_equal(text, "<|eot_id|>") || text_equal(text, "<|end|>") ||
             text_equal(text, "<|im_end|>") || text_equal(text, "<end_of_turn>")))
            vocab->eot = (int32_t)id;
    }
}

void vocab_release(Vocab *vocab) {
    strings_release(&vocab->tokens);
    strings_release(&vocab->merges);
    strings_release(&vocab->rstrip_tokens);
    free(vocab->types);
    free(vocab->scores);
    free(vocab->chat_template);
    *vocab = (Vocab){0};
}

uint32_t vocab_byte_symbol(uint8_t byte) {
    /* This is GPT-2's mapping. Printable Latin-1 bytes stand for themselves, and the other bytes are numbered
     * from U+0100. */
    if (byte <= ' ')
        return 0x100U + byte;
    if (byte >= 127 && byte <= 160)
        return 0x121U + byte - 127;
    return byte == 173 ? 0x143U : byte;
}

static bool choose_algorithm(Vocab *vocab, const Gguf *gguf, Error *err) {
    char *model = gguf_text(gguf, "tokenizer.ggml.model"), *pre = gguf_text(gguf, "tokenizer.ggml.pre");
    bool ok = true;
    if (text_equal(model, "gpt2")) {
        for (const PreTokenizer *pre_tokenizer = PRE_TOKENIZERS; pre_tokenizer->name; pre_tokenizer++)
            if (text_equal(pre_tokenizer->name, pre))
                vocab->pre_tokenizer = pre_tokenizer;
        ok = vocab->pre_tokenizer ||
             FAIL(err, "the pre-tokenizer '%.40s' is not supported" LLAMA_CPP_ADVICE, pre ? pre : "(none)");
    } else if (!text_equal(model, "llama")) {
        ok = FAIL(err, "the tokenizer '%.40s' is not supported; byte-level BPE and SentencePiece are",
                  model ? model : "(none)");
    }
    free(model);
    free(pre);
    return ok;
}

static int32_t special_id(const Vocab *vocab, const Gguf *gguf, const char *key, int32_t fallback) {
    double id = gguf_number(gguf, key, fallback);
    return id >= 0 && id < (double)vocab->tokens.count ? (int32_t)id : NO_TOKEN;
}

/* GGUF has no key for tokenizer.json's "rstrip", so it is inferred from the architecture: Phi-3's added
 * tokens have it. */
static void list_rstrip_tokens(Vocab *vocab, const Gguf *gguf) {
    char *architecture = gguf_text(gguf, "general.architecture");
    for (size_t id = 0; !vocab->pre_tokenizer && text_equal(architecture, "phi3") && id < vocab->tokens.count;
         id++) {
        const char *text = vocab->tokens.items[id];
        bool added = vocab->types[id] == TOKEN_CONTROL || vocab->types[id] == TOKEN_USER_DEFINED;
        if (added && !text_equal(text, "<s>") && !text_equal(text, "<|endoftext|>"))
            strings_add(&vocab->rstrip_tokens, text);
    }
    free(architecture);
}

bool vocab_from_gguf(Vocab *vocab, const Gguf *gguf, Error *err) {
    vocab_init(vocab);
    if (!choose_algorithm(vocab, gguf, err))
        return false;
    const GgufKey *listed = gguf_key(gguf, "tokenizer.ggml.tokens");
    size_t count = listed && listed->type == GGUF_STRING ? listed->count : 0;
    if (!count || count > LARGEST_VOCAB)
        return FAIL(err, "the vocabulary has %zu tokens, and must have 1 to %d", count, LARGEST_VOCAB);
    Strings tokens = {0};
    gguf_strings(gguf, "tokenizer.ggml.tokens", &tokens);
    const GgufKey *types = gguf_key(gguf, "tokenizer.ggml.token_type");
    const GgufKey *scores = gguf_key(gguf, "tokenizer.ggml.scores");
    for (size_t id = 0; id < tokens.count; id++) {
        double type = types && id < types->count ? gguf_element(types, id) : TOKEN_NORMAL;
        vocab_add(vocab, tokens.items[id],
                  type >= TOKEN_NORMAL && type <= TOKEN_BYTE ? (TokenType)type : TOKEN_NORMAL,
                  scores && id < scores->count ? (float)gguf_element(scores, id) : 0);
    }
    free(tokens.items);
    gguf_strings(gguf, "tokenizer.ggml.merges", &vocab->merges);

    bool sentencepiece = !vocab->pre_tokenizer;
    vocab->unknown = special_id(vocab, gguf, "tokenizer.ggml.unknown_token_id", sentencepiece ? 0 : NO_TOKEN);
    vocab->bos = special_id(vocab, gguf, "tokenizer.ggml.bos_token_id", sentencepiece ? 1 : NO_TOKEN);
    vocab->eos = special_id(vocab, gguf, "tokenizer.ggml.eos_token_id", sentencepiece ? 2 : NO_TOKEN);
    vocab->eot = special_id(vocab, gguf, "tokenizer.ggml.eot_token_id", NO_TOKEN);
    vocab->add_bos =
        vocab->bos != NO_TOKEN && gguf_number(gguf, "tokenizer.ggml.add_bos_token",
                                              sentencepiece || vocab->pre_tokenizer->usually_adds_bos) != 0;
    if (sentencepiece && gguf_number(gguf, "tokenizer.ggml.add_space_prefix", true) != 0)
        vocab->space_prefix = PREFIX_EACH_PART;
    list_rstrip_tokens(vocab, gguf);
    vocab_guess_eot(vocab);
    vocab->chat_template = gguf_text(gguf, "tokenizer.chat_template");
    return vocab_check_lengths(vocab, err);
}
