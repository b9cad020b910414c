/* Questions to the git program. None of them writes to the repository. */
#pragma once

#include <stdbool.h>

/* All zero where there is no commit. Owns its strings. */
typedef struct {
    char *commit;
    char *parents; /* separated by spaces */
    bool dirty;    /* tracked files differ from the commit */
} Revision;

/* The state of the work tree that holds `folder`. */
Revision git_work_tree_revision(const char *folder);
void revision_release(Revision *revision);
/* The top of the current work tree, to be freed, or NULL. */
char *git_top_folder(void);
bool git_is_revision(const char *name);
