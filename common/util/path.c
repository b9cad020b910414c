#include "common/util/path.h"

#include <string.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

char *path_join(const char *folder, const char *name) {
    if (name[0] == '/' || text_equal(folder, "."))
        return xstrdup(name);
    return xprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return slash == path ? xstrdup("/") : xstrndup(path, (size_t)(slash - path));
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_absolute(const char *path) {
    char *here = getcwd(NULL, 0);
    char *absolute = path_join(here ? here : ".", path);
    free(here);
    return absolute;
}

char *path_in_user_cache(const char *name) {
    const char *cache = text_env("XDG_CACHE_HOME"), *home = text_env("HOME");
    /* The XDG specification says to ignore a relative path. */
    if (cache && *cache == '/')
        return path_join(cache, name);
    return xprintf("%s/.cache/%s", home ? home : ".", name);
}

char *path_in_cache(const char *name) {
    char *root =
        text_env("TOKPACE_CACHE") ? xstrdup(text_env("TOKPACE_CACHE")) : path_in_user_cache("tokpace");
    char *path = path_join(root, name);
    free(root);
    return path;
}

char *path_in_machine_cache(const char *name) {
    const char *node = text_env("SLURMD_NODENAME");
    char *own = node ? xprintf("nodes/%s/%s", node, name) : xstrdup(name), *path = path_in_cache(own);
    free(own);
    return path;
}

char *path_in_temporary(const char *name) {
    return path_join(text_env("TMPDIR") ? text_env("TMPDIR") : "/tmp", name);
}
