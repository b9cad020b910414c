/* Finding a change's base, in whatever the job's checkout has left. */
#include <string.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* A depth would make a whole clone shallow. */
static bool fetch(const Change *change, const char *depth, const char *what) {
    return git_lines(change->top,
                     GIT_WORDS("fetch", "-q", "--no-tags", "--no-recurse-submodules",
                               git_is_shallow(change->top) ? depth : "-q", "origin", what),
                     NULL);
}

/* Adds the commit that `name` stands for, after fetching `what` if it is not here. */
static void add_tip(const Change *change, const char *name, const char *what, Strings *tips) {
    char *commit = git_commit_of(change->top, name);
    if (!commit && fetch(change, "--depth=1", what))
        commit = git_commit_of(change->top, name);
    if (commit)
        strings_adopt(tips, commit);
}

/* From the commit's own text, since a shallow clone hides its parents from other commands. */
static char *base_parent(const Change *change, const Ci *ci) {
    Buf text = {0};
    Strings parents = {0};
    git_ask(change->top, GIT_WORDS("cat-file", "commit", change->head), &text);
    for (char *rest = text.data, *line; rest && *(line = strsep(&rest, "\n"));)
        if (text_after(line, "parent "))
            strings_add(&parents, text_after(line, "parent "));
    bool forges =
        parents.count == 2 && ci->merge && !text_equal(change->head, ci->head) &&
        (text_equal(change->head, ci->merge) || strings_contain(&parents, ci->head ? ci->head : ""));
    char *parent = forges ? xstrdup(parents.items[text_equal(parents.items[0], ci->head)]) : NULL;
    strings_release(&parents);
    buf_release(&text);
    return parent;
}

/* An event's commit may be older than what the branch has merged, and a runner's copy of the branch may be
 * too. The merge base with both is the newer of theirs. */
static void add_job_tips(const Change *change, const Ci *ci, Strings *tips) {
    char *parent = base_parent(change, ci);
    const char *commit = parent ? parent : ci->base_commit;
    if (commit)
        add_tip(change, commit, commit, tips);
    if (!parent && ci->base_branch) {
        char *name = xprintf("refs/remotes/origin/%s", ci->base_branch),
             *what = xprintf("+refs/heads/%s:%s", ci->base_branch, name);
        add_tip(change, name, what, tips);
        free(what);
        free(name);
    }
    free(parent);
}

static bool find_tips(const Change *change, const Ci *ci, const char *asked, Strings *tips, Error *err) {
    static const char *const TRUNKS[] = {"origin/HEAD", "origin/main", "origin/master", "main", "master"};
    if (!asked && (ci->merge || ci->base_commit || ci->base_branch)) {
        add_job_tips(change, ci, tips);
        if (tips->count)
            return true;
        asked = ci->base_commit ? ci->base_commit : ci->base_branch;
    }
    char *commit = asked ? git_resolve(change->top, asked) : NULL;
    for (size_t i = 0; !asked && !commit && i < COUNT_OF(TRUNKS); i++)
        commit = git_commit_of(change->top, TRUNKS[i]);
    if (commit)
        strings_adopt(tips, commit);
    return commit ||
           (asked ? FAIL(err, "the base '%s' is not in this repository, and cannot be fetched from origin",
                         asked)
                  : FAIL(err, "there is no main or master branch to compare with; give --base"));
}

/* A merge base is only sure once no commit after it lacks its parents. */
static bool try_merge_base(Change *change, const Strings *tips) {
    free(change->base);
    change->base = git_line(
        change->top, GIT_WORDS("merge-base", change->head, tips->items[0], tips->items[tips->count - 1]));
    char *edge = change->base && git_is_shallow(change->top)
                     ? git_line(change->top, GIT_WORDS("rev-list", "--max-parents=0", change->head, "--not",
                                                       change->base, "--"))
                     : NULL;
    change->lacks_commits = edge != NULL;
    free(edge);
    return change->base && !change->lacks_commits;
}

bool change_find(Change *change, const Ci *ci, const char *asked, Error *err) {
    *change =
        (Change){.top = git_top_folder(NULL), .head = git_commit_of(NULL, "HEAD"), .uncommitted = !ci->forge};
    if (!change->top || !change->head)
        return FAIL(err, "the gate needs a git repository with a commit, and this folder is not in one");
    Strings tips = {0};
    bool ok = find_tips(change, ci, asked, &tips, err), sure = ok && try_merge_base(change, &tips);
    char *parent = ok && !asked ? base_parent(change, ci) : NULL;
    static const char *const STEPS[] = {"--deepen=50", "--deepen=1000"};
    for (size_t step = 0; ok && !sure && git_is_shallow(change->top) && step < COUNT_OF(STEPS); step++) {
        if (!fetch(change, STEPS[step], change->head) && ci->head)
            fetch(change, STEPS[step], ci->head);
        for (size_t i = 0; i < tips.count; i++)
            fetch(change, STEPS[step], tips.items[i]);
        sure = try_merge_base(change, &tips);
    }
    if (ok && !sure && git_deepen(change->top))
        try_merge_base(change, &tips);
    if (!change->base && parent && strings_contain(&tips, parent))
        change->lacks_commits = (change->base = xstrdup(parent)) != NULL;
    free(parent);
    strings_release(&tips);
    if (!ok)
        return false;
    if (!change->base)
        return FAIL(err, "HEAD and its base have no history in common%s",
                    git_is_shallow(change->top) ? " in this shallow clone, and origin cannot be fetched"
                                                : "");
    return !(ci->number && ci->head && text_equal(change->base, change->head) &&
             !text_equal(change->head, ci->head)) ||
           FAIL(err, "the job has checked out the base, and not the pull request's commit %.12s", ci->head);
}

void change_release(Change *change) {
    free(change->top);
    free(change->base);
    free(change->head);
    *change = (Change){0};
}
