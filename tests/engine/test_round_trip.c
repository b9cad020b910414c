/* Tests that decoding a text's tokens gives the text back, with seeded random vocabularies of every kind and
 * seeded random texts. */
#include "common/util/utf8.h"
#include "engine/tokenizer/tokenizer.h"
#include "tests/support/support.h"

enum { VOCABULARIES = 3, WORDS = 150, TEXTS = 150 };

/* Fragments of each class that the pre-tokenizers distinguish, and characters of one to four bytes. No
 * sequence of them spells an added token. */
static const char *const FRAGMENTS[] = {
    "the", "Cat",    "HTTP",    "'s",           "'LL",        "1",      "2026",   " ",      "   ",
    "\n",  "\r\n",   "\t",      "...",          "/",          "<|",     "|>",     "<0x41>", "\u00A0",
    "a",   "\u00E9", "e\u0301", "\u65E5\u672C", "\U0001F600", "\u0663", "\u0120", "\uFEFF", "\u200D"};
static const char *const ADDED[] = {"<|end|>", "<|end|>!", "<think>"};

static const char *fragment(Rng *rng) {
    return FRAGMENTS[rng_below(rng, COUNT_OF(FRAGMENTS))];
}

static void add_once(Vocab *vocab, const char *text, Rng *rng) {
    if (!strings_contain(&vocab->tokens, text))
        vocab_add(vocab, xstrdup(text), TOKEN_NORMAL, -(float)rng_below(rng, 1000));
}

/* Appends the first byte (BPE) or character (SentencePiece) of `text` as the vocabulary spells it, and
 * returns how many bytes of `text` that was. */
static size_t spell_unit(const Vocab *vocab, const char *text, Buf *out) {
    size_t length = vocab->pre_tokenizer ? 1 : (size_t)utf8_decode(text, strlen(text), NULL);
    if (vocab->pre_tokenizer)
        utf8_encode(out, vocab_byte_symbol((uint8_t)*text));
    else if (*text == ' ')
        buf_puts(out, "\u2581");
    else
        buf_add(out, text, length);
    return length;
}

/* Adds each prefix of a word as a token, with the merge that forms it. */
static void add_word(Vocab *vocab, const char *text, Rng *rng) {
    Buf word = {0};
    while (*text) {
        int left = (int)word.length;
        text += spell_unit(vocab, text, &word);
        add_once(vocab, word.data, rng);
        if (left && vocab->pre_tokenizer)
            strings_adopt(&vocab->merges, xprintf("%.*s %s", left, word.data, word.data + left));
    }
    buf_release(&word);
}

static void fill_vocab(Vocab *vocab, Rng *rng) {
    for (size_t i = 0; i < COUNT_OF(ADDED); i++)
        vocab_add(vocab, xstrdup(ADDED[i]), i ? TOKEN_USER_DEFINED : TOKEN_CONTROL, 0);
    for (unsigned byte = 0; byte < 256; byte++) {
        Buf name = {0};
        if (vocab->pre_tokenizer)
            utf8_encode(&name, vocab_byte_symbol((uint8_t)byte));
        else
            buf_printf(&name, "<0x%02X>", byte);
        vocab_add(vocab, buf_take(&name), vocab->pre_tokenizer ? TOKEN_NORMAL : TOKEN_BYTE, 0);
    }
    add_word(vocab, " ", rng);
    for (size_t i = 0; i < WORDS; i++) {
        const char *first = fragment(rng);
        char *word = xprintf("%s%s", first, fragment(rng));
        add_word(vocab, word, rng);
        free(word);
    }
}

/* Makes a text of parts with added tokens between them, and what it should decode to. A control token decodes
 * to nothing, and SentencePiece may add a space before a part. */
static void make_text(SpacePrefix prefix, Rng *rng, Buf *text, Buf *expected) {
    for (size_t parts = rng_below(rng, 4); parts; parts--) {
        size_t start = text->length;
        for (size_t count = rng_below(rng, 20); count; count--)
            if (rng_below(rng, 8))
                buf_puts(text, fragment(rng));
            else
                buf_putc(text, (char)(rng_below(rng, 4) ? 0x80 | rng_next(rng) : 0));
        const char *part = buf_text(text) + start;
        if (text->length > start &&
            (prefix == PREFIX_EACH_PART || (prefix == PREFIX_START_ONCE && !start && *part != ' ')))
            buf_putc(expected, ' ');
        buf_add(expected, part, text->length - start);
        size_t added = rng_below(rng, COUNT_OF(ADDED));
        if (parts > 1) {
            buf_puts(text, ADDED[added]);
            buf_puts(expected, added ? ADDED[added] : "");
        }
    }
}

static void check_round_trips(const PreTokenizer *pre_tokenizer, SpacePrefix prefix, uint64_t seed) {
    Rng rng = {seed};
    Vocab vocab;
    Tokenizer tokenizer;
    vocab_init(&vocab);
    vocab.pre_tokenizer = pre_tokenizer;
    vocab.space_prefix = prefix;
    fill_vocab(&vocab, &rng);
    assert_ok(tokenizer_init(&tokenizer, &vocab, &err));
    size_t bytes = 0, count = 0;
    for (int attempt = 0; attempt < TEXTS; attempt++) {
        Buf text = {0}, expected = {0}, decoded = {0};
        Tokens tokens = {0};
        make_text(prefix, &rng, &text, &expected);
        tokenizer_encode(&tokenizer, buf_text(&text), text.length, ENCODE_CONTROL, &tokens);
        for (size_t i = 0; i < tokens.count; i++)
            tokenizer_decode(&tokenizer, tokens.ids[i], &decoded);
        REQUIRE(decoded.length == expected.length &&
                    memcmp(buf_text(&decoded), buf_text(&expected), expected.length) == 0,
                "%s, seed %d, text %d: '%s' became '%s'",
                pre_tokenizer ? pre_tokenizer->name : "SentencePiece", (int)seed, attempt,
                buf_text(&expected), buf_text(&decoded));
        bytes += text.length;
        count += tokens.count;
        buf_release(&text);
        buf_release(&expected);
        buf_release(&decoded);
        free(tokens.ids);
    }
    /* Make sure that merges really happened. */
    assert_true(count < bytes * 2 / 3);
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
}

TEST(bpe_loses_no_byte_with_any_pattern) {
    uint64_t seed = 0;
    for (const PreTokenizer *pre_tokenizer = PRE_TOKENIZERS; pre_tokenizer->name; pre_tokenizer++)
        for (int i = 0; i < VOCABULARIES; i++)
            check_round_trips(pre_tokenizer, PREFIX_NEVER, seed++);
}

TEST(sentencepiece_adds_only_its_leading_spaces) {
    uint64_t seed = 0;
    for (SpacePrefix prefix = PREFIX_NEVER; prefix <= PREFIX_START_ONCE; prefix++)
        for (int i = 0; i < VOCABULARIES; i++)
            check_round_trips(NULL, prefix, seed++);
}

RUN_TESTS(T(bpe_loses_no_byte_with_any_pattern), T(sentencepiece_adds_only_its_leading_spaces))
