/* Parses a safetensors header, and the index of a sharded model. */
#include "common/modelfile/safetensors.h"

#include <string.h>

#include "common/modelfile/token_index.h"
#include "common/util/alloc.h"

/* LARGEST_HEADER is the format's own limit. Each tensor takes about ten JSON values of the header. */
enum { LARGEST_HEADER = 100000000, MOST_HEADER_VALUES = 1 << 20, MOST_SHARDS = 4096 };

bool safetensors_parse(Safetensors *file, MappedFile mapping, Error *err) {
    *file = (Safetensors){.mapping = mapping};
    uint64_t length = 0;
    if (mapping.size > sizeof length)
        memcpy(&length, mapping.data, sizeof length);
    if (!length || mapping.data[sizeof length] != '{')
        return FAIL(err, "not a safetensors file");
    if (length > LARGEST_HEADER)
        return FAIL(err, "not a safetensors file, or its header is over %d MB", LARGEST_HEADER / 1000000);
    file->data_offset = sizeof length + length;
    if (file->data_offset > mapping.size)
        return FAIL(err, "the file is cut short (truncated) inside its header, at %zu bytes", mapping.size);
    if (!json_parse_within((const char *)mapping.data + sizeof length, length, MOST_HEADER_VALUES,
                           &file->header, err))
        return FAIL_IN(err, "the header");
    return file->header || FAIL(err, "the header is not valid JSON");
}

/* Reads a JSON array of up to `most` whole numbers into the end of `sizes`, after as many 1s as it lacks. */
static bool read_sizes(const cJSON *array, size_t *sizes, int most) {
    int count = cJSON_IsArray(array) ? cJSON_GetArraySize(array) : 0;
    bool ok = count >= 1 && count <= most;
    for (int i = 0; ok && i < most; i++) {
        sizes[i] = 1;
        ok = i < most - count || json_to_size(cJSON_GetArrayItem(array, i - (most - count)), &sizes[i]);
    }
    return ok;
}

static bool check_dimensions(const cJSON *entry, const size_t wanted[3], Error *err) {
    size_t found[3];
    if (read_sizes(json_get(entry, "shape"), found, 3) && memcmp(found, wanted, sizeof found) == 0)
        return true;
    error_set(err, "tensor %s is not ", entry->string);
    if (wanted[0] > 1)
        error_append(err, "%zu x ", wanted[0]);
    error_append(err, "%zu x %zu, as config.json implies", wanted[1], wanted[2]);
    return false;
}

bool safetensors_data(const Safetensors *file, const cJSON *entry, const size_t dimensions[3],
                      WeightType *type, const uint8_t **data, Error *err) {
    const char *dtype = json_text(entry, "dtype");
    if (!dtype || !weight_type_parse(dtype, type, err) || WEIGHT_TYPES[*type].block_weights != 1)
        return FAIL(err, "tensor %s has the dtype %.20s; F32, F16 and BF16 are supported", entry->string,
                    dtype ? dtype : "(none)");
    if (!check_dimensions(entry, dimensions, err))
        return false;
    size_t extent[2];
    const cJSON *offsets = json_get(entry, "data_offsets");
    if (cJSON_GetArraySize(offsets) != 2 || !read_sizes(offsets, extent, 2) ||
        extent[1] != extent[0] + dimensions[0] * dimensions[1] * weight_row_bytes(*type, dimensions[2]))
        return FAIL(err, "the offsets of tensor %s do not fit its shape", entry->string);
    if (file->data_offset + extent[1] > file->mapping.size)
        return FAIL(err, "the file is cut short (truncated): it has %zu bytes, and tensor %s lies past them",
                    file->mapping.size, entry->string);
    *data = file->mapping.data + file->data_offset + extent[0];
    return true;
}

void safetensors_release(Safetensors *file) {
    cJSON_Delete(file->header);
    mapped_file_release(&file->mapping);
}

static void add_each_once(const Strings *names, Strings *out) {
    TokenIndex index;
    token_index_init(&index, names);
    bool *seen = xcalloc(names->count, sizeof *seen);
    for (size_t i = 0; i < names->count; i++) {
        int32_t place = token_index_find(&index, names->items[i], strlen(names->items[i]));
        if (!seen[place])
            strings_add(out, names->items[i]);
        seen[place] = true;
    }
    free(seen);
    token_index_release(&index);
}

bool safetensors_read_index(const char *path, Strings *shards, Error *err) {
    cJSON *index = json_read_file(path, err);
    bool ok = index != NULL;
    Strings names = {0};
    const cJSON *map = json_get(index, "weight_map");
    for (const cJSON *entry = map ? map->child : NULL; ok && entry; entry = entry->next) {
        const char *name = cJSON_GetStringValue(entry);
        if (!name || !*name || name[0] == '.' || strchr(name, '/'))
            ok = FAIL(err, "%s lists a shard that is not a file beside it", path);
        else
            strings_add(&names, name);
    }
    add_each_once(&names, shards);
    strings_release(&names);
    cJSON_Delete(index);
    if (ok && !shards->count)
        return FAIL(err, "%s has no weight_map", path);
    if (ok && shards->count > MOST_SHARDS)
        return FAIL(err, "%s lists more than %d shards", path, MOST_SHARDS);
    return ok;
}
