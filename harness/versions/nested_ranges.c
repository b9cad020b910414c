/* The lines of versions that one commit brings in. */
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/version_range.h"

/* A dependency that went back or sideways has no line of commits between its two pins. */
static void add_line(VersionRanges *ranges, const char *repository, const char *around, const char *path,
                     const char *first, const char *last) {
    if (text_equal(first, last) || !git_is_ancestor(repository, first, last))
        return;
    VersionRange *range = PUSH(ranges->items, ranges->count);
    *range =
        (VersionRange){.repository = xstrdup(repository), .around = xstrdup(around), .path = xstrdup(path)};
    version_range_list_commits(range, first, last);
}

static void add_branches(const VersionRange *range, size_t index, VersionRanges *inner) {
    char *parents = xprintf("%s^@", range->ids.items[index]);
    Strings tips = {0};
    git_lines(range->repository, GIT_WORDS("rev-parse", parents), &tips);
    /* The line can come in through any parent, as when a branch has merged its own base. */
    for (size_t i = 0; i < tips.count; i++) {
        char *fork =
            git_line(range->repository, GIT_WORDS("merge-base", range->ids.items[index - 1], tips.items[i]));
        if (fork)
            add_line(inner, range->repository, range->around, range->path, fork, tips.items[i]);
        free(fork);
    }
    strings_release(&tips);
    free(parents);
}

/* Our clone gets both commits of a submodule by checking out both versions around it. */
static bool add_submodule(const VersionRange *range, size_t index, Builder *builder, char *change,
                          VersionRanges *inner, Error *err) {
    char *rest = change + strlen(":160000 160000 ");
    const char *old = strsep(&rest, " "), *new = strsep(&rest, " ");
    strsep(&rest, "\t");
    char *before = version_range_id(range, index - 1), *around = version_range_id(range, index);
    char *path = range->path ? path_join(range->path, rest) : xstrdup(rest);
    char *first = builder_check_out(builder, before, err),
         *clone = first ? builder_check_out(builder, around, err) : NULL;
    bool ok = clone != NULL;
    if (ok) {
        char *repository = path_join(clone, path);
        if (!git_is_ancestor(repository, old, new))
            git_deepen(repository);
        add_line(inner, repository, around, path, old, new);
        free(repository);
    }
    char *texts[] = {before, around, path, first, clone};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    return ok;
}

/* It gets its name only when it is whole. */
static bool make_mirror(const char *dependency, const char *mirror) {
    char *partial = xprintf("%s.partial", mirror);
    bool ok = build_cache_remove(partial) &&
              git_lines(NULL, GIT_WORDS("clone", "-q", "--mirror", "--", dependency, partial), NULL) &&
              build_cache_remove(mirror) && rename(partial, mirror) == 0;
    free(partial);
    return ok;
}

/* The user's own copy if it is one, and otherwise a mirror of ours. A killed git's lock files fail a fetch.
 */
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

/* A commit's id, or a tag with or without a 'v' before it. */
static char *commit_named(const char *repository, const char *word) {
    if (strlen(word) >= 7 && !word[strspn(word, "0123456789abcdef")])
        return git_commit_of(repository, word);
    char *commit = NULL;
    for (size_t i = 0; !commit && i < 2 && strpbrk(word, "0123456789"); i++) {
        char *tag = xprintf("refs/tags/%s%s", i ? "v" : "", word);
        commit = git_commit_of(repository, tag);
        free(tag);
    }
    return commit;
}

/* The dependency's revision that the lines which start with `sign` name. An id is better proof than a tag,
 * which another package's version could match. */
static char *find_pin(const char *repository, const Strings *diff, char sign) {
    Strings words = {0};
    for (size_t i = 0; i < diff->count; i++)
        if (diff->items[i][0] == sign)
            strings_split(&words, diff->items[i] + 1, " \t\r\"'`=:,;#@?&()[]{}<>/^~");
    /* Go's pseudo-versions end in "-" and a commit. */
    for (size_t i = 0, count = words.count; i < count; i++)
        if (strchr(words.items[i], '-'))
            strings_add(&words, strrchr(words.items[i], '-') + 1);
    Strings tags = {0};
    git_lines(repository, GIT_WORDS("tag"), &tags);
    char *commit = NULL;
    for (size_t pass = 0; pass < 2; pass++)
        for (size_t i = 0; !commit && i < words.count; i++) {
            const char *word = words.items[i];
            char *with_v = xprintf("v%s", word);
            if (pass ? strings_contain(&tags, word) || strings_contain(&tags, with_v)
                     : strlen(word) >= 7 && strlen(word) <= 40 && !word[strspn(word, "0123456789abcdef")])
                commit = commit_named(repository, word);
            free(with_v);
        }
    strings_release(&tags);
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
        add_line(inner, repository, range->ids.items[index], "", old, new);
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
    if (range->path && !*range->path)
        return true;
    Strings changes = {0};
    git_lines(range->repository,
              GIT_WORDS("diff-tree", "--ignore-submodules=none", "-r", range->ids.items[index - 1],
                        range->ids.items[index]),
              &changes);
    bool ok = true;
    for (size_t i = 0; ok && i < changes.count; i++)
        ok = !text_after(changes.items[i], ":160000 160000 ") ||
             add_submodule(range, index, builder, changes.items[i], inner, err);
    strings_release(&changes);
    return ok && (!dependency || range->around ||
                  add_dependency(range, index, dependency, builder->progress, inner, err));
}
