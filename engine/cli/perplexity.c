/* `tokpace-engine perplexity`: scores a model on a text, by the method of llama.cpp's llama-perplexity. */
#include <math.h>

#include "common/os/page_alloc.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "engine/cli/commands.h"
#include "engine/runner/engine.h"

typedef struct {
    EngineOptions engine;
    const char *file, *format;
    int64_t chunks;
} PerplexityOptions;

static const Option OWN[] = {
    {"file", "FILE", OPTION_TEXT, offsetof(PerplexityOptions, file), "the text, or - for standard input", 0,
     0},
    {"chunks", "N", OPTION_INTEGER, offsetof(PerplexityOptions, chunks), "stop after this many chunks", 1,
     1e9},
    {"format", FORMAT_NAMES, OPTION_TEXT, offsetof(PerplexityOptions, format), FORMAT_HELP, 0, 0},
    {0},
};

enum { DEFAULT_CHUNK = 512, SHORTEST_CHUNK = 4 };
/* The number of tokens whose logits are in memory at once. */
enum { SCORED_AT_ONCE = 64 };

typedef struct {
    size_t chunks, tokens;
    double nll; /* the sum of the tokens' negative log-likelihoods, in nats */
} PerplexitySum;

static double negative_log_likelihood(const float *logits, size_t vocab, int32_t actual) {
    float largest = logits[0];
    for (size_t i = 1; i < vocab; i++)
        largest = logits[i] > largest ? logits[i] : largest;
    double total = 0;
    for (size_t i = 0; i < vocab; i++)
        total += expf(logits[i] - largest);
    return log(total) - (logits[actual] - largest);
}

static bool score_chunk(Engine *engine, int32_t *ids, size_t length, float *logits, PerplexitySum *score,
                        Error *err) {
    size_t vocab = engine->file.shape.n_vocab;
    if (engine->file.vocab.add_bos)
        ids[0] = engine->file.vocab.bos;
    engine->sequences->position = 0;
    bool ok = engine_feed(engine, 0, ids, length / 2, 0, NULL, err);
    for (size_t at = length / 2; ok && at < length - 1; at += SCORED_AT_ONCE) {
        size_t count = MIN(SCORED_AT_ONCE, length - 1 - at);
        ok = engine_feed(engine, 0, ids + at, count, count, logits, err);
        for (size_t i = 0; ok && i < count; i++, score->tokens++)
            score->nll += negative_log_likelihood(logits + i * vocab, vocab, ids[at + i + 1]);
    }
    score->chunks++;
    return ok;
}

static bool score_text(Engine *engine, const PerplexityOptions *options, const Buf *text,
                       PerplexitySum *score, Error *err) {
    size_t context = engine->backend.config.context,
           length = options->engine.context ? context : MIN(context, DEFAULT_CHUNK);
    Tokens tokens = {0};
    tokenizer_encode(&engine->tokenizer, text->data, text->length, ENCODE_BOS, &tokens);
    size_t chunks = tokens.count / length;
    if (options->chunks)
        chunks = MIN(chunks, (size_t)options->chunks);
    PageBlock logits = {0};
    bool ok;
    if (length < SHORTEST_CHUNK)
        ok = FAIL(err, "--context must be at least %d", SHORTEST_CHUNK);
    else if (!chunks)
        ok = FAIL(
            err,
            "the text has %zu tokens, fewer than one chunk of %zu; give more text or a smaller --context",
            tokens.count, length);
    else
        ok = page_alloc(&logits, SCORED_AT_ONCE * engine->file.shape.n_vocab * sizeof(float), "logits", err);
    while (ok && score->chunks < chunks) {
        progress_status(&PROGRESS_STDERR, "chunk %zu of %zu", score->chunks + 1, chunks);
        ok = score_chunk(engine, tokens.ids + score->chunks * length, length, logits.data, score, err);
    }
    page_free(&logits);
    free(tokens.ids);
    return ok;
}

static int run(Call *call) {
    const PerplexityOptions *options = call->options;
    Error *err = &call->error;
    const char *file = call->operands.count ? call->operands.items[0] : options->file;
    Engine engine = {0};
    Buf text = {0};
    PerplexitySum score = {0};
    bool json = false;
    bool ok = parse_format(options->format, &json, err);
    if (ok && !file)
        ok = FAIL(err, "perplexity needs a text: --file FILE");
    ok = ok && read_input(NULL, file, &text, err) &&
         engine_open(&engine, &options->engine, &PROGRESS_STDERR, err) &&
         score_text(&engine, options, &text, &score, err);
    double perplexity = exp(score.nll / (double)MAX(score.tokens, 1));
    if (ok && json) {
        cJSON *result = cJSON_CreateObject();
        cJSON_AddNumberToObject(result, "perplexity", perplexity);
        json_add_size(result, "tokens", score.tokens);
        json_add_size(result, "chunks", score.chunks);
        json_emit(&call->output, result);
    } else if (ok) {
        buf_printf(&call->output, "perplexity %.4f over %zu tokens in %zu chunks\n", perplexity, score.tokens,
                   score.chunks);
    }
    engine_close(&engine);
    buf_release(&text);
    return status_of(ok);
}

const Command PERPLEXITY_COMMAND = {
    .name = "perplexity",
    .summary = "score a model on a text",
    .operands = "[FILE]",
    .max_operands = 1,
    .description =
        "Cuts the text into chunks of --context tokens (512), and scores the second half of each.\n"
        "llama.cpp's llama-perplexity does the same, so the two figures can be compared.",
    .example = "  tokpace-engine perplexity --model smol.gguf --file book.txt",
    .options = (const OptionGroup[]){{OWN, 0}, {ENGINE_OPTIONS, offsetof(PerplexityOptions, engine)}, {0}},
    .options_size = sizeof(PerplexityOptions),
    .run = run,
};
