/* `tokpace-engine generate`: continues one prompt, and prints the text or a JSON report. */
#include <string.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/terminal/output.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "engine/cli/commands.h"
#include "engine/runner/generation.h"

typedef struct {
    EngineOptions engine;
    Sampling sampling;
    const char *prompt, *file, *logits, *format;
    int64_t tokens, seed;
    bool ignore_eos;
} GenerateOptions;

static const Option OWN[] = {
    {"prompt", "TEXT", OPTION_PROSE, offsetof(GenerateOptions, prompt), "the text to continue", 0, 0},
    {"file", "FILE", OPTION_TEXT, offsetof(GenerateOptions, file),
     "read the prompt from a file, or - for standard input", 0, 0},
    {"tokens", "N", OPTION_INTEGER, offsetof(GenerateOptions, tokens), "the most tokens to generate (128)", 1,
     1 << 24},
    {"ignore_eos", NULL, OPTION_FLAG, offsetof(GenerateOptions, ignore_eos),
     "go on past the end of the sequence", 0, 0},
    {"seed", "N", OPTION_INTEGER, offsetof(GenerateOptions, seed), "seeds the sampler (0)", 0, 0x1p53},
    {"logits", "FILE", OPTION_TEXT, offsetof(GenerateOptions, logits),
     "save each step's logits, as raw 32-bit floats", 0, 0},
    {"format", FORMAT_NAMES, OPTION_TEXT, offsetof(GenerateOptions, format), FORMAT_HELP, 0, 0},
    {0},
};

static cJSON *id_array(const Tokens *tokens) {
    return cJSON_CreateIntArray(tokens->ids, (int)tokens->count);
}

static void report_json(const Generation *generation, const Tokens *ids, const char *text, Buf *out) {
    cJSON *result = cJSON_CreateObject();
    json_add_text(result, "model", generation->engine->source.name);
    json_add_text(result, "text", text);
    cJSON_AddItemToObject(result, "prompt_ids", id_array(&generation->prompt));
    cJSON_AddItemToObject(result, "ids", id_array(ids));
    generation_describe(generation, result);
    cJSON_AddItemToObject(result, "settings", engine_settings(generation->engine));
    json_emit(out, result);
}

static void report_speed(const Generation *generation) {
    const int64_t *ns = generation->phases_ns;
    fprintf(stderr, "%zu prompt tokens at %.1f tok/s", generation->prompt.count,
            (double)generation->prompt.count / ns_to_s(ns[PHASE_PROMPT]));
    if (generation->tokens > 1)
        fprintf(stderr, ", %zu generated at %.1f tok/s", generation->tokens,
                (double)(generation->tokens - 1) / ns_to_s(ns[PHASE_DECODE] + ns[PHASE_SAMPLE]));
    if (generation->drafted_tokens)
        fprintf(stderr, "; %zu of %zu drafted tokens accepted", generation->accepted_tokens,
                generation->drafted_tokens);
    if (generation->traffic.round_trips)
        fprintf(stderr, "; %zu round trips with %zu bytes", generation->traffic.round_trips,
                generation->traffic.bytes);
    fputc('\n', stderr);
}

static bool generate(Engine *engine, const GenerationRequest *request, FILE *logits, bool json, Call *call) {
    Generation generation;
    Tokens ids = {0};
    Buf text = {0};
    generation_init(&generation, engine, request);
    bool ok = generation_read_prompt(&generation, &call->error);
    while (ok && generation_continues(&generation) && output_is_open()) {
        ok = generation_next(&generation, &call->error);
        if (!ok)
            break;
        if (logits)
            fwrite(generation.logits, sizeof(float), engine->file.shape.n_vocab, logits);
        if (json) {
            tokens_add(&ids, generation.token);
            buf_puts(&text, generation.text.data);
        } else {
            output_write(generation.text.data, generation.text.length);
        }
    }
    if (ok && json) {
        report_json(&generation, &ids, buf_text(&text), &call->output);
    } else if (ok && output_write("\n", 1)) {
        report_speed(&generation);
    }
    generation_release(&generation);
    buf_release(&text);
    free(ids.ids);
    return ok;
}

static int run(Call *call) {
    const GenerateOptions *options = call->options;
    Error *err = &call->error;
    Engine engine = {0};
    NewFile logits = {0};
    Buf prompt = {0};
    bool json = false;
    bool ok = parse_format(options->format, &json, err) &&
              read_input(options->prompt, options->file, &prompt, err) &&
              engine_open(&engine, &options->engine, &PROGRESS_STDERR, err) &&
              (!options->logits || new_file_open(&logits, options->logits, err));
    GenerationRequest request = {.prompt = buf_text(&prompt),
                                 .max_tokens = (size_t)options->tokens,
                                 .ignore_eos = options->ignore_eos,
                                 .seed = (uint64_t)options->seed,
                                 .sampling = options->sampling};
    ok = ok && generate(&engine, &request, logits.stream, json, call) &&
         (!logits.stream || new_file_commit(&logits, err));
    new_file_discard(&logits);
    engine_close(&engine);
    buf_release(&prompt);
    return status_of(ok);
}

const Command GENERATE_COMMAND = {
    .name = "generate",
    .summary = "continue a prompt",
    .description = "Continues a prompt, greedily unless a temperature is given. The text goes to standard\n"
                   "output, and the speed to standard error. Control tokens such as <|im_start|> in the\n"
                   "prompt are read as tokens.",
    .example = "  tokpace-engine generate --prompt 'The capital of France is' --tokens 32",
    .options = (const OptionGroup[]){{OWN, 0},
                                     {SAMPLING_OPTIONS, offsetof(GenerateOptions, sampling)},
                                     {SPECULATION_OPTIONS, offsetof(GenerateOptions, engine)},
                                     {ENGINE_OPTIONS, offsetof(GenerateOptions, engine)},
                                     {SPLIT_OPTIONS, offsetof(GenerateOptions, engine)},
                                     {0}},
    .defaults = &(const GenerateOptions){.sampling = SAMPLING_DEFAULTS, .tokens = 128},
    .options_size = sizeof(GenerateOptions),
    .run = run,
};
