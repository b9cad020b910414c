/* `tokpace-engine tokenize`: prints the token ids of a text. */
#include <stdlib.h>

#include "common/modelfile/model_file.h"
#include "common/modelfile/resolve.h"
#include "common/terminal/progress_stderr.h"
#include "engine/cli/commands.h"
#include "engine/tokenizer/tokenizer.h"

typedef struct {
    const char *model, *prompt, *file;
    bool plain;
} TokenizeOptions;

static const Option OWN[] = {
    {"model", "M", OPTION_TEXT, offsetof(TokenizeOptions, model),
     "a model, a tokenizer.json, or a GGUF file with only a vocabulary", 0, 0},
    {"prompt", "TEXT", OPTION_PROSE, offsetof(TokenizeOptions, prompt), "the text", 0, 0},
    {"file", "FILE", OPTION_TEXT, offsetof(TokenizeOptions, file),
     "read the text from a file, or - for standard input", 0, 0},
    {"plain", NULL, OPTION_FLAG, offsetof(TokenizeOptions, plain),
     "add no BOS, and read control tokens as text", 0, 0},
    {0},
};

static int run(Call *call) {
    const TokenizeOptions *options = call->options;
    Error *err = &call->error;
    Buf text = {0};
    ResolvedModel model = {0};
    Vocab vocab = {0};
    Tokenizer tokenizer = {0};
    Tokens tokens = {0};
    bool ok = read_input(options->prompt, options->file, &text, err) &&
              model_resolve(&model, options->model, &PROGRESS_STDERR, err) &&
              model_file_open_vocab(&vocab, model.path, err) && tokenizer_init(&tokenizer, &vocab, err);
    if (ok) {
        tokenizer_encode(&tokenizer, text.data, text.length, options->plain ? 0 : ENCODE_BOS | ENCODE_CONTROL,
                         &tokens);
        for (size_t i = 0; i < tokens.count; i++)
            buf_printf(&call->output, "%s%d", i ? " " : "", tokens.ids[i]);
        buf_putc(&call->output, '\n');
    }
    free(tokens.ids);
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
    resolved_model_release(&model);
    buf_release(&text);
    return status_of(ok);
}

const Command TOKENIZE_COMMAND = {
    .name = "tokenize",
    .summary = "print a text's token ids",
    .description = "Prints the ids that the model would be given for a text, on one line.",
    .example = "  tokpace-engine tokenize --prompt 'Hello world! 123'",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(TokenizeOptions),
    .run = run,
};
