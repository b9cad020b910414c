/* Finding the store. */
#pragma once

#include "results/store/store.h"
#include "suites/config/project.h"

/* Those of a command that only uses the store. */
typedef struct {
    const char *db, *config;
} StoreOptions;

extern const Option STORE_OPTIONS[];

/* The project's own folder for results, which is made if need be; to be freed, or NULL. */
char *store_locate_folder(const Project *project, Error *err);
/* That of `db`, or else the project's store; to be freed. */
char *store_locate(const Project *project, const char *db);
/* Close `store` afterwards, even on failure. */
bool store_locate_and_open(Store *store, const Project *project, const char *db, bool creates, Error *err);
