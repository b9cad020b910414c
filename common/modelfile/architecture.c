/* The table of supported architectures. */
#include "common/modelfile/architecture.h"

#include "common/modelfile/weights.h"
#include "common/util/text.h"

#define GRANITE_DEFAULTS "{\"attention_multiplier\":1}"

const Architecture ARCHITECTURES[ARCH_COUNT] = {
    [ARCH_LLAMA] = {"llama", .gguf = "llama"},
    [ARCH_MISTRAL] = {"mistral", .gguf = "llama"},
    [ARCH_MIXTRAL] = {"mixtral", "llama",
                      .experts = {"block_sparse_moe.gate", "block_sparse_moe.experts", "w1", "w3", "w2"},
                      .defaults = "{\"rope_theta\":1e6,\"rms_norm_eps\":1e-5}"},
    [ARCH_QWEN2] = {"qwen2", "qwen2", .qkv_bias = true, .rope_neox = true},
    [ARCH_QWEN3] = {"qwen3", "qwen3", .qk_norm = true, .rope_neox = true},
    [ARCH_QWEN3_MOE] = {"qwen3_moe", "qwen3moe", .qk_norm = true, .rope_neox = true,
                        .experts = {"mlp.gate", "mlp.experts", "gate_proj", "up_proj", "down_proj"},
                        .defaults = "{\"norm_topk_prob\":false,\"use_sliding_window\":false}"},
    [ARCH_PHI3] = {"phi3", "phi3", .fused = true, .rope_neox = true},
    [ARCH_GRANITE] = {"granite", "granite", .has_multipliers = true, .defaults = GRANITE_DEFAULTS},
    [ARCH_GRANITE_MOE] = {"granitemoe", "granitemoe", .has_multipliers = true,
                          .experts = {"block_sparse_moe.router.layer",
                                      .gate = "block_sparse_moe.input_linear",
                                      .down = "block_sparse_moe.output_linear"},
                          .defaults = GRANITE_DEFAULTS},
    [ARCH_GEMMA3] = {"gemma3_text", "gemma3", .qk_norm = true, .post_norms = true, .scales_embeddings = true,
                     .activation = ACTIVATION_GELU, .rope_neox = true, .norms_less_one = true,
                     .window_period = 6,
                     .defaults = "{\"vocab_size\":262208,\"hidden_size\":2304,\"intermediate_size\":9216,"
                                 "\"num_hidden_layers\":26,\"num_attention_heads\":8,\"head_dim\":256,"
                                 "\"num_key_value_heads\":4,\"max_position_embeddings\":131072,"
                                 "\"rope_theta\":1e6,\"query_pre_attn_scalar\":256,\"sliding_window\":4096,"
                                 "\"tie_word_embeddings\":true}"},
};

bool architecture_find(const char *name, bool in_gguf, ArchitectureId *id, Error *err) {
    for (*id = 0; *id < ARCH_COUNT; ++*id)
        if (text_equal(name, in_gguf ? ARCHITECTURES[*id].gguf : ARCHITECTURES[*id].hf))
            return true;
    error_set(err, "the architecture '%.40s' is not supported; the bundled engine runs",
              name ? name : "(none)");
    for (size_t i = 0; i < ARCH_COUNT; i++)
        error_append(err, "%s %s", i ? "," : "", ARCHITECTURES[i].hf);
    error_append(err, LLAMA_CPP_ADVICE);
    return false;
}
