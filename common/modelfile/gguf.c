/* Parses a GGUF header, and looks up its keys and tensors. */
#include "common/modelfile/gguf.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* Real files have under 100 keys, a few thousand tensors, and arrays the size of a vocabulary. */
enum { MOST_KEYS = 1 << 14, MOST_TENSORS = 1 << 14, MOST_ELEMENTS = 1 << 23, MOST_DIMENSIONS = 4 };

static const size_t VALUE_BYTES[GGUF_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* Reads the header in order. Once a read passes the end of the file, `truncated` stays set and every read
 * gives zero, so callers need to check only once. */
typedef struct {
    const uint8_t *at, *end;
    bool truncated;
} GgufCursor;

static const uint8_t *take(GgufCursor *cursor, uint64_t size) {
    cursor->truncated |= size > (uint64_t)(cursor->end - cursor->at);
    if (cursor->truncated)
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static uint64_t take_integer(GgufCursor *cursor, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static char *take_text(GgufCursor *cursor) {
    uint64_t length = take_integer(cursor, 8);
    const uint8_t *bytes = take(cursor, length);
    return bytes ? xstrndup((const char *)bytes, length) : xstrdup("");
}

static bool parse_key(GgufCursor *cursor, GgufKey *key, Error *err) {
    key->name = take_text(cursor);
    uint64_t type = take_integer(cursor, 4), count = 1;
    if (type == GGUF_ARRAY) {
        type = take_integer(cursor, 4);
        count = take_integer(cursor, 8);
    }
    if (type >= GGUF_TYPE_COUNT || type == GGUF_ARRAY)
        return FAIL(err, "the header is damaged at the key '%.80s'%s", key->name,
                    type == GGUF_ARRAY ? ", or nests arrays" : "");
    if (count > MOST_ELEMENTS)
        return FAIL(err, "the header is damaged at the key '%.80s': it claims more than %d elements",
                    key->name, MOST_ELEMENTS);
    *key = (GgufKey){key->name, (GgufType)type, count, cursor->at};
    take(cursor, count * VALUE_BYTES[type]);
    for (size_t i = 0; type == GGUF_STRING && i < count && !cursor->truncated; i++)
        take(cursor, take_integer(cursor, 8));
    return true;
}

static bool parse_tensor(GgufCursor *cursor, GgufTensor *tensor, Error *err) {
    *tensor = (GgufTensor){.name = take_text(cursor), .columns = 1, .rows = 1};
    uint64_t rank = take_integer(cursor, 4);
    bool sane = rank <= MOST_DIMENSIONS;
    for (uint64_t i = 0; sane && i < rank; i++) {
        uint64_t *matmul = i ? &tensor->rows : &tensor->columns;
        sane = !__builtin_mul_overflow(*matmul, take_integer(cursor, 8), matmul) && *matmul <= INT32_MAX;
    }
    tensor->type_id = (uint32_t)take_integer(cursor, 4);
    tensor->offset = take_integer(cursor, 8);
    return sane || FAIL(err, "the header is damaged at the tensor '%.80s'", tensor->name);
}

static int by_name_then_offset(const void *a, const void *b) {
    const GgufKey *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : (first->values > second->values) - (first->values < second->values);
}

bool gguf_parse(Gguf *gguf, MappedFile mapping, Error *err) {
    *gguf = (Gguf){.mapping = mapping};
    GgufCursor cursor = {mapping.data, mapping.data + mapping.size, false};
    const uint8_t *magic = take(&cursor, 4);
    if (!magic || memcmp(magic, "GGUF", 4) != 0)
        return FAIL(err, "not a GGUF file");
    uint64_t version = take_integer(&cursor, 4), tensors = take_integer(&cursor, 8),
             keys = take_integer(&cursor, 8);
    if (!cursor.truncated && version != 2 && version != 3)
        return FAIL(err, "GGUF version %u is not supported; 2 and 3 are, in little-endian form",
                    (unsigned)version);
    if (tensors > MOST_TENSORS || keys > MOST_KEYS)
        return FAIL(err, "the header is damaged: it claims more than %d keys or tensors", MOST_KEYS);
    while (gguf->key_count < keys && !cursor.truncated)
        if (!parse_key(&cursor, PUSH(gguf->keys, gguf->key_count), err))
            return false;
    while (gguf->tensor_count < tensors && !cursor.truncated)
        if (!parse_tensor(&cursor, PUSH(gguf->tensors, gguf->tensor_count), err))
            return false;
    if (cursor.truncated)
        return FAIL(err, "the file is cut short (truncated) inside its header, at %zu bytes", mapping.size);
    if (keys)
        qsort(gguf->keys, keys, sizeof *gguf->keys, by_name_then_offset);
    double alignment = gguf_number(gguf, "general.alignment", GGUF_DEFAULT_ALIGNMENT);
    if (!(alignment >= 1 && alignment <= 0x1p30))
        return FAIL(err, "the header is damaged: general.alignment is %g", alignment);
    gguf->data_offset = round_up((size_t)(cursor.at - mapping.data), (size_t)alignment);
    return true;
}

void gguf_release(Gguf *gguf) {
    for (size_t i = 0; i < gguf->key_count; i++)
        free(gguf->keys[i].name);
    for (size_t i = 0; i < gguf->tensor_count; i++)
        free(gguf->tensors[i].name);
    free(gguf->keys);
    free(gguf->tensors);
    mapped_file_release(&gguf->mapping);
    *gguf = (Gguf){0};
}

const GgufKey *gguf_key(const Gguf *gguf, const char *name) {
    size_t low = 0;
    for (size_t high = gguf->key_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(gguf->keys[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < gguf->key_count && text_equal(gguf->keys[low].name, name) ? &gguf->keys[low] : NULL;
}

double gguf_element(const GgufKey *key, size_t index) {
    union {
        uint64_t u64;
        int64_t i64;
        int32_t i32;
        int16_t i16;
        int8_t i8;
        float f32;
        double f64;
    } value = {0};
    memcpy(&value, key->values + index * VALUE_BYTES[key->type], VALUE_BYTES[key->type]);
    switch (key->type) {
    case GGUF_I8:
        return value.i8;
    case GGUF_I16:
        return value.i16;
    case GGUF_I32:
        return value.i32;
    case GGUF_I64:
        return (double)value.i64;
    case GGUF_F32:
        return value.f32;
    case GGUF_F64:
        return value.f64;
    case GGUF_STRING:
        return NAN;
    default:
        return (double)value.u64;
    }
}

double gguf_number(const Gguf *gguf, const char *name, double fallback) {
    const GgufKey *key = gguf_key(gguf, name);
    return key && key->count && key->type != GGUF_STRING ? gguf_element(key, 0) : fallback;
}

static GgufCursor strings_of(const Gguf *gguf, const char *name, size_t *count) {
    const GgufKey *key = gguf_key(gguf, name);
    *count = key && key->type == GGUF_STRING ? key->count : 0;
    return (GgufCursor){key ? key->values : NULL, gguf->mapping.data + gguf->mapping.size, false};
}

void gguf_strings(const Gguf *gguf, const char *name, Strings *out) {
    size_t count = 0;
    for (GgufCursor cursor = strings_of(gguf, name, &count); count; count--)
        strings_adopt(out, take_text(&cursor));
}

char *gguf_text(const Gguf *gguf, const char *name) {
    size_t count = 0;
    GgufCursor cursor = strings_of(gguf, name, &count);
    return count ? take_text(&cursor) : NULL;
}

bool gguf_tensor_data(const Gguf *gguf, const GgufTensor *tensor, WeightType *type, const uint8_t **data,
                      Error *err) {
    if (!weight_type_from_gguf(tensor->type_id, type, err))
        return FAIL_IN(err, "tensor %s", tensor->name);
    if (tensor->columns % WEIGHT_TYPES[*type].block_weights)
        return FAIL(err, "the rows of tensor %s are not whole blocks", tensor->name);
    size_t end = 0;
    if (__builtin_add_overflow(tensor->offset, tensor->rows * weight_row_bytes(*type, tensor->columns),
                               &end) ||
        __builtin_add_overflow(end, gguf->data_offset, &end) || end > gguf->mapping.size)
        return FAIL(err, "the file is cut short (truncated): it has %zu bytes, and tensor %s lies past them",
                    gguf->mapping.size, tensor->name);
    *data = gguf->mapping.data + gguf->data_offset + tensor->offset;
    return true;
}
