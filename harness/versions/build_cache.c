#include "harness/versions/build_cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/os/child.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/lock.h"
#include "common/util/alloc.h"
#include "common/util/hash.h"
#include "harness/versions/script.h"

#define LOCK_NAME "machine.lock"

typedef struct {
    char *folder;
    int64_t bytes, used_ns; /* both 0 if the folder is incomplete */
} CacheEntry;

int build_cache_lock(void) {
    char *path = path_in_machine_cache(LOCK_NAME);
    /* A cache that cannot be written has no builds to protect. */
    int fd = lock_take_turn(path, &(Error){0});
    free(path);
    return fd;
}

bool build_cache_is_ours(Error *err) {
    char *path = path_in_machine_cache(LOCK_NAME);
    bool ours = !lock_is_inherited(path);
    free(path);
    return ours || FAIL(err, "the tokpace that started this one is using the cache of builds; give this one "
                             "another in TOKPACE_CACHE");
}

static char *hashed_folder(const char *parent, const char *identity) {
    char *name = xprintf("%s/%.20s", parent, hash_bytes(identity, strlen(identity)).hex),
         *relative = path_in_machine_cache(name);
    char *folder = path_absolute(relative);
    free(relative);
    free(name);
    return folder;
}

char *build_cache_folder(const char *identity) {
    return hashed_folder("builds", identity);
}

char *build_cache_checkout(const char *source) {
    return hashed_folder("checkouts", source);
}

bool build_cache_claim(const char *folder) {
    char *stamp = path_join(folder, BUILD_STAMP);
    bool complete = utimensat(AT_FDCWD, stamp, NULL, 0) == 0;
    free(stamp);
    return complete;
}

bool build_cache_remove(const char *folder) {
    Buf command = {0}, output = {0};
    script_set(&command, "folder", folder);
    script_set(&command, "stamp", BUILD_STAMP);
    script_add_file(&command, "remove_folder");
    bool ok = child_capture(command.data, NULL, &output);
    buf_release(&output);
    buf_release(&command);
    return ok;
}

static int latest_first(const void *a, const void *b) {
    int64_t first = ((const CacheEntry *)a)->used_ns, second = ((const CacheEntry *)b)->used_ns;
    return (first < second) - (first > second);
}

/* The stamps overstate the total, because conda's releases link to the same files of their common packages.
 * Such a file counts for the entry that was used last, and so is removed last. */
static void count_links_once(const char *parent, CacheEntry *entries, size_t count) {
    Buf names = {0}, command = {0}, sizes = {0};
    size_t complete = 0;
    for (; complete < count && entries[complete].used_ns; complete++)
        buf_printf(&names, " %s", strrchr(entries[complete].folder, '/') + 1);
    script_set(&command, "names", buf_text(&names));
    script_add_file(&command, "measure_folders");
    if (complete > 1 && child_capture(command.data, parent, &sizes) && sizes.data) {
        char *at = sizes.data;
        for (size_t i = 0; i < complete; i++)
            entries[i].bytes = 1024 * strtoll(at, &at, 10);
    }
    buf_release(&names);
    buf_release(&command);
    buf_release(&sizes);
}

/* Measuring the folders takes time, so their stamps are believed if those add up to at most `enough_bytes`.
 */
static CacheEntry *list_entries(int64_t enough_bytes, size_t *count) {
    char *relative = path_in_machine_cache("builds"), *parent = path_absolute(relative);
    Strings names = {0};
    file_list(parent, &names);
    *count = names.count;
    CacheEntry *entries = xcalloc(names.count, sizeof *entries);
    int64_t stamped_bytes = 0;
    for (size_t i = 0; i < names.count; i++) {
        entries[i].folder = path_join(parent, names.items[i]);
        char *stamp = path_join(entries[i].folder, BUILD_STAMP);
        struct stat status;
        Buf size = {0};
        Error ignored;
        if (stat(stamp, &status) == 0 && file_read(stamp, 4096, &size, &ignored)) {
            entries[i].bytes = 1024 * strtoll(buf_text(&size), NULL, 10);
            entries[i].used_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
        }
        stamped_bytes += entries[i].bytes;
        buf_release(&size);
        free(stamp);
    }
    qsort(entries, *count, sizeof *entries, latest_first);
    if (stamped_bytes > enough_bytes)
        count_links_once(parent, entries, *count);
    strings_release(&names);
    free(parent);
    free(relative);
    return entries;
}

void build_cache_trim(int64_t limit_bytes, const Strings *kept) {
    size_t count = 0;
    CacheEntry *entries = list_entries(limit_bytes, &count);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += entries[i].bytes;
        if ((bytes > limit_bytes || !entries[i].used_ns) && !strings_contain(kept, entries[i].folder))
            build_cache_remove(entries[i].folder);
        free(entries[i].folder);
    }
    free(entries);
}

CacheUse build_cache_use(void) {
    size_t count = 0;
    CacheEntry *entries = list_entries(0, &count);
    CacheUse use = {0};
    for (size_t i = 0; i < count; i++) {
        if (entries[i].used_ns)
            use.count++;
        use.bytes += entries[i].bytes;
        free(entries[i].folder);
    }
    free(entries);
    return use;
}

bool build_cache_clear(Error *err) {
    static const char *const PARTS[] = {"builds", "checkouts", OBJECT_CACHE};
    if (!build_cache_is_ours(err))
        return false;
    int lock = build_cache_lock();
    build_cache_trim(0, &(Strings){0});
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(PARTS); i++) {
        char *folder = path_in_machine_cache(PARTS[i]);
        ok = build_cache_remove(folder) || FAIL(err, "cannot remove %s", folder);
        free(folder);
    }
    lock_release(lock);
    return ok;
}
