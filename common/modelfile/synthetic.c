/* Generates the vocabulary and the weights of a synthetic model. */
#include "common/modelfile/synthetic.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "common/util/rng.h"
#include "common/util/utf8.h"

/* 135m is SmolLM2-135M, 1b is TinyLlama-1.1B, 8b is Llama-3-8B, 1b-a400m is Granite 3.1 1B-A400M, 30b-a3b is
 * Qwen3-30B-A3B and gemma-1b is Gemma 3 1B. Every context is 8192 tokens, which is enough for the "depth"
 * suite. */
#define GRANITE_MOE                                                                                          \
    .tied_embeddings = true, .architecture = ARCH_GRANITE_MOE, .embedding_scale = 12,                        \
    .attention_scale = 1.0F / 64, .residual_scale = 0.22F, .logit_divisor = 6
#define GEMMA3 .tied_embeddings = true, .architecture = ARCH_GEMMA3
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
    {"tiny-moe",
     {4096, 256, 256, 4, 4, 2, 64, 8192, 1e-6F, 10000, GRANITE_MOE, .n_experts = 8, .n_experts_used = 3}},
    {"1b-a400m",
     {49155, 1024, 512, 24, 16, 8, 64, 8192, 1e-6F, 1500000, GRANITE_MOE, .n_experts = 32,
      .n_experts_used = 8}},
    {"30b-a3b",
     {151936, 2048, 768, 48, 32, 4, 128, 8192, 1e-6F, 1000000, .architecture = ARCH_QWEN3_MOE,
      .n_experts = 128, .n_experts_used = 8}},
    {"tiny-gemma",
     {4096, 256, 768, 4, 4, 2, 64, 8192, 1e-6F, 1000000, GEMMA3, .sliding_window = 32,
      .full_attention = {[2] = true}, .rope_factor = 8}},
    {"gemma-1b",
     {262144, 1152, 6912, 26, 4, 1, 256, 8192, 1e-6F, 1000000, GEMMA3, .sliding_window = 512,
      .full_attention = {[5] = true, [11] = true, [17] = true, [23] = true}}},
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
    const ModelShape *shape = &model->shape;
    float unit = 1 / sqrtf((float)tensor->columns);
    switch (tensor->role) {
    case TENSOR_EMBEDDING:
    case TENSOR_OUTPUT:
        /* Special and unused tokens get zero weights. A logit of zero is never the largest, so greedy output
         * never has them. */
        return model->vocab.types[row] == TOKEN_NORMAL ? 1 / shape->embedding_scale : 0;
    case TENSOR_OUTPUT_NORM:
        /* The norm's random signs also keep a model with tied embeddings from favouring its input token. */
        return 3 * unit * shape->embedding_scale * shape->logit_divisor;
    case TENSOR_QUERY:
        /* A smaller attention scale than the usual one would spread attention evenly over all positions. */
        return unit * (1 / sqrtf((float)shape->head_dim) / shape->attention_scale);
    case TENSOR_ATTENTION_OUTPUT:
        /* Attention averages over positions. At full strength it would make all positions' hidden states
         * alike. */
        return unit / 2 / shape->residual_scale;
    case TENSOR_DOWN:
        return unit / shape->residual_scale;
    default:
        return unit;
    }
}

static void random_row(const ModelFile *model, const Tensor *tensor, size_t row, float *values) {
    Rng rng = rng_stream((uint64_t)(tensor - model->tensors), row);
    bool is_layer_norm = tensor_is_vector(tensor) && tensor->role >= TENSOR_ATTENTION_NORM;
    /* A norm undoes the weakening of attention's output, so it has to weaken it again. */
    float norm_weight = tensor->role == TENSOR_ATTENTION_POST_NORM ? 0.25F : 1;
    /* The difference of two uniform 16-bit numbers has a triangular distribution, with a standard deviation
     * of 65536 / sqrt(6). */
    float scale = weight_stddev(model, tensor, row) * sqrtf(6) / 65536;
    for (size_t i = 0; i < tensor->columns; i++) {
        uint64_t bits = rng_next(&rng);
        values[i] = is_layer_norm ? norm_weight : scale * (float)((int)(bits & 0xFFFF) - (int)(bits >> 48));
    }
}

bool synthetic_write(const ModelShape *shape, const GgufOutput *output, Error *err) {
    Vocab vocab;
    make_vocab(&vocab, shape->n_vocab);
    return synthetic_write_with_vocab(shape, vocab, output, err);
}

bool synthetic_write_with_vocab(const ModelShape *shape, Vocab vocab, const GgufOutput *output, Error *err) {
    ModelFile model = {.shape = *shape, .vocab = vocab};
    model.shape.n_vocab = vocab.tokens.count;
    bool ok = model_file_plan(&model, err) && gguf_write(&model, random_row, output, err);
    model_file_release(&model);
    return ok;
}
