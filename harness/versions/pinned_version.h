/* A version of a repository: a commit, and perhaps pins. A pin replaces one part of that commit, as when a
 * submodule is put at another commit of its own.
 *
 * Outside this folder a version is passed as text, which is also how bisections store it and how the cache of
 * builds knows it, so the text can never change. It is the commit's id, and then a line PATH=VALUE for each
 * pin. */
#pragma once

#include "common/util/buf.h"

typedef enum {
    PIN_SUBMODULE,   /* the submodule at `path` is at the commit `value` */
    PIN_DEPENDENCY,  /* the dependency that --pin sets is at the commit `value` */
    PIN_UNCOMMITTED, /* the changes of the snapshot whose hash is `value` are applied; see snapshot.h */
} PinKind;

/* The paths that stand for the last two kinds. Neither can be the path of a submodule. */
#define DEPENDENCY_PATH ""
#define UNCOMMITTED_PATH ".."

typedef struct {
    PinKind kind;
    char *path, *value;
} Pin;

/* Owns its strings. */
typedef struct {
    char *commit;
    Pin *pins; /* in the order in which they are applied */
    size_t pin_count;
} PinnedVersion;

/* `text` is a commit's id, or comes from pinned_version_text. */
PinnedVersion pinned_version_from_text(const char *text);
void pinned_version_add_pin(PinnedVersion *version, const char *path, const char *value);
/* Adds pins as users write them after a revision: any number of +PATH=COMMIT. */
bool pinned_version_add_typed_pins(PinnedVersion *version, const char *typed, Error *err);
/* The commit that the dependency is pinned to, or NULL. */
const char *pinned_version_dependency(const PinnedVersion *version);
/* The caller frees the text. */
char *pinned_version_text(const PinnedVersion *version);
/* The version as users write it, with each commit cut to `digits`. The caller frees the text. */
char *pinned_version_label(const PinnedVersion *version, int digits);
void pinned_version_release(PinnedVersion *version);
