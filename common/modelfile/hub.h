/* Fetches the files of one repository on the Hugging Face hub, into the cache that the hub's own tools use.
 *
 * An offline HubRepo reads only the cache, and an online one also asks the hub. All files come from one
 * commit: the cached commit when offline, and otherwise the commit that the hub's first answer names. */
#pragma once

#include "common/util/buf.h"
#include "common/util/progress.h"

typedef struct {
    const char *name; /* OWNER/NAME */
    bool online;
    const Progress *progress;
    char *folder;
    char *commit; /* NULL until the commit is known */
    char *token;
} HubRepo;

typedef enum { HUB_FOUND, HUB_ABSENT, HUB_FAILED } HubResult;

/* Whether HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloads. */
bool hub_is_offline(void);
/* Release `repo` afterwards, even on failure. */
bool hub_open(HubRepo *repo, const char *name, bool online, const Progress *progress, Error *err);
/* Makes sure that `file` is in the cached snapshot, whole and with the right hash. An interrupted download is
 * resumed. Sets `err` unless the result is HUB_FOUND. */
HubResult hub_fetch(HubRepo *repo, const char *file, Error *err);
/* Appends the names of the repository's files. When offline, only the cached files are listed. */
bool hub_list(HubRepo *repo, Strings *files, Error *err);
/* Returns the path that `file` has once it is fetched; "" gives the snapshot's folder. The caller frees the
 * path. */
char *hub_path(const HubRepo *repo, const char *file);
/* Records the commit in the cache's refs/main, so that later runs find it offline. */
bool hub_remember(const HubRepo *repo, Error *err);
void hub_release(HubRepo *repo);
