#include "harness/versions/toolchain.h"

#include <string.h>

#include "common/os/child.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/hash.h"
#include "common/util/path.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/script.h"

const char *toolchain_description(void) {
    static Hash known;
    if (*known.hex)
        return known.hex;
    Buf script = {0}, output = {0};
    script_add_file(&script, "describe_toolchain");
    /* In a project's folder, rustup and Go would fetch the compiler that the project pins. */
    child_capture(script.data, "/", &output);
    known = hash_bytes(buf_text(&output), output.length);
    buf_release(&output);
    buf_release(&script);
    return known.hex;
}

void toolchain_add_object_cache(Buf *script) {
    Host host;
    host_describe(&host);
    char *cpu = xprintf("%s %s", host.cpu, host.cpu_features);
    char *relative = path_in_machine_cache(OBJECT_CACHE), *folder = path_absolute(relative);
    script_set(script, "object_cache", folder);
    script_set(script, "cpu", hash_bytes(cpu, strlen(cpu)).hex);
    script_add_file(script, "use_ccache");
    free(folder);
    free(relative);
    free(cpu);
}
