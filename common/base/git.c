#include "common/base/git.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/child.h"

/* The first line of the command's output, or NULL if it failed or printed nothing. */
static char *first_line(const char *command, const char *folder) {
    Buf output = {0};
    bool ok = child_capture(command, folder, &output) && output.length;
    char *line = ok ? xstrndup(output.data, strcspn(output.data, "\n")) : NULL;
    buf_release(&output);
    return line;
}

Revision git_work_tree_revision(const char *folder) {
    Revision revision = {.commit = first_line("git rev-list --parents -n 1 HEAD --", folder)};
    if (!revision.commit)
        return revision;
    char *parents = revision.commit;
    strsep(&parents, " ");
    revision.parents = xstrdup(parents ? parents : "");
    char *change = first_line("git --no-optional-locks status --porcelain --untracked-files=no", folder);
    revision.dirty = change != NULL;
    free(change);
    return revision;
}

void revision_release(Revision *revision) {
    free(revision->commit);
    free(revision->parents);
    *revision = (Revision){0};
}

char *git_top_folder(void) {
    return first_line("git rev-parse --show-toplevel", NULL);
}

bool git_is_revision(const char *name) {
    Buf command = {0};
    buf_puts(&command, "git rev-parse --verify --quiet --end-of-options ");
    shell_quote(&command, name);
    char *commit = first_line(command.data, NULL);
    bool found = commit != NULL;
    free(commit);
    buf_release(&command);
    return found;
}
