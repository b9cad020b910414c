/* Writes a GGUF file: the metadata, the list of tensors, and then the tensors' data. */
#include "common/modelfile/gguf_write.h"

#include <string.h>

#include "common/util/alloc.h"

typedef struct {
    Buf bytes;
    uint64_t count;
    const char *architecture; /* the prefix of every key name that starts with a dot */
} GgufMetadata;

static void put_integer(Buf *out, uint64_t value, size_t size) {
    buf_add(out, &value, size);
}

static void put_text(Buf *out, const char *text) {
    put_integer(out, strlen(text), 8);
    buf_puts(out, text);
}

static Buf *begin_key(GgufMetadata *keys, const char *name, GgufType type) {
    keys->count++;
    char *whole = xprintf("%s%s", *name == '.' ? keys->architecture : "", name);
    put_text(&keys->bytes, whole);
    free(whole);
    put_integer(&keys->bytes, type, 4);
    return &keys->bytes;
}

static Buf *begin_array(GgufMetadata *keys, const char *name, GgufType type, size_t count) {
    put_integer(begin_key(keys, name, GGUF_ARRAY), type, 4);
    put_integer(&keys->bytes, count, 8);
    return &keys->bytes;
}

static void add_u32(GgufMetadata *keys, const char *name, size_t value) {
    put_integer(begin_key(keys, name, GGUF_U32), value, 4);
}

static void add_f32(GgufMetadata *keys, const char *name, float value) {
    buf_add(begin_key(keys, name, GGUF_F32), &value, sizeof value);
}

static void add_flag(GgufMetadata *keys, const char *name, bool value) {
    put_integer(begin_key(keys, name, GGUF_BOOL), value, 1);
}

static void add_text(GgufMetadata *keys, const char *name, const char *text) {
    if (text)
        put_text(begin_key(keys, name, GGUF_STRING), text);
}

static void add_token(GgufMetadata *keys, const char *name, int32_t id) {
    if (id != NO_TOKEN)
        add_u32(keys, name, (size_t)id);
}

static void add_strings(GgufMetadata *keys, const char *name, const Strings *list) {
    begin_array(keys, name, GGUF_STRING, list->count);
    for (size_t i = 0; i < list->count; i++)
        put_text(&keys->bytes, list->items[i]);
}

static void add_shape(GgufMetadata *keys, const ModelShape *shape) {
    add_u32(keys, ".vocab_size", shape->n_vocab);
    add_u32(keys, ".context_length", shape->n_ctx_train);
    add_u32(keys, ".embedding_length", shape->d_model);
    add_u32(keys, ".block_count", shape->n_layers);
    add_u32(keys, ".feed_forward_length", shape->d_ff);
    add_u32(keys, ".attention.head_count", shape->n_heads);
    add_u32(keys, ".attention.head_count_kv", shape->n_kv_heads);
    add_u32(keys, ".attention.key_length", shape->head_dim);
    add_u32(keys, ".attention.value_length", shape->head_dim);
    add_f32(keys, ".attention.layer_norm_rms_epsilon", shape->rms_epsilon);
    add_f32(keys, ".rope.freq_base", shape->rope_theta);
    add_u32(keys, ".rope.dimension_count", shape->head_dim);
    if (shape->sliding_window)
        add_u32(keys, ".attention.sliding_window", shape->sliding_window);
    if (shape->n_ctx_orig) {
        add_u32(keys, ".rope.scaling.original_context_length", shape->n_ctx_orig);
        add_f32(keys, ".rope.scaling.attn_factor", shape->rope_attn_factor);
    }
}

static void add_vocab(GgufMetadata *keys, const Vocab *vocab) {
    size_t count = vocab->tokens.count;
    add_text(keys, "tokenizer.ggml.model", vocab->pre_tokenizer ? "gpt2" : "llama");
    add_text(keys, "tokenizer.ggml.pre", vocab->pre_tokenizer ? vocab->pre_tokenizer->name : "default");
    add_strings(keys, "tokenizer.ggml.tokens", &vocab->tokens);
    begin_array(keys, "tokenizer.ggml.token_type", GGUF_I32, count);
    for (size_t id = 0; id < count; id++)
        put_integer(&keys->bytes, vocab->types[id], 4);
    if (vocab->pre_tokenizer)
        add_strings(keys, "tokenizer.ggml.merges", &vocab->merges);
    else
        buf_add(begin_array(keys, "tokenizer.ggml.scores", GGUF_F32, count), vocab->scores,
                count * sizeof(float));
    add_token(keys, "tokenizer.ggml.bos_token_id", vocab->bos);
    add_token(keys, "tokenizer.ggml.eos_token_id", vocab->eos);
    add_token(keys, "tokenizer.ggml.eot_token_id", vocab->eot);
    add_token(keys, "tokenizer.ggml.unknown_token_id", vocab->unknown);
    add_flag(keys, "tokenizer.ggml.add_bos_token", vocab->add_bos);
    add_flag(keys, "tokenizer.ggml.add_space_prefix", vocab->space_prefix != PREFIX_NEVER);
    add_text(keys, "tokenizer.chat_template", vocab->chat_template);
}

static WeightType stored_type(const Tensor *tensor, WeightType wanted) {
    if (tensor_is_vector(tensor))
        return WEIGHT_F32;
    return tensor->columns % WEIGHT_TYPES[wanted].block_weights ? WEIGHT_F16 : wanted;
}

static void write_padding(FILE *stream, size_t size) {
    static const char ZEROS[GGUF_DEFAULT_ALIGNMENT];
    fwrite(ZEROS, 1, round_up(size, GGUF_DEFAULT_ALIGNMENT) - size, stream);
}

static void write_header(FILE *stream, const ModelFile *model, const GgufOutput *output) {
    GgufMetadata keys = {.architecture = ARCHITECTURES[model->shape.architecture].gguf};
    add_text(&keys, "general.architecture", keys.architecture);
    add_text(&keys, "general.name", output->name);
    add_u32(&keys, "general.file_type", weight_file_type(output->type));
    add_u32(&keys, "general.quantization_version", 2);
    add_shape(&keys, &model->shape);
    add_vocab(&keys, &model->vocab);

    Buf header = {0};
    buf_puts(&header, "GGUF");
    put_integer(&header, 3, 4);
    size_t count = 0;
    for (size_t i = 0; i < model->tensor_count; i++)
        if (model->tensors[i].first_row == 0) /* A fused tensor counts once. */
            count++;
    put_integer(&header, count, 8);
    put_integer(&header, keys.count, 8);
    buf_add(&header, keys.bytes.data, keys.bytes.length);
    size_t offset = 0;
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        if (tensor->first_row)
            continue;
        WeightType type = stored_type(tensor, output->type);
        put_text(&header, tensor_gguf_name(tensor).text);
        put_integer(&header, tensor_is_vector(tensor) ? 1 : 2, 4);
        put_integer(&header, tensor->columns, 8);
        if (!tensor_is_vector(tensor))
            put_integer(&header, tensor->stored_rows, 8);
        put_integer(&header, WEIGHT_TYPES[type].gguf_id, 4);
        put_integer(&header, offset, 8);
        offset +=
            round_up(tensor->stored_rows * weight_row_bytes(type, tensor->columns), GGUF_DEFAULT_ALIGNMENT);
    }
    fwrite(header.data, 1, header.length, stream);
    write_padding(stream, header.length);
    buf_release(&header);
    buf_release(&keys.bytes);
}

static void write_tensor(FILE *stream, const ModelFile *model, const Tensor *tensor, WeightType type,
                         RowSource *source) {
    size_t row_bytes = weight_row_bytes(type, tensor->columns);
    float *values = xcalloc(tensor->columns, sizeof *values);
    uint8_t *stored = xcalloc(row_bytes, 1);
    for (size_t row = 0; row < tensor->rows; row++) {
        source(model, tensor, row, values);
        weight_encode(type, values, stored, tensor->columns);
        fwrite(stored, 1, row_bytes, stream);
    }
    if (tensor->first_row + tensor->rows == tensor->stored_rows)
        write_padding(stream, tensor->stored_rows * row_bytes);
    free(stored);
    free(values);
}

bool gguf_write(const ModelFile *model, RowSource *source, const GgufOutput *output, Error *err) {
    NewFile file;
    if (!new_file_open(&file, output->path, err))
        return false;
    write_header(file.stream, model, output);
    for (size_t i = 0; i < model->tensor_count && !ferror(file.stream); i++) {
        const Tensor *tensor = &model->tensors[i];
        progress_status(output->progress, "writing %s: tensor %zu of %zu", path_name(output->path), i + 1,
                        model->tensor_count);
        write_tensor(file.stream, model, tensor, stored_type(tensor, output->type), source);
    }
    progress_clear(output->progress);
    return new_file_commit(&file, err);
}

static void stored_row(const ModelFile *model, const Tensor *tensor, size_t row, float *values) {
    const size_t rows_between_evictions = 1024;
    if (row % rows_between_evictions == 0)
        tensor_evict_file(tensor);
    Tensor ordered = *tensor;
    /* For these architectures GGUF keeps the NeoX order, so the rows are copied as they are stored. */
    if (ARCHITECTURES[model->shape.architecture].rope_neox)
        ordered.neox_head_dim = 0;
    WEIGHT_TYPES[tensor->type].decode(tensor_row(&ordered, row), values, tensor->columns);
}

bool gguf_convert(const char *source_path, const GgufOutput *output, Error *err) {
    ModelFile model;
    bool ok = model_file_open(&model, source_path, err) && gguf_write(&model, stored_row, output, err);
    model_file_release(&model);
    return ok;
}
