/* Queries a repository by running git. Only git_deepen and git_resolve change a repository, and they only
 * fetch history. A NULL `folder` means the current one. The caller frees each returned string. */
#pragma once

#include "common/embedded/embedded.h"
#include "common/util/buf.h"

/* A commit, and whether the work tree differs from it. It is zeroed if there is no commit, and owns its
 * strings. */
typedef struct {
    char *commit;
    char *parents; /* separated by spaces */
    bool dirty;    /* tracked files differ from the commit */
} Revision;

/* The state of the work tree that holds `folder`. */
Revision git_work_tree_revision(const char *folder);
void revision_release(Revision *revision);
/* The top of the work tree that holds `folder`, or NULL. */
char *git_top_folder(const char *folder);

/* The start of any shell script that runs git, which keeps it from other repositories and from prompting. */
#define GIT_ISOLATION embedded_text("common/git/scripts/isolate.sh")
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Appends the output of `git WORDS`. False if that failed. */
bool git_ask(const char *folder, const char *const *words, Buf *output);
/* Like git_ask, but it adds the output's lines to `lines`, which may be NULL. */
bool git_lines(const char *folder, const char *const *words, Strings *lines);
/* The first line of the output, or NULL if git failed or printed nothing. */
char *git_line(const char *folder, const char *const *words);

/* Whether `text`, which may be NULL, has the form of a commit's full id. */
bool git_is_commit_id(const char *text);
/* The full id of the commit that `name` stands for here, or NULL. */
char *git_commit_of(const char *folder, const char *name);
/* One line about a commit, in a format of `git log` such as "%s". NULL if it is empty. */
char *git_commit_field(const char *folder, const char *commit, const char *format);
bool git_is_shallow(const char *folder);
/* Fetches the rest of a shallow clone's history. False if there was nothing to fetch, or that failed. */
bool git_deepen(const char *folder);
/* Like git_commit_of, but it also tries origin's branch of that name, and fetches what a shallow or
 * single-branch clone lacks. */
char *git_resolve(const char *folder, const char *name);
/* Appends the content that the file at `path` has in `commit`, following symbolic links. Returns false if the
 * commit has no such file, or if `path` is not in the current repository. */
bool git_read_file(const char *path, const char *commit, Buf *out);
bool git_is_ancestor(const char *folder, const char *ancestor, const char *commit);
