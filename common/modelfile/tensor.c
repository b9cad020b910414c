/* Where each format keeps a tensor, and how its rows are read. */
#include "common/modelfile/model_file.h"
#include "common/util/alloc.h"

typedef struct {
    const char *gguf, *hf;
    bool is_vector, uses_rope, is_bias;
} RoleInfo;

static const RoleInfo ROLES[TENSOR_ROLE_COUNT] = {
    [TENSOR_EMBEDDING] = {"token_embd", .hf = "model.embed_tokens"},
    [TENSOR_OUTPUT_NORM] = {"output_norm", "model.norm", .is_vector = true},
    [TENSOR_OUTPUT] = {"output", .hf = "lm_head"},
    [TENSOR_ROPE_FACTORS] = {"rope_freqs", .is_vector = true},
    [TENSOR_LONG_FACTORS] = {"rope_factors_long", .is_vector = true},
    [TENSOR_SHORT_FACTORS] = {"rope_factors_short", .is_vector = true},
    [TENSOR_ATTENTION_NORM] = {"attn_norm", "input_layernorm", .is_vector = true},
    [TENSOR_QUERY] = {"attn_q", "self_attn.q_proj", .uses_rope = true},
    [TENSOR_KEY] = {"attn_k", "self_attn.k_proj", .uses_rope = true},
    [TENSOR_VALUE] = {"attn_v", .hf = "self_attn.v_proj"},
    [TENSOR_ATTENTION_OUTPUT] = {"attn_output", .hf = "self_attn.o_proj"},
    [TENSOR_FFN_NORM] = {"ffn_norm", "post_attention_layernorm", .is_vector = true},
    [TENSOR_ROUTER] = {.gguf = "ffn_gate_inp"},
    [TENSOR_GATE] = {"ffn_gate", .hf = "mlp.gate_proj"},
    [TENSOR_UP] = {"ffn_up", .hf = "mlp.up_proj"},
    [TENSOR_DOWN] = {"ffn_down", .hf = "mlp.down_proj"},
    [TENSOR_QUERY_BIAS] = {"attn_q", "self_attn.q_proj", .is_vector = true, .uses_rope = true,
                           .is_bias = true},
    [TENSOR_KEY_BIAS] = {"attn_k", "self_attn.k_proj", .is_vector = true, .uses_rope = true, .is_bias = true},
    [TENSOR_VALUE_BIAS] = {"attn_v", "self_attn.v_proj", .is_vector = true, .is_bias = true},
    [TENSOR_QUERY_NORM] = {"attn_q_norm", "self_attn.q_norm", .is_vector = true, .uses_rope = true},
    [TENSOR_KEY_NORM] = {"attn_k_norm", "self_attn.k_norm", .is_vector = true, .uses_rope = true},
    [TENSOR_ATTENTION_POST_NORM] = {"post_attention_norm", "post_attention_layernorm", .is_vector = true},
    [TENSOR_FFN_POST_NORM] = {"post_ffw_norm", "post_feedforward_layernorm", .is_vector = true},
};

/* A TensorPlace whose name has neither its layer nor its ending yet. */
typedef struct {
    char stem[48];
    size_t first_row, stored_rows, experts;
} Slice;

static Slice slice_of(const char *stem, size_t first_row, size_t stored_rows) {
    Slice slice = {.first_row = first_row, .stored_rows = stored_rows};
    snprintf(slice.stem, sizeof slice.stem, "%s", stem ? stem : "");
    return slice;
}

static Slice fused_attention_slice(const ModelShape *shape, const Tensor *tensor, ModelFormat format) {
    size_t q_dim = shape->n_heads * shape->head_dim, kv_dim = shape->n_kv_heads * shape->head_dim,
           first_row = tensor->role == TENSOR_QUERY ? 0 : q_dim + (tensor->role - TENSOR_KEY) * kv_dim;
    return slice_of(format == FORMAT_GGUF ? "attn_qkv" : "self_attn.qkv_proj", first_row, q_dim + 2 * kv_dim);
}

/* The slice of a tensor that holds a gate matrix and then an up matrix. */
static Slice fused_gate_up_slice(const char *stem, const Tensor *tensor) {
    return slice_of(stem, tensor->role == TENSOR_UP ? tensor->rows : 0, 2 * tensor->rows);
}

static Slice expert_slice(const ModelShape *shape, const Tensor *tensor, ModelFormat format) {
    const ExpertNames *names = &ARCHITECTURES[shape->architecture].experts;
    Slice slice = slice_of(names->down, 0, tensor->rows);
    if (format == FORMAT_GGUF) {
        snprintf(slice.stem, sizeof slice.stem, "%s_exps", ROLES[tensor->role].gguf);
    } else if (names->each) {
        const char *own[] = {names->gate, names->up, names->down};
        snprintf(slice.stem, sizeof slice.stem, "%s.%zu.%s", names->each, tensor->expert,
                 own[tensor->role - TENSOR_GATE]);
        return slice;
    } else if (tensor->role != TENSOR_DOWN) {
        slice = fused_gate_up_slice(names->gate, tensor);
    }
    slice.first_row += tensor->expert * slice.stored_rows;
    slice.experts = shape->n_experts;
    slice.stored_rows *= slice.experts;
    return slice;
}

static Slice find_slice(const ModelShape *shape, const Tensor *tensor, ModelFormat format) {
    const Architecture *architecture = &ARCHITECTURES[shape->architecture];
    TensorRole role = tensor->role;
    if (shape->n_experts && role >= TENSOR_GATE && role <= TENSOR_DOWN)
        return expert_slice(shape, tensor, format);
    if (architecture->fused && role >= TENSOR_QUERY && role <= TENSOR_VALUE)
        return fused_attention_slice(shape, tensor, format);
    if (architecture->fused && (role == TENSOR_GATE || role == TENSOR_UP))
        return fused_gate_up_slice(format == FORMAT_GGUF ? "ffn_up" : "mlp.gate_up_proj", tensor);
    const char *hf = role == TENSOR_ROUTER ? architecture->experts.router : ROLES[role].hf;
    /* The usual name of this norm is taken by the norm of attention's output. */
    if (role == TENSOR_FFN_NORM && architecture->post_norms)
        hf = "pre_feedforward_layernorm";
    return slice_of(format == FORMAT_GGUF ? ROLES[role].gguf : hf, 0, tensor->rows);
}

TensorPlace tensor_place(const ModelShape *shape, const Tensor *tensor, ModelFormat format) {
    Slice slice = find_slice(shape, tensor, format);
    TensorPlace place = {"", slice.first_row, slice.stored_rows, slice.experts};
    if (tensor->role >= TENSOR_ATTENTION_NORM)
        snprintf(place.name, sizeof place.name, "%s.%zu.%s.%s",
                 format == FORMAT_GGUF ? "blk" : "model.layers", tensor->layer, slice.stem,
                 ROLES[tensor->role].is_bias ? "bias" : "weight");
    else if (*slice.stem)
        snprintf(place.name, sizeof place.name, "%s.weight", slice.stem);
    return place;
}

bool tensor_is_vector(const Tensor *tensor) {
    return ROLES[tensor->role].is_vector;
}

void tensor_bind(Tensor *tensor, const ModelShape *shape, ModelFormat format, MappedFile file,
                 const uint8_t *stored) {
    const Architecture *architecture = &ARCHITECTURES[shape->architecture];
    const RoleInfo *role = &ROLES[tensor->role];
    bool from_hub = format == FORMAT_SAFETENSORS;
    tensor->file = file;
    tensor->data = stored + find_slice(shape, tensor, format).first_row *
                                weight_row_bytes(tensor->type, tensor->columns);
    tensor->neox_head_dim = role->uses_rope && (from_hub || architecture->rope_neox) ? shape->head_dim : 0;
    tensor->addend = from_hub && architecture->norms_less_one && role->is_vector && !role->is_bias ? 1 : 0;
}

/* Maps a row or element in the engine's order, where RoPE pairs are neighbours, to its index in the file. */
static size_t stored_index(const Tensor *tensor, size_t index) {
    size_t head = tensor->neox_head_dim;
    return head ? index / head * head + index % head / 2 + index % 2 * (head / 2) : index;
}

const uint8_t *tensor_row(const Tensor *tensor, size_t row) {
    return tensor->data + stored_index(tensor, row) * weight_row_bytes(tensor->type, tensor->columns);
}

void tensor_evict_file(const Tensor *tensor) {
    mapped_file_evict(&tensor->file);
}

void tensor_decode_vector(const Tensor *tensor, float *values) {
    float *stored = xcalloc(tensor->columns, sizeof *stored);
    WEIGHT_TYPES[tensor->type].decode(tensor->data, stored, tensor->columns);
    for (size_t i = 0; i < tensor->columns; i++)
        values[i] = stored[stored_index(tensor, i)] + tensor->addend;
    free(stored);
}
