/* The results store: one SQLite file. Each save is one transaction, so whatever was saved survives a crash.
 * Order: store_open; store_save after each case; store_finish; store_close. */
#pragma once

#include "results/record/run.h"
#include "results/store/schema.h"

typedef struct {
    struct sqlite3 *db;
    char *path;
    const Schema *schema;
    char saved_run[sizeof((Run *)0)->id]; /* the run that has its row already */
    size_t saved_findings;
} Store;

/* Makes the file if it is missing or empty, and migrates an older one. A file that is not a store, or is
 * from a newer version, is refused without being written to, and so is one that could not take a save. Close
 * `store` afterwards, even on failure. */
bool store_open(Store *store, const char *path, const Schema *schema, Error *err);
/* Opens a temporary copy of a store that must exist, and migrates only the copy. */
bool store_open_copy(Store *store, const char *path, const Schema *schema, Error *err);
/* Opens a store in memory, with a copy of these bytes of a store's file, which may be none. */
bool store_open_image(Store *store, const char *name, const Buf *image, const Schema *schema, Error *err);
/* Fails if that version of the format is newer than the store's schema. */
bool store_check_version(const Store *store, int64_t version, Error *err);
/* The store itself, or a temporary copy if it cannot be written. */
bool store_open_to_read(Store *store, const char *path, const Schema *schema, Error *err);
/* Whether a case is worth a save: it has samples, even if it was cut short. */
bool store_keeps(const Measurement *measurement);
/* Saves measurement `index`, with the run and its targets if they are new, and any new findings. */
bool store_save(Store *store, const Run *run, size_t index, Error *err);
/* Records how the run ended. A run of which nothing was saved leaves no trace. `failure` may be NULL. */
bool store_finish(Store *store, const Run *run, const char *status, const char *failure, Error *err);
void store_close(Store *store);
