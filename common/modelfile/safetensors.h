/* Reads the safetensors container from a read-only mapping. Errors do not name the file; the caller adds
 * that. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/weights.h"
#include "common/os/file.h"
#include "common/os/mmap_file.h"

typedef struct {
    MappedFile mapping;
    cJSON *header;
    size_t data_offset;
} Safetensors;

/* Takes ownership of `mapping`. Release `file` afterwards, even on failure. */
bool safetensors_parse(Safetensors *file, MappedFile mapping, Error *err);
/* Finds the data of `entry`, a member of the header, after checking its shape and extent. The file may leave
 * out leading dimensions of 1. */
bool safetensors_data(const Safetensors *file, const cJSON *entry, const size_t dimensions[3],
                      WeightType *type, const uint8_t **data, Error *err);
void safetensors_release(Safetensors *file);

#define SAFETENSORS_SINGLE "model.safetensors"
#define SAFETENSORS_INDEX "model.safetensors.index.json"

/* Appends the file names that a sharded model's index lists, without repeats. */
bool safetensors_read_index(const char *path, Strings *shards, Error *err);
