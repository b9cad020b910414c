#include "suites/config/preset_scripts.h"

#include <stdlib.h>
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define FOLDER "suites/presets/scripts/"
#define VARIABLE "TOKPACE_SCRIPTS"

bool preset_scripts_are_used(const char *command) {
    return command && strstr(command, VARIABLE);
}

Hash preset_scripts_hash(void) {
    Buf all = {0};
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (text_after(file->path, FOLDER))
            buf_printf(&all, "%s\n%s", file->path, file->text);
    Hash hash = hash_bytes(buf_text(&all), all.length);
    buf_release(&all);
    return hash;
}

/* The folder is named after its contents, so that two versions of tokpace can share a cache. */
bool preset_scripts_provide(Error *err) {
    char *name = xprintf("scripts/%.20s", preset_scripts_hash().hex), *relative = path_in_cache(name);
    char *folder = path_absolute(relative);
    bool ok = true;
    for (const EmbeddedFile *file = EMBEDDED_FILES; ok && file->path; file++) {
        if (!text_after(file->path, FOLDER))
            continue;
        char *path = path_join(folder, path_name(file->path));
        ok = file_write(path, file->text, err);
        free(path);
    }
    if (ok && !text_equal(text_env(VARIABLE), folder))
        setenv(VARIABLE, folder, 1);
    free(folder);
    free(relative);
    free(name);
    return ok;
}
