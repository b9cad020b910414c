/* `tokpace-engine convert`: writes any model as one GGUF file. */
#include <string.h>

#include "common/modelfile/gguf_write.h"
#include "common/modelfile/resolve.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"

typedef struct {
    const char *model, *output, *type;
    bool force;
} ConvertOptions;

static const Option OWN[] = {
    {"model", "M", OPTION_TEXT, offsetof(ConvertOptions, model), MODEL_HELP, 0, 0},
    {"output", "FILE", OPTION_TEXT, offsetof(ConvertOptions, output), "the GGUF file to write", 0, 0},
    {"type", "f32|f16|bf16|q8_0|q4_0", OPTION_TEXT, offsetof(ConvertOptions, type),
     "the weights' type (default: the model's :TYPE, or q8_0)", 0, 0},
    {"force", NULL, OPTION_FLAG, offsetof(ConvertOptions, force), "replace the output if it exists", 0, 0},
    {0},
};

/* Returns the TYPE of hf:OWNER/NAME:TYPE or synthetic:SHAPE:TYPE, or NULL if the name has none. */
static const char *type_in_name(const char *model) {
    if (model_name_is_path(model))
        return NULL;
    const char *colon = strchr(strchr(model, ':') + 1, ':');
    return colon ? colon + 1 : NULL;
}

static int run(Call *call) {
    ConvertOptions options = *(const ConvertOptions *)call->options;
    Error *err = &call->error;
    size_t used = 0;
    if (!options.model && used < call->operands.count)
        options.model = call->operands.items[used++];
    if (!options.output && used < call->operands.count)
        options.output = call->operands.items[used++];
    if (!options.model || !options.output || used < call->operands.count)
        return status_of(
            FAIL(err, "convert needs one model and one output file; see 'tokpace-engine convert --help'"));
    if (file_exists(options.output) && !options.force)
        return status_of(FAIL(err, "%s exists; --force replaces it", options.output));

    GgufOutput output = {.path = options.output, .type = WEIGHT_Q8_0, .progress = &PROGRESS_STDERR};
    const char *type = options.type ? options.type : type_in_name(options.model);
    if (type && !weight_type_parse(type, &output.type, err))
        return STATUS_ERROR;
    ResolvedModel model;
    output.name = path_name(options.output);
    bool ok =
        model_resolve(&model, options.model, &PROGRESS_STDERR, err) && gguf_convert(model.path, &output, err);
    if (ok)
        buf_printf(&call->output, "Wrote %s (%s)\n", output.path, WEIGHT_TYPES[output.type].name);
    resolved_model_release(&model);
    return status_of(ok);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "write a model as a GGUF file",
    .operands = "MODEL OUTPUT",
    .max_operands = 2,
    .description =
        "Writes a model, such as a folder of safetensors, as one GGUF file that llama.cpp opens.\n"
        "Norms and routers stay F32, and a matrix whose rows are not a multiple of 32 becomes F16.",
    .example = "  tokpace-engine convert hf:HuggingFaceTB/SmolLM2-135M-Instruct smol.gguf --type q4_0",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(ConvertOptions),
    .run = run,
};
