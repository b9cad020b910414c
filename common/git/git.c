#include "common/git/git.h"

#include <string.h>

#include "common/os/child.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

bool git_ask(const char *folder, const char *const *words, Buf *output) {
    Buf command = {0};
    buf_printf(&command, "%sexec git -c core.quotePath=false", GIT_ISOLATION);
    for (; *words; words++)
        shell_add_word(&command, *words);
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

bool git_is_commit_id(const char *text) {
    size_t length = text ? strspn(text, "0123456789abcdef") : 0;
    return (length == 40 || length == 64) && !text[length];
}

char *git_commit_of(const char *folder, const char *name) {
    /* This takes two steps, because "^{commit}" would become part of a name such as ":/fix typo". */
    char *object = git_line(folder, GIT_WORDS("rev-parse", "--verify", "--quiet", "--end-of-options", name));
    char *peeled = object && *object != '^' ? xprintf("%s^{commit}", object) : NULL;
    char *commit = peeled ? git_line(folder, GIT_WORDS("rev-parse", "--verify", "--quiet", peeled)) : NULL;
    free(peeled);
    free(object);
    return commit;
}

char *git_commit_field(const char *folder, const char *commit, const char *format) {
    char *option = xprintf("--format=%s", format);
    char *field = git_line(folder, GIT_WORDS("log", "-1", "--no-show-signature", option, commit, "--"));
    free(option);
    return field;
}

bool git_is_shallow(const char *folder) {
    char *answer = git_line(folder, GIT_WORDS("rev-parse", "--is-shallow-repository"));
    bool shallow = text_equal(answer, "true");
    free(answer);
    return shallow;
}

bool git_deepen(const char *folder) {
    return git_is_shallow(folder) &&
           git_lines(folder, GIT_WORDS("fetch", "-q", "--unshallow", "--no-recurse-submodules"), NULL);
}

static char *commit_here_or_at_origin(const char *folder, const char *name) {
    char *commit = git_commit_of(folder, name), *remote = xprintf("origin/%s", name);
    if (!commit)
        commit = git_commit_of(folder, remote);
    free(remote);
    return commit;
}

char *git_resolve(const char *folder, const char *name) {
    char *commit = commit_here_or_at_origin(folder, name);
    if (commit)
        return commit;
    /* A shallow clone usually fetches only one branch, and knows of no other. */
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

/* For a file in a submodule, this reads the submodule's commit that `commit` pins. */
bool git_read_file(const char *path, const char *commit, Buf *out) {
    Buf script = {0}, reply = {0};
    buf_printf(&script, "%spath=", GIT_ISOLATION);
    shell_quote(&script, path);
    buf_puts(&script, " commit=");
    shell_quote(&script, commit);
    buf_printf(&script, "\n%s", embedded_text("common/git/scripts/read_file.sh"));
    bool found = child_capture(script.data, NULL, &reply) && text_after(buf_text(&reply), "blob\n");
    if (found)
        buf_add(out, reply.data + strlen("blob\n"), reply.length - strlen("blob\n\n"));
    buf_release(&reply);
    buf_release(&script);
    return found;
}
