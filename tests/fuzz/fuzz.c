/* The assertion and the temporary files that the fuzzers share. */
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static char *folder, *last_path;

_Noreturn void fuzz_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size) {
    char *text = xcalloc(size + 1, 1);
    return size ? memcpy(text, data, size) : text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void) {
    if (!folder) {
        folder = path_join(text_env("TMPDIR") ? text_env("TMPDIR") : "/tmp", "tokpace-fuzz-XXXXXX");
        REQUIRE(mkdtemp(folder));
        atexit(remove_folder);
    }
    return folder;
}

const char *fuzz_file(const char *name, const uint8_t *data, size_t size) {
    free(last_path);
    last_path = path_join(fuzz_folder(), name);
    /* Some file systems flush a file that is truncated and written again, which is slow. */
    remove(last_path);
    FILE *file = fopen(last_path, "wb");
    REQUIRE(file);
    REQUIRE(!size || fwrite(data, size, 1, file) == 1);
    REQUIRE(fclose(file) == 0);
    return last_path;
}
