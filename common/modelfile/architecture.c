/* The table of supported architectures. */
#include "common/modelfile/architecture.h"

#include "common/modelfile/weights.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

const Architecture ARCHITECTURES[] = {
    {"llama", .gguf = "llama"},
    {"mistral", .gguf = "llama"},
    {"qwen2", "qwen2", .qkv_bias = true, .rope_neox = true},
    {"qwen3", "qwen3", .qk_norm = true, .rope_neox = true},
    {"phi3", "phi3", .fused = true, .rope_neox = true},
};

bool architecture_find(const char *name, bool in_gguf, size_t *index, Error *err) {
    for (*index = 0; *index < COUNT_OF(ARCHITECTURES); ++*index)
        if (text_equal(name, in_gguf ? ARCHITECTURES[*index].gguf : ARCHITECTURES[*index].hf))
            return true;
    error_set(err, "the architecture '%.40s' is not supported; the bundled engine runs",
              name ? name : "(none)");
    for (size_t i = 0; i < COUNT_OF(ARCHITECTURES); i++)
        error_append(err, "%s %s", i ? "," : "", ARCHITECTURES[i].hf);
    error_append(err, LLAMA_CPP_ADVICE);
    return false;
}
