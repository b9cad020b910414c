/* llama-cpp-python adds few lines to llama.cpp's log. A bug report often has the Python call that loaded the
 * model, so its arguments are read too. */
#include "harness/explain/logs/parser.h"

static LogPattern PATTERNS[] = {
    {"Llama\\.generate: ", .handler = NULL},
    {"Model metadata: \\{'", .handler = NULL},
    {"Available chat formats from metadata:", .handler = NULL},
    {"Using gguf chat template:", .handler = NULL},
    {"Using fallback chat format:", .handler = NULL},
    {"llama_cpp\\.server", .handler = NULL},
    {"from llama_cpp import", .handler = NULL},
    {"n_gpu_layers=" WORD, .handler = on_asked_layers, .ambiguous = true},
    {"--n_gpu_layers " WORD, .handler = on_asked_layers, .ambiguous = true},
    {"logits_all=" WORD, on_switch, .setting = "logits_all", .ambiguous = true},
    {"--logits_all " WORD, on_switch, .setting = "logits_all", .ambiguous = true},
    {0},
};

const LogFormat LLAMA_CPP_PYTHON_LOG = {
    .preset = "llama-cpp-python", .patterns = PATTERNS, .wraps_llama_cpp = true};
