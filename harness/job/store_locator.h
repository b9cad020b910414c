/* Finds a command's store: the file that --db names, or else the one that tokpace.ini names, or else
 * .tokpace/results.db in the project's folder. */
#pragma once

#include "results/store/store.h"
#include "suites/config/project.h"

/* The options of a command that uses the store and measures nothing. */
typedef struct {
    const char *db, *config;
} StoreOptions;

extern const Option STORE_OPTIONS[];

/* The project's .tokpace folder, which is made if it is missing. The caller frees the path. NULL
 * on failure. */
char *store_locate_folder(const Project *project, Error *err);
/* The store's path, which the caller frees. `db` is --db, or NULL. */
char *store_locate(const Project *project, const char *db);
/* With `creates`, the store is opened for writing, and made if it is missing. Otherwise it must exist, and is
 * opened for reading. Close `store` afterwards, even on failure. */
bool store_locate_and_open(Store *store, const Project *project, const char *db, bool creates, Error *err);
