/* Builds and splits file paths. Nothing here touches the disk. The caller frees each returned `char *`. */
#pragma once

/* FOLDER/NAME, or just `name` if that is absolute. */
char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
char *path_absolute(const char *path);
/* NAME under the user's cache folder: $XDG_CACHE_HOME or ~/.cache. */
char *path_in_user_cache(const char *name);
/* NAME under $TOKPACE_CACHE, or under "tokpace" in the user's cache folder. */
char *path_in_cache(const char *name);
/* Like path_in_cache, for files that machines must not share. The nodes of a Slurm cluster have one home
 * folder, so each node gets a subfolder. */
char *path_in_machine_cache(const char *name);
/* NAME under $TMPDIR or /tmp. */
char *path_in_temporary(const char *name);
