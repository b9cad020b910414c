/* Takes libFuzzer's place in ordinary builds. It gives a fuzzer each file of a corpus, whole and then cut
 * short at several lengths. */
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "tests/fuzz/fuzz.h"

enum { CUTS = 16, LARGEST_BYTES = 1 << 20 };

/* A copy of the exact size lets AddressSanitizer see a read past the end. */
static void replay(const char *bytes, size_t size) {
    uint8_t *copy = xcalloc(MAX(size, 1), 1);
    LLVMFuzzerTestOneInput(memcpy(copy, bytes, size), size);
    free(copy);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    Strings names = {0};
    file_list(argv[1], &names);
    REQUIRE(names.count);
    for (size_t i = 0; i < names.count; i++) {
        char *path = path_join(argv[1], names.items[i]);
        Buf input = {0};
        fprintf(stderr, "%s\n", path);
        REQUIRE(file_read(path, LARGEST_BYTES, &input, &(Error){0}));
        for (size_t cut = CUTS; cut; cut--)
            replay(buf_text(&input), input.length * cut / CUTS);
        buf_release(&input);
        free(path);
    }
    strings_release(&names);
    return 0;
}
