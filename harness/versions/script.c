#include "harness/versions/script.h"

#include <stdlib.h>

#include "common/git/git.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"

void script_set(Buf *script, const char *name, const char *value) {
    buf_printf(script, "%s=", name);
    shell_quote(script, value);
    buf_putc(script, '\n');
}

bool script_run(Buf *script, Target *target, const char *folder, const char *ceiling, Error *err) {
    Buf whole = {0};
    buf_puts(&whole, GIT_ISOLATION);
    if (ceiling)
        script_set(&whole, "export GIT_CEILING_DIRECTORIES", ceiling);
    buf_puts(&whole, buf_text(script));
    const char *usual = target->folder;
    char *inside = path_join(folder, "file");
    target->folder = folder;
    bool ok = file_make_parent(inside, err) && target_run_build(target, whole.data, err);
    if (!ok && file_disk_is_full(folder))
        error_wrap(err, "the disk of %s is full", folder);
    target->folder = usual;
    free(inside);
    buf_release(&whole);
    buf_release(script);
    return ok;
}

bool script_is_to_blame(const char *folder) {
    return !interrupt_pending() && !file_disk_is_full(folder);
}
