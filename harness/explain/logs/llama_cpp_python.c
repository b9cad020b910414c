/* llama-cpp-python, which adds little to llama.cpp's log. A report often has the call that made it. */
#include "harness/explain/logs/reading.h"

static const LogPattern PATTERNS[] = {
    {"Llama.generate: ", .take = NULL},
    {"Model metadata: {'", .take = NULL},
    {"Available chat formats from metadata:", .take = NULL},
    {"Using gguf chat template:", .take = NULL},
    {"Using fallback chat format:", .take = NULL},
    {"llama_cpp.server", .take = NULL},
    {"from llama_cpp import", .take = NULL},
    {"n_gpu_layers=@", .take = take_asked_layers, .weak = true},
    {"--n_gpu_layers @", .take = take_asked_layers, .weak = true},
    {"logits_all=@", take_switch, .setting = "logits_all", .weak = true},
    {"--logits_all @", take_switch, .setting = "logits_all", .weak = true},
    {0},
};

const LogFormat LLAMA_CPP_PYTHON_READER = {FAMILY_LLAMA_CPP_PYTHON, .patterns = PATTERNS};
