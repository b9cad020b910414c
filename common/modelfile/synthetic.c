/* Generates the vocabulary and the weights of a synthetic model. */
#include "common/modelfile/synthetic.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "common/util/rng.h"
#include "common/util/utf8.h"

/* 135m is SmolLM2-135M, 1b is TinyLlama-1.1B and 8b is Llama-3-8B. Every context is 8192 tokens, which is
 * enough for the "depth" suite. */
static const struct {
    const char *name;
    ModelShape shape;
} SHAPES[] = {
    /* n_vocab, d_model, d_ff, n_layers, n_heads, n_kv_heads, head_dim, n_ctx_train, rms_epsilon,
     * rope_theta */
    {"tiny", {4096, 256, 768, 4, 4, 2, 64, 8192, 1e-5F, 10000, .tied_embeddings = true}},
    {"135m", {49152, 576, 1536, 30, 9, 3, 64, 8192, 1e-5F, 100000, .tied_embeddings = true}},
    {"1b", {32000, 2048, 5632, 22, 32, 4, 64, 8192, 1e-5F, 10000, .tied_embeddings = false}},
    {"8b", {128256, 4096, 14336, 32, 32, 8, 128, 8192, 1e-5F, 500000, .tied_embeddings = false}},
};

static const char *shape_name(size_t row) {
    return SHAPES[row].name;
}

const ModelShape *synthetic_shape(const char *name, Error *err) {
    size_t row = 0;
    return choice_find("synthetic shape", name, shape_name, COUNT_OF(SHAPES), &row, err) ? &SHAPES[row].shape
                                                                                         : NULL;
}

/* Makes a byte-level BPE vocabulary. Every byte has a token, so any text can be encoded. Bytes that are not
 * printable text get the type TOKEN_UNUSED, so they decode to nothing. The merged tokens are runs of
 * letters. */
static void make_vocab(Vocab *vocab, size_t size) {
    static const char *const SPECIAL[] = {"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
    static const char LETTERS[] = "etaoinshrdlcumwfgypbvkjxqz";
    vocab_init(vocab);
    vocab->pre_tokenizer = &PRE_TOKENIZERS[0];
    vocab->bos = 1;
    vocab->eos = 2;
    vocab->chat_template =
        xstrdup("{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n"
                "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}");
    for (size_t i = 0; i < COUNT_OF(SPECIAL); i++)
        vocab_add(vocab, xstrdup(SPECIAL[i]), TOKEN_CONTROL, 0);
    for (unsigned byte = 0; byte < 256; byte++) {
        Buf text = {0};
        utf8_encode(&text, vocab_byte_symbol((uint8_t)byte));
        bool printable = byte == '\n' || (byte >= ' ' && byte <= '~');
        vocab_add(vocab, buf_take(&text), printable ? TOKEN_NORMAL : TOKEN_UNUSED, 0);
    }
    /* Adds tokens breadth first: each existing token in turn is extended by every letter. */
    for (size_t stem = COUNT_OF(SPECIAL); vocab->tokens.count < size; stem++) {
        size_t byte = stem - COUNT_OF(SPECIAL);
        if (byte < 256 && byte != ' ' && !((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'))
            continue;
        for (const char *letter = LETTERS; *letter && vocab->tokens.count < size; letter++) {
            const char *text = vocab->tokens.items[stem];
            strings_adopt(&vocab->merges, xprintf("%s %c", text, *letter));
            vocab_add(vocab, xprintf("%s%c", text, *letter), TOKEN_NORMAL, 0);
        }
    }
}

/* The standard deviation of a row's weights. The values are chosen so that the logits vary about as much as a
 * real model's, and so that the output does not repeat one token, which Ollama would cut off. */
static float weight_stddev(const ModelFile *model, const Tensor *tensor, size_t row) {
    float unit = 1 / sqrtf((float)tensor->columns);
    switch (tensor->role) {
    case TENSOR_EMBEDDING:
    case TENSOR_OUTPUT:
        /* Special and unused tokens get zero weights. A logit of zero is never the largest, so greedy output
         * never has them. */
        return model->vocab.types[row] == TOKEN_NORMAL ? 1 : 0;
    case TENSOR_OUTPUT_NORM:
        /* The norm's random signs also keep a model with tied embeddings from favouring its input token. */
        return 3 * unit;
    case TENSOR_ATTENTION_OUTPUT:
        /* Attention averages over positions. At full strength it would make all positions' hidden states
         * alike. */
        return unit / 2;
    default:
        return unit;
    }
}

static void random_row(const ModelFile *model, const Tensor *tensor, size_t row, float *values) {
    Rng rng = rng_stream((uint64_t)(tensor - model->tensors), row);
    bool ones = tensor->role == TENSOR_ATTENTION_NORM || tensor->role == TENSOR_FFN_NORM;
    /* The difference of two uniform 16-bit numbers has a triangular distribution, with a standard deviation
     * of 65536 / sqrt(6). */
    float scale = weight_stddev(model, tensor, row) * sqrtf(6) / 65536;
    for (size_t i = 0; i < tensor->columns; i++) {
        uint64_t bits = rng_next(&rng);
        values[i] = ones ? 1 : scale * (float)((int)(bits & 0xFFFF) - (int)(bits >> 48));
    }
}

bool synthetic_write(const ModelShape *shape, const GgufOutput *output, Error *err) {
    ModelFile model = {.shape = *shape};
    make_vocab(&model.vocab, shape->n_vocab);
    bool ok = model_file_plan(&model, err) && gguf_write(&model, random_row, output, err);
    model_file_release(&model);
    return ok;
}
