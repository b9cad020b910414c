/* Writes a GGUF file: the metadata, the list of tensors, and then the tensors' data. */
#include "common/modelfile/gguf_write.h"

#include "common/modelfile/gguf_metadata.h"
#include "common/util/alloc.h"

static WeightType stored_type(const Tensor *tensor, WeightType wanted) {
    /* A router is small, and rounding it would send tokens to other experts. */
    if (tensor_is_vector(tensor) || tensor->role == TENSOR_ROUTER)
        return WEIGHT_F32;
    return tensor->columns % WEIGHT_TYPES[wanted].block_weights ? WEIGHT_F16 : wanted;
}

static void write_padding(FILE *stream, size_t size) {
    static const char ZEROS[GGUF_DEFAULT_ALIGNMENT];
    fwrite(ZEROS, 1, round_up(size, GGUF_DEFAULT_ALIGNMENT) - size, stream);
}

/* Appends the entry of the file's tensor that starts with `tensor`, and returns the size of its data. */
static size_t list_tensor(Buf *list, const Tensor *tensor, const TensorPlace *place, WeightType type,
                          size_t offset) {
    size_t dimensions[] = {tensor->columns, place->stored_rows / MAX(place->experts, 1), place->experts},
           count = place->experts ? 3 : 2;
    if (tensor_is_vector(tensor))
        count = 1;
    gguf_put_text(list, place->name);
    gguf_put_integer(list, count, 4);
    for (size_t i = 0; i < count; i++)
        gguf_put_integer(list, dimensions[i], 8);
    gguf_put_integer(list, WEIGHT_TYPES[type].gguf_id, 4);
    gguf_put_integer(list, offset, 8);
    return round_up(place->stored_rows * weight_row_bytes(type, tensor->columns), GGUF_DEFAULT_ALIGNMENT);
}

static void write_header(FILE *stream, const ModelFile *model, const GgufOutput *output) {
    Buf header = {0}, list = {0};
    size_t count = 0, offset = 0;
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        TensorPlace place = tensor_place(&model->shape, tensor, FORMAT_GGUF);
        if (place.first_row)
            continue;
        offset += list_tensor(&list, tensor, &place, stored_type(tensor, output->type), offset);
        count++;
    }
    buf_puts(&header, "GGUF");
    gguf_put_integer(&header, 3, 4);
    gguf_put_integer(&header, count, 8);
    gguf_put_metadata(&header, model, output);
    buf_add(&header, list.data, list.length);
    fwrite(header.data, 1, header.length, stream);
    write_padding(stream, header.length);
    buf_release(&header);
    buf_release(&list);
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
    TensorPlace place = tensor_place(&model->shape, tensor, FORMAT_GGUF);
    if (place.first_row + tensor->rows == place.stored_rows)
        write_padding(stream, place.stored_rows * row_bytes);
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
    if (tensor_is_vector(tensor))
        tensor_decode_vector(&ordered, values);
    else
        WEIGHT_TYPES[tensor->type].decode(tensor_row(&ordered, row), values, tensor->columns);
}

bool gguf_convert(const char *source_path, const GgufOutput *output, Error *err) {
    ModelFile model;
    bool ok = model_file_open(&model, source_path, err) && gguf_write(&model, stored_row, output, err);
    model_file_release(&model);
    return ok;
}
