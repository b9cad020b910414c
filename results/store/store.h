/* The results store: one SQLite file. Each save is one transaction, so whatever was saved survives a crash.
 * Order: store_open; store_save after each case; store_finish; store_close. */
#pragma once

#include "results/record/run.h"
#include "results/store/schema.h"

typedef struct {
    struct sqlite3 *db;
    char *path;
    const Schema *schema;
    char saved_run[sizeof((Run *)0)->id]; /* the id of the run whose row is already written */
    size_t saved_findings;                /* how many of that run's findings are written */
} Store;

/* Opens a store for writing. Makes the file if it is missing or empty, and migrates an older format. A file
 * that is not a store, has a format that this version cannot read, or cannot be written is refused and left
 * untouched. After any of the store_open functions, close `store` even on failure. */
bool store_open(Store *store, const char *path, const Schema *schema, Error *err);
/* Opens a temporary copy of a store that must exist, and migrates only the copy. */
bool store_open_copy(Store *store, const char *path, const Schema *schema, Error *err);
/* Opens a store in memory. `image` holds the bytes of a store's file, which are copied, or is empty. */
bool store_open_image(Store *store, const char *name, const Buf *image, const Schema *schema, Error *err);
/* Fails if that format is too new or too old for the store's schema. */
bool store_check_format(const Store *store, int64_t format, Error *err);
/* Opens the store itself, or a temporary copy if the store cannot be written. */
bool store_open_to_read(Store *store, const char *path, const Schema *schema, Error *err);
/* Whether a case is worth saving. Any case with samples is, even if it was cut short. */
bool store_keeps(const Measurement *measurement);
/* Saves measurement `index`, with the run and its targets if they are new, and any new findings. */
bool store_save(Store *store, const Run *run, size_t index, Error *err);
/* Records how the run ended. A run of which nothing was saved leaves no trace. `failure` may be NULL. */
bool store_finish(Store *store, const Run *run, const char *status, const char *failure, Error *err);
void store_close(Store *store);
