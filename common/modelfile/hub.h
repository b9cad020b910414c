/* Files of one repository on the Hugging Face hub, kept in the cache that the hub's own tools use.
 *
 * A HubRepo looks either only at the cache or also at the hub. All its files come from one commit: the
 * cached one, or the one that the hub's first answer names. */
#pragma once

#include "common/os/progress.h"
#include "common/util/buf.h"

typedef struct {
    const char *name; /* OWNER/NAME */
    bool online;
    const Progress *progress;
    char *folder;
    char *commit; /* NULL until it is known */
    char *token;
} HubRepo;

typedef enum { HUB_FOUND, HUB_ABSENT, HUB_FAILED } HubAnswer;

/* Whether the user has switched the hub off. */
bool hub_is_offline(void);
/* Release `repo` afterwards, even on failure. */
bool hub_open(HubRepo *repo, const char *name, bool online, const Progress *progress, Error *err);
/* Makes sure that `file` is in the snapshot, whole and with the right hash. A download that was cut off
 * goes on where it stopped. `err` is set unless the file is found. */
HubAnswer hub_fetch(HubRepo *repo, const char *file, Error *err);
/* Adds the repository's file names; when not online, those in the cache. */
bool hub_list(HubRepo *repo, Strings *files, Error *err);
/* Where `file` is once fetched; "" gives the snapshot's folder. The caller frees it. */
char *hub_path(const HubRepo *repo, const char *file);
/* Records the commit as the cached main branch. */
bool hub_remember(const HubRepo *repo, Error *err);
void hub_release(HubRepo *repo);
