#include "harness/job/store_locator.h"

#include "common/os/file.h"
#include "common/util/alloc.h"

const Option STORE_OPTIONS[] = {
    {"db", "FILE", OPTION_TEXT, offsetof(StoreOptions, db), "the store (.tokpace/results.db)", 0, 0},
    {"config", "FILE", OPTION_TEXT, offsetof(StoreOptions, config), "read this in place of " PROJECT_FILE, 0,
     0},
    {0},
};

/* A new folder ignores itself, so that measuring leaves `git status` clean. An empty one may be all that a
 * killed process made. */
char *store_locate_folder(const Project *project, Error *err) {
    char *folder = path_join(project->folder, ".tokpace"), *ignore = path_join(folder, ".gitignore");
    Strings names = {0};
    file_list(folder, &names);
    bool ok = names.count || file_exists(ignore) || file_write(ignore, "*\n", err);
    strings_release(&names);
    free(ignore);
    if (ok)
        return folder;
    free(folder);
    return NULL;
}

char *store_locate(const Project *project, const char *db) {
    db = db ? db : project->defaults.db;
    return db ? xstrdup(db) : path_join(project->folder, ".tokpace/results.db");
}

bool store_locate_and_open(Store *store, const Project *project, const char *db, bool creates, Error *err) {
    *store = (Store){0};
    char *path = store_locate(project, db), *folder = NULL;
    bool ok = creates
                  ? db || project->defaults.db || (folder = store_locate_folder(project, err))
                  : file_exists(path) ||
                        FAIL(err, "there is no store %s; 'tokpace run', 'track' and 'import' make one", path);
    ok = ok && (creates ? store_open : store_open_to_read)(store, path, &STORE_SCHEMA, err);
    free(folder);
    free(path);
    return ok;
}
