#include "common/base/git.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/child.h"
#include "common/base/text.h"

bool git_ask(const char *folder, const char *const *words, Buf *output) {
    Buf command = {0};
    buf_puts(&command, GIT_ISOLATION "exec git -c core.quotePath=false");
    for (; *words; words++) {
        buf_putc(&command, ' ');
        shell_quote(&command, *words);
    }
    bool ok = child_capture(command.data, folder, output);
    buf_release(&command);
    return ok;
}

bool git_lines(const char *folder, const char *const *words, Strings *lines) {
    Buf output = {0};
    bool ok = git_ask(folder, words, &output);
    if (ok && lines)
        strings_split(lines, buf_text(&output), "\n");
    buf_release(&output);
    return ok;
}

char *git_line(const char *folder, const char *const *words) {
    Strings lines = {0};
    char *line = git_lines(folder, words, &lines) && lines.count ? xstrdup(lines.items[0]) : NULL;
    strings_release(&lines);
    return line;
}

Revision git_work_tree_revision(const char *folder) {
    Revision revision = {.commit = git_line(folder, GIT_WORDS("rev-list", "--parents", "-n1", "HEAD", "--"))};
    if (!revision.commit)
        return revision;
    char *parents = revision.commit;
    strsep(&parents, " ");
    revision.parents = xstrdup(parents ? parents : "");
    char *change =
        git_line(folder, GIT_WORDS("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"));
    revision.dirty = change != NULL;
    free(change);
    return revision;
}

void revision_release(Revision *revision) {
    free(revision->commit);
    free(revision->parents);
    *revision = (Revision){0};
}

char *git_top_folder(const char *folder) {
    return git_line(folder, GIT_WORDS("rev-parse", "--show-toplevel"));
}

char *git_commit_of(const char *folder, const char *name) {
    /* In two steps, since a suffix would become part of a name such as ":/fix typo". */
    char *object = git_line(folder, GIT_WORDS("rev-parse", "--verify", "--quiet", "--end-of-options", name));
    char *peeled = object && *object != '^' ? xprintf("%s^{commit}", object) : NULL;
    char *commit = peeled ? git_line(folder, GIT_WORDS("rev-parse", "--verify", "--quiet", peeled)) : NULL;
    free(peeled);
    free(object);
    return commit;
}

bool git_deepen(const char *folder) {
    char *shallow = git_line(folder, GIT_WORDS("rev-parse", "--is-shallow-repository"));
    bool ok = text_equal(shallow, "true") &&
              git_lines(folder, GIT_WORDS("fetch", "-q", "--unshallow", "--no-recurse-submodules"), NULL);
    free(shallow);
    return ok;
}

static char *commit_here_or_at_origin(const char *folder, const char *name) {
    char *commit = git_commit_of(folder, name), *remote = xprintf("origin/%s", name);
    commit = commit ? commit : git_commit_of(folder, remote);
    free(remote);
    return commit;
}

char *git_resolve(const char *folder, const char *name) {
    char *commit = commit_here_or_at_origin(folder, name);
    if (commit)
        return commit;
    /* A clone that was made shallow usually follows one branch, and knows of no other. */
    char *followed = git_line(folder, GIT_WORDS("config", "remote.origin.fetch"));
    bool partial = git_deepen(folder) || (followed && !strchr(followed, '*'));
    free(followed);
    if (!partial)
        return NULL;
    git_lines(folder,
              GIT_WORDS("fetch", "-q", "--tags", "--no-recurse-submodules", "origin",
                        "+refs/heads/*:refs/remotes/origin/*"),
              NULL);
    return commit_here_or_at_origin(folder, name);
}

bool git_is_ancestor(const char *folder, const char *ancestor, const char *commit) {
    return git_lines(folder, GIT_WORDS("merge-base", "--is-ancestor", ancestor, commit), NULL);
}

bool git_read_file(const char *path, const char *commit, Buf *out) {
    char *top = git_top_folder(NULL);
    const char *inside = *path == '/' && top ? text_after(path, top) : NULL;
    char *name =
        inside && *inside == '/' ? xprintf("%s:.%s", commit, inside) : xprintf("%s:./%s", commit, path);
    Buf command = {0}, reply = {0};
    buf_puts(&command, GIT_ISOLATION "printf '%s\\n' ");
    shell_quote(&command, name);
    buf_puts(&command, " | git cat-file --batch='%(objecttype)' --follow-symlinks");
    bool found = (inside || *path != '/') && child_capture(command.data, inside ? top : NULL, &reply) &&
                 text_after(buf_text(&reply), "blob\n");
    if (found)
        buf_add(out, reply.data + strlen("blob\n"), reply.length - strlen("blob\n\n"));
    buf_release(&reply);
    buf_release(&command);
    free(name);
    free(top);
    return found;
}
