/* Questions to the git program. Only git_deepen and git_resolve write to a repository, and only its history.
 * A NULL folder is the current one, and returned texts are the caller's to free. */
#pragma once

#include "common/util/buf.h"

/* All zero where there is no commit. Owns its strings. */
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

/* Clears the variables by which a hook or `git bisect run` would point git at another repository. It also
 * turns off prompts on the terminal, which would stop a process outside its foreground group for good. */
#define GIT_ISOLATION                                                                                        \
    "unset $(git rev-parse --local-env-vars); export GIT_TERMINAL_PROMPT=0 SSH_ASKPASS_REQUIRE=force "       \
    "SSH_ASKPASS=\"${SSH_ASKPASS:-false}\"; "
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Appends the output of `git WORDS`. False if that failed. */
bool git_ask(const char *folder, const char *const *words, Buf *output);
/* The same as a list of lines, of which `lines` may be NULL. */
bool git_lines(const char *folder, const char *const *words, Strings *lines);
/* The first line, or NULL if it failed or printed nothing. */
char *git_line(const char *folder, const char *const *words);

/* The full id of the commit that `name` stands for here, or NULL. */
char *git_commit_of(const char *folder, const char *name);
/* One line about a commit, in a format of `git log` such as "%s". NULL if it is empty. */
char *git_commit_field(const char *folder, const char *commit, const char *format);
bool git_is_shallow(const char *folder);
/* Fetches the rest of a shallow clone's history. False if there was nothing to fetch, or that failed. */
bool git_deepen(const char *folder);
/* As git_commit_of, and it also tries origin's branch of that name, and what a shallow clone lacks. */
char *git_resolve(const char *folder, const char *name);
/* Appends the file at `path` as that commit has it, following links. False if it has none, or `path` is not
 * in the current repository. */
bool git_read_file(const char *path, const char *commit, Buf *out);
bool git_is_ancestor(const char *folder, const char *ancestor, const char *commit);
