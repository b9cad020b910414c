/* Finds the base of a change: its merge base with the branch or commit that it is to be merged into, whose
 * newest commit is called a tip here. CI jobs often have a shallow clone, so missing commits are fetched. */
#include <string.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The option `depth` is used only in a shallow clone, since it would make a full clone shallow. A second "-q"
 * fills its place. */
static bool fetch(const Change *change, const char *depth, const char *what) {
    return git_lines(change->top,
                     GIT_WORDS("fetch", "-q", "--no-tags", "--no-recurse-submodules",
                               git_is_shallow(change->top) ? depth : "-q", "origin", what),
                     NULL);
}

/* Adds the commit that `name` stands for, after fetching `what` if the clone lacks it. */
static void add_tip(const Change *change, const char *name, const char *what, Strings *tips) {
    char *commit = git_commit_of(change->top, name);
    if (!commit && fetch(change, "--depth=1", what))
        commit = git_commit_of(change->top, name);
    if (commit)
        strings_adopt(tips, commit);
}

/* Reads them from the commit's own text, since a shallow clone hides them from git's other commands. */
static void read_head_parents(const Change *change, Strings *parents) {
    Buf text = {0};
    git_ask(change->top, GIT_WORDS("cat-file", "commit", change->head), &text);
    for (char *rest = text.data; rest;) {
        const char *line = strsep(&rest, "\n");
        if (!*line) /* The commit's message starts here. */
            break;
        if (text_after(line, "parent "))
            strings_add(parents, text_after(line, "parent "));
    }
    buf_release(&text);
}

/* If HEAD is a merge that the forge made for the pull request, returns its parent on the base's side, which
 * the caller frees. Otherwise NULL. */
static char *base_parent(const Change *change, const Ci *ci) {
    Strings parents = {0};
    read_head_parents(change, &parents);
    bool merges_change =
        text_equal(change->head, ci->merge) || (ci->head && strings_contain(&parents, ci->head));
    char *parent = NULL;
    if (parents.count == 2 && ci->merge && !text_equal(change->head, ci->head) && merges_change)
        parent = xstrdup(text_equal(parents.items[0], ci->head) ? parents.items[1] : parents.items[0]);
    strings_release(&parents);
    return parent;
}

/* A job may name both a base commit and a base branch, and either can be out of date: the change may have
 * merged newer commits than the event's, or than the runner's copy of the branch. So both are added. The
 * merge base with both is the newer of the two merge bases. */
static void add_job_tips(const Change *change, const Ci *ci, Strings *tips) {
    char *parent = base_parent(change, ci);
    const char *commit = parent ? parent : ci->base_commit;
    if (commit)
        add_tip(change, commit, commit, tips);
    if (!parent && ci->base_branch) {
        char *name = xprintf("refs/remotes/origin/%s", ci->base_branch);
        char *refspec = xprintf("+refs/heads/%s:%s", ci->base_branch, name);
        add_tip(change, name, refspec, tips);
        free(refspec);
        free(name);
    }
    free(parent);
}

static bool add_main_branch(const Change *change, Strings *tips, Error *err) {
    static const char *const NAMES[] = {"origin/HEAD", "origin/main", "origin/master", "main", "master"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char *commit = git_commit_of(change->top, NAMES[i]);
        if (commit) {
            strings_adopt(tips, commit);
            return true;
        }
    }
    return FAIL(err, "there is no main or master branch to compare with; give --base");
}

/* Adds one tip or two. */
static bool find_tips(const Change *change, const Ci *ci, const char *asked, Strings *tips, Error *err) {
    if (!asked && (ci->merge || ci->base_commit || ci->base_branch)) {
        add_job_tips(change, ci, tips);
        if (tips->count)
            return true;
        asked = ci->base_commit ? ci->base_commit : ci->base_branch;
    }
    if (!asked)
        return add_main_branch(change, tips, err);
    char *commit = git_resolve(change->top, asked);
    if (!commit)
        return FAIL(err, "the base '%s' is not in this repository, and cannot be fetched from origin", asked);
    strings_adopt(tips, commit);
    return true;
}

/* Sets the base to the merge base that the clone's present history gives, or to NULL. Returns whether that is
 * certainly the right one. It is not while a commit between it and the head lacks its parents. */
static bool try_merge_base(Change *change, const Strings *tips) {
    free(change->base);
    change->base = git_line(
        change->top, GIT_WORDS("merge-base", change->head, tips->items[0], tips->items[tips->count - 1]));
    char *parentless = NULL;
    if (change->base && git_is_shallow(change->top))
        parentless = git_line(
            change->top, GIT_WORDS("rev-list", "--max-parents=0", change->head, "--not", change->base, "--"));
    change->lacks_commits = parentless != NULL;
    free(parentless);
    return change->base && !change->lacks_commits;
}

/* Fetches more and more history until the merge base is certain. The last resort is to fetch all of it. */
static void search_merge_base(Change *change, const Ci *ci, const Strings *tips) {
    static const char *const DEPTHS[] = {"--deepen=50", "--deepen=1000"};
    if (try_merge_base(change, tips))
        return;
    for (size_t step = 0; step < COUNT_OF(DEPTHS) && git_is_shallow(change->top); step++) {
        /* If origin does not give HEAD, which may be a merge commit, it may still give the change's own
         * commit. */
        if (!fetch(change, DEPTHS[step], change->head) && ci->head)
            fetch(change, DEPTHS[step], ci->head);
        for (size_t i = 0; i < tips->count; i++)
            fetch(change, DEPTHS[step], tips->items[i]);
        if (try_merge_base(change, tips))
            return;
    }
    if (git_deepen(change->top))
        try_merge_base(change, tips);
}

/* A forge's merge commit names its base, even if no history between the two can be fetched. */
static void fall_back_on_parent(Change *change, const Ci *ci, const Strings *tips) {
    char *parent = base_parent(change, ci);
    if (parent && strings_contain(tips, parent)) {
        change->base = xstrdup(parent);
        change->lacks_commits = true;
    }
    free(parent);
}

bool change_find(Change *change, const Ci *ci, const char *asked, Error *err) {
    *change =
        (Change){.top = git_top_folder(NULL), .head = git_commit_of(NULL, "HEAD"), .uncommitted = !ci->forge};
    if (!change->top || !change->head)
        return FAIL(err, "the gate needs a git repository with a commit, and this folder is not in one");
    Strings tips = {0};
    if (!find_tips(change, ci, asked, &tips, err))
        return false;
    search_merge_base(change, ci, &tips);
    if (!change->base && !asked)
        fall_back_on_parent(change, ci, &tips);
    strings_release(&tips);
    if (!change->base)
        return FAIL(err, "HEAD and its base have no history in common%s",
                    git_is_shallow(change->top) ? " in this shallow clone, and origin cannot be fetched"
                                                : "");
    /* Comparing the base with itself would let every pull request pass. */
    bool is_pull_request = ci->number && ci->head;
    if (is_pull_request && text_equal(change->base, change->head) && !text_equal(change->head, ci->head))
        return FAIL(err, "the job has checked out the base, and not the pull request's commit %.12s",
                    ci->head);
    return true;
}

void change_release(Change *change) {
    free(change->top);
    free(change->base);
    free(change->head);
    *change = (Change){0};
}
