#include "harness/versions/script.h"

#include <stdlib.h>

#include "common/embedded/embedded.h"
#include "common/git/git.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"

Buf script_with_gnu_tools(void) {
    Buf script = {0};
    buf_puts(&script, host_gnu_tools());
    return script;
}

void script_set(Buf *script, const char *name, const char *value) {
    buf_printf(script, "%s=", name);
    shell_quote(script, value ? value : "");
    buf_putc(script, '\n');
}

void script_add_file(Buf *script, const char *name) {
    char *path = xprintf("harness/versions/scripts/%s.sh", name);
    const char *text = embedded_text(path);
    if (!text)
        abort();
    buf_puts(script, text);
    free(path);
}

bool script_run(Buf *script, Target *target, const char *folder, const char *ceiling, Error *err) {
    Buf whole = {0};
    buf_puts(&whole, GIT_ISOLATION);
    if (ceiling)
        script_set(&whole, "export GIT_CEILING_DIRECTORIES", ceiling);
    buf_puts(&whole, buf_text(script));
    const char *targets_own_folder = target->folder;
    char *file_in_folder = path_join(folder, "file");
    target->folder = folder;
    bool ok = file_make_parent(file_in_folder, err) && target_run_build(target, whole.data, err);
    if (!ok && file_disk_is_full(folder))
        error_wrap(err, "the disk of %s is full", folder);
    target->folder = targets_own_folder;
    free(file_in_folder);
    buf_release(&whole);
    buf_release(script);
    return ok;
}

bool script_is_to_blame(const char *folder) {
    return !interrupt_pending() && !file_disk_is_full(folder);
}
