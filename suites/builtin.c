#include "suites/builtin.h"

#include "common/base/text.h"

const char *builtin_text(const char *path) {
    const BuiltinFile *file = BUILTIN_FILES;
    while (file->path && !text_equal(file->path, path))
        file++;
    return file->text;
}
