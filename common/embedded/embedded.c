#include "common/embedded/embedded.h"

#include "common/util/text.h"

const char *embedded_text(const char *path) {
    const EmbeddedFile *file = EMBEDDED_FILES;
    while (file->path && !text_equal(file->path, path))
        file++;
    return file->text;
}
