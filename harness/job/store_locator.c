/* The options that name a store, and the opening of it. */
#include "harness/job/store_locator.h"

#include "common/os/file.h"
#include "common/util/alloc.h"

const Option STORE_OPTIONS[] = {
    {"db", "FILE", OPTION_TEXT, offsetof(StoreOptions, db), "the store (.tokpace/results.db)", 0, 0},
    {"config", "FILE", OPTION_TEXT, offsetof(StoreOptions, config), "read this in place of " PROJECT_FILE, 0,
     0},
    {0},
};

/* A new folder gets a .gitignore, so that measuring leaves `git status` clean. An empty folder counts as new,
 * since a process may have been killed just after making it. */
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

static bool open_to_write(Store *store, const Project *project, const char *path, bool is_default,
                          Error *err) {
    if (is_default) {
        char *folder = store_locate_folder(project, err);
        if (!folder)
            return false;
        free(folder);
    }
    return store_open(store, path, &STORE_SCHEMA, err);
}

static bool open_to_read(Store *store, const char *path, Error *err) {
    if (!file_exists(path))
        return FAIL(err, "there is no store %s; 'tokpace run', 'track' and 'import' make one", path);
    return store_open_to_read(store, path, &STORE_SCHEMA, err);
}

bool store_locate_and_open(Store *store, const Project *project, const char *db, bool creates, Error *err) {
    *store = (Store){0};
    char *path = store_locate(project, db);
    bool is_default = !db && !project->defaults.db;
    bool ok = creates ? open_to_write(store, project, path, is_default, err) : open_to_read(store, path, err);
    free(path);
    return ok;
}
