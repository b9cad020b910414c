/* Names of files. Nothing here touches the disk, and a returned `char *` is the caller's to free. */
#pragma once

/* `name` itself if it is absolute. */
char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
char *path_absolute(const char *path);
/* NAME under the user's cache folder: $XDG_CACHE_HOME or ~/.cache. */
char *path_in_user_cache(const char *name);
/* NAME under $TOKPACE_CACHE, or under "tokpace" in the user's cache folder. */
char *path_in_cache(const char *name);
/* The same for what machines must not share. A cluster's nodes have one home folder. */
char *path_in_machine_cache(const char *name);
/* NAME under $TMPDIR or /tmp. */
char *path_in_temporary(const char *name);
