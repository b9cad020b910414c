/* Fuzzes a Hugging Face model folder. The input is config.json, the index of shards and one shard's header,
 * each ended by a NUL, and then the whole of a second shard. */
#include <string.h>

#include "common/modelfile/safetensors.h"
#include "common/util/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

enum { WEIGHT_BYTES = 8 << 10 };

static const char TOKENIZER[] = "{\"model\":{\"vocab\":{\"a\":0,\"b\":1},\"merges\":[]}}";

static void write_shards(const uint8_t *data, size_t size) {
    uint64_t length = strnlen((const char *)data, size);
    Buf header = {0};
    buf_add(&header, &length, sizeof length);
    buf_add(&header, data, length);
    fuzz_file_with_weights("a.safetensors", header.data, header.length, WEIGHT_BYTES);
    buf_release(&header);

    size_t left = size - MIN(length + 1, size);
    const char *second = fuzz_file("b.safetensors", data + size - left, left);
    if (!left)
        remove(second);
    /* Also parse the fuzzer's own buffer, because AddressSanitizer would not notice a read past the end of a
     * mapped file. */
    Safetensors file;
    REQUIRE(!safetensors_parse(&file, (MappedFile){data + size - left, left}, &(Error){0}) ||
            file.data_offset <= left);
    file.mapping = (MappedFile){0};
    safetensors_release(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t variant = size;
    fuzz_file("tokenizer.json", (const uint8_t *)TOKENIZER, strlen(TOKENIZER));
    fuzz_next_file("config.json", &data, &size);
    fuzz_next_file(SAFETENSORS_INDEX, &data, &size);
    write_shards(data, size);
    fuzz_run_model(fuzz_folder(), variant);
    return 0;
}
