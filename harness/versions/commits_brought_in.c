/* Finds the ranges of commits that one commit brings in: version_range_nested of version_range.h. */
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/clone.h"
#include "harness/versions/version_range.h"

/* How `git diff-tree` starts the line of a submodule that moved. The old and new commits follow, then a
 * letter, and the path after a tab. */
#define SUBMODULE_CHANGE ":160000 160000 "

/* Adds nothing if `last` does not descend from `first`, as when a dependency went back or sideways. */
static void add_range(VersionRanges *ranges, const char *repository, const char *outer_version,
                      const char *path, const char *first, const char *last) {
    if (text_equal(first, last) || !git_is_ancestor(repository, first, last))
        return;
    VersionRange *range = PUSH(ranges->items, ranges->count);
    *range = (VersionRange){.repository = xstrdup(repository),
                            .outer_version = xstrdup(outer_version),
                            .pin_path = xstrdup(path)};
    version_range_list_commits(range, first, last);
}

static void add_branches(const VersionRange *range, size_t index, VersionRanges *inner) {
    char *parents = xprintf("%s^@", range->ids.items[index]);
    Strings tips = {0};
    git_lines(range->repository, GIT_WORDS("rev-parse", parents), &tips);
    /* The range's previous commit can be behind any parent, as when a branch has merged its own base. So
     * every parent is tried. */
    for (size_t i = 0; i < tips.count; i++) {
        char *fork =
            git_line(range->repository, GIT_WORDS("merge-base", range->ids.items[index - 1], tips.items[i]));
        if (fork)
            add_range(inner, range->repository, range->outer_version, range->pin_path, fork, tips.items[i]);
        free(fork);
    }
    strings_release(&tips);
    free(parents);
}

/* Puts our clone at a version, without building it. Returns the clone's folder, to be freed, or NULL. */
static char *check_out(Builder *builder, const char *version, Error *err) {
    Clone clone;
    Target helper = {.log = log_open("checkout")};
    bool ok = clone_open(&clone, builder->config.project->folder, version, err) &&
              clone_check_out(&clone, &helper, &builder->broken, err);
    char *folder = ok ? xstrdup(clone.parked) : NULL;
    target_release(&helper);
    clone_release(&clone);
    return folder;
}

/* `change` is the submodule's line from `git diff-tree`. Checking out the version before the bump and then
 * the bump itself gives our clone both of the submodule's commits. */
static bool add_submodule(const VersionRange *range, size_t index, Builder *builder, char *change,
                          VersionRanges *inner, Error *err) {
    char *rest = change + strlen(SUBMODULE_CHANGE);
    const char *old = strsep(&rest, " "), *new = strsep(&rest, " ");
    strsep(&rest, "\t");
    char *before = version_range_id(range, index - 1), *outer_version = version_range_id(range, index);
    char *path = range->pin_path ? path_join(range->pin_path, rest) : xstrdup(rest);
    char *first = check_out(builder, before, err),
         *clone = first ? check_out(builder, outer_version, err) : NULL;
    bool ok = clone != NULL;
    if (ok) {
        char *repository = path_join(clone, path);
        if (!git_is_ancestor(repository, old, new))
            git_deepen(repository);
        add_range(inner, repository, outer_version, path, old, new);
        free(repository);
    }
    char *texts[] = {before, outer_version, path, first, clone};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    return ok;
}

/* The mirror gets its name only once it is complete. */
static bool make_mirror(const char *dependency, const char *mirror) {
    char *partial = xprintf("%s.partial", mirror);
    bool ok = build_cache_remove(partial) &&
              git_lines(NULL, GIT_WORDS("clone", "-q", "--mirror", "--", dependency, partial), NULL) &&
              build_cache_remove(mirror) && rename(partial, mirror) == 0;
    free(partial);
    return ok;
}

/* The folder of a repository with the dependency's commits: the user's own if `dependency` is a local one,
 * and otherwise a mirror in the cache. A mirror that cannot fetch is made anew, since a killed git may have
 * left lock files in it. */
static char *open_dependency(const char *dependency, Error *err) {
    if (file_is_folder(dependency) && git_lines(dependency, GIT_WORDS("rev-parse", "--git-dir"), NULL))
        return path_absolute(dependency);
    char *mirror = build_cache_checkout(dependency);
    if (git_lines(mirror, GIT_WORDS("--git-dir=.", "fetch", "-q", "--no-auto-gc"), NULL) ||
        make_mirror(dependency, mirror))
        return mirror;
    error_set(err, "cannot clone the dependency %s", dependency);
    free(mirror);
    return NULL;
}

static char *find_by_id(const char *repository, const Strings *words) {
    char *commit = NULL;
    for (size_t i = 0; !commit && i < words->count; i++) {
        const char *word = words->items[i];
        size_t length = strlen(word);
        if (length >= 7 && length <= 40 && strspn(word, "0123456789abcdef") == length)
            commit = git_commit_of(repository, word);
    }
    return commit;
}

/* A word names a tag with or without a 'v' before it. Only a word with a digit is taken for a version. */
static char *find_by_tag(const char *repository, const Strings *words) {
    static const char *const PREFIXES[] = {"", "v"};
    Strings tags = {0};
    git_lines(repository, GIT_WORDS("tag"), &tags);
    char *commit = NULL;
    for (size_t i = 0; !commit && i < words->count; i++) {
        if (!strpbrk(words->items[i], "0123456789"))
            continue;
        for (size_t j = 0; !commit && j < COUNT_OF(PREFIXES); j++) {
            char *ref = xprintf("refs/tags/%s%s", PREFIXES[j], words->items[i]);
            if (strings_contain(&tags, ref + strlen("refs/tags/")))
                commit = git_commit_of(repository, ref);
            free(ref);
        }
    }
    strings_release(&tags);
    return commit;
}

/* The dependency's commit that is named in the lines of the diff that start with `sign`, or NULL. An id is
 * better proof than a tag, which another package's version could match. */
static char *find_pin(const char *repository, const Strings *diff, char sign) {
    Strings words = {0};
    for (size_t i = 0; i < diff->count; i++)
        if (diff->items[i][0] == sign)
            strings_split(&words, diff->items[i] + 1, " \t\r\"'`=:,;#@?&()[]{}<>/^~");
    /* Go's pseudo-versions end in "-" and a commit. */
    for (size_t i = 0, count = words.count; i < count; i++)
        if (strchr(words.items[i], '-'))
            strings_add(&words, strrchr(words.items[i], '-') + 1);
    char *commit = find_by_id(repository, &words);
    if (!commit)
        commit = find_by_tag(repository, &words);
    strings_release(&words);
    return commit;
}

static bool add_dependency(const VersionRange *range, size_t index, const char *dependency,
                           const Progress *progress, VersionRanges *inner, Error *err) {
    char *repository = open_dependency(dependency, err);
    if (!repository)
        return false;
    Strings diff = {0};
    git_lines(range->repository,
              GIT_WORDS("diff-tree", "--ignore-submodules=none", "-p", "-U0", range->ids.items[index - 1],
                        range->ids.items[index]),
              &diff);
    char *old = find_pin(repository, &diff, '-'), *new = find_pin(repository, &diff, '+');
    if (old && new) {
        progress_notice(progress, "%.10s moves the dependency from %.10s to %.10s", range->ids.items[index],
                        old, new);
        add_range(inner, repository, range->ids.items[index], DEPENDENCY_PATH, old, new);
    } else {
        progress_notice(progress, "The changes of %.10s name no two revisions of the dependency",
                        range->ids.items[index]);
    }
    free(new);
    free(old);
    strings_release(&diff);
    free(repository);
    return true;
}

bool version_range_nested(const VersionRange *range, size_t index, Builder *builder, const char *dependency,
                          VersionRanges *inner, Error *err) {
    if (!range->repository)
        return true;
    add_branches(range, index, inner);
    /* A dependency's own submodules are fetched by the project's build, and are out of our reach. */
    if (version_range_is_dependency(range))
        return true;
    Strings changes = {0};
    git_lines(range->repository,
              GIT_WORDS("diff-tree", "--ignore-submodules=none", "-r", range->ids.items[index - 1],
                        range->ids.items[index]),
              &changes);
    bool ok = true;
    for (size_t i = 0; ok && i < changes.count; i++)
        if (text_after(changes.items[i], SUBMODULE_CHANGE))
            ok = add_submodule(range, index, builder, changes.items[i], inner, err);
    strings_release(&changes);
    /* Only the project's own commits pin the dependency. */
    if (ok && dependency && !range->outer_version)
        ok = add_dependency(range, index, dependency, builder->config.progress, inner, err);
    return ok;
}
