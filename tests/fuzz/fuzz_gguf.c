/* Fuzzes a GGUF file: parses its header, reads its footprint, and runs it as a model. */
#include <math.h>
#include <string.h>

#include "common/modelfile/footprint.h"
#include "common/util/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

enum { WEIGHT_BYTES = 48 << 10 };

/* Parses the fuzzer's own buffer, because AddressSanitizer would not notice a read past the end of a mapped
 * file. */
static bool read_container(const uint8_t *data, size_t size) {
    Gguf gguf;
    bool ok = gguf_parse(&gguf, (MappedFile){data, size}, &(Error){0});
    for (size_t i = 0; ok && i < gguf.key_count; i++) {
        const GgufKey *key = &gguf.keys[i], *found = gguf_key(&gguf, key->name);
        REQUIRE(found && strcmp(found->name, key->name) == 0 && found->values <= key->values);
        Strings texts = {0};
        gguf_strings(&gguf, key->name, &texts);
        REQUIRE(texts.count == (found->type == GGUF_STRING ? found->count : 0));
        strings_release(&texts);
        if (key->count)
            gguf_element(key, key->count - 1);
    }
    gguf.mapping = (MappedFile){0};
    gguf_release(&gguf);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!read_container(data, size))
        return 0;
    size_t variant = size + data[size - 1];
    const char *path = fuzz_file_with_weights("m.gguf", data, size, variant % 7 == 6 ? 0 : WEIGHT_BYTES);
    Footprint footprint;
    if (footprint_read(&footprint, path, &(Error){0}))
        REQUIRE(isfinite(footprint_bytes(&footprint) + footprint.scratch) && footprint.layer_count > 1);
    footprint_release(&footprint);
    fuzz_run_model(path, variant);
    return 0;
}
