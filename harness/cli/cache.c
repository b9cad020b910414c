/* `tokpace cache`: shows or clears the cache of built versions. */
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/cli/commands.h"
#include "harness/job/job.h"
#include "harness/versions/build_cache.h"

typedef struct {
    bool clear;
} Options;

static const Option OWN[] = {
    {"clear", NULL, OPTION_FLAG, offsetof(Options, clear), "remove the builds and the checkouts", 0, 0},
    {0},
};

static int run(Call *call) {
    const Options *options = call->options;
    int lock_fd = options->clear ? machine_lock() : -1;
    CacheUse use = build_cache_use();
    bool ok = !options->clear || build_cache_clear(&call->error);
    char *folder = path_in_machine_cache("builds");
    if (ok)
        buf_printf(&call->output, "%s: %zu, of %.1f MB, in %s\n",
                   options->clear ? "Builds removed" : "Builds", use.count, (double)use.bytes / 1e6, folder);
    free(folder);
    if (lock_fd >= 0)
        close(lock_fd);
    return status_of(ok);
}

const Command CACHE_COMMAND = {
    .name = "cache",
    .summary = "show or clear the cached builds",
    .description =
        "Other revisions are built once and kept, up to --cache-mb. Models and logs are left alone.",
    .example = "  tokpace cache --clear",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
