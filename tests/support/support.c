/* Failure reports, temporary files and random numbers for the C tests. */
#include "tests/support/support.h"

#include <ftw.h>

#include "common/modelfile/synthetic.h"

Error err;
static char folder[] = "/tmp/tokpace-test-XXXXXX";
static Strings paths;

void fail_at(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

const char *scratch(const char *name) {
    REQUIRE(paths.count || mkdtemp(folder), "no temporary folder");
    strings_adopt(&paths, path_join(folder, name));
    return paths.items[paths.count - 1];
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk) {
    return remove(path);
}

void scratch_write(const char *name, const char *text) {
    assert_ok(file_write(scratch(name), text, &err));
}

int remove_scratch(__attribute__((unused)) void **state) {
    int result = paths.count ? nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : 0;
    strings_release(&paths);
    return result;
}

const char *tiny_model(const char *type) {
    GgufOutput output = {.path = scratch(type), .name = "tiny"};
    assert_ok(weight_type_parse(type, &output.type, &err));
    if (!file_exists(output.path))
        assert_ok(synthetic_write(synthetic_shape("tiny", &err), &output, &err));
    return output.path;
}

double random_normal(Rng *rng) {
    double radius = sqrt(-2 * log(1 - rng_unit(rng)));
    return radius * cos(2 * M_PI * rng_unit(rng));
}
