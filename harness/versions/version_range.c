#include "harness/versions/version_range.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

void version_range_list_commits(VersionRange *range, const char *first, const char *last) {
    Strings chain = {0}, descendants = {0};
    char *not_first = xprintf("^%s", first ? first : "");
    const char *limit = first ? not_first : last;
    git_lines(range->repository, GIT_WORDS("rev-list", "--reverse", "--first-parent", last, limit, "--"),
              &chain);
    size_t from = 0;
    if (first) {
        strings_add(&range->ids, first);
        git_lines(range->repository, GIT_WORDS("rev-list", "--ancestry-path", last, limit, "--"),
                  &descendants);
        while (from < chain.count && !strings_contain(&descendants, chain.items[from]))
            from++;
    }
    for (size_t i = from; i < chain.count; i++)
        strings_add(&range->ids, chain.items[i]);
    strings_release(&descendants);
    strings_release(&chain);
    free(not_first);
}

static bool find_version(const Strings *all, const char *name, size_t *index, Error *err) {
    for (size_t i = 0; name && i < all->count; i++)
        if (text_equal(all->items[i], name)) {
            *index = i;
            return true;
        }
    if (!name)
        return true;
    Strings known = {0};
    strings_add_all(&known, all);
    text_unknown(err, "version", name, &known);
    return false;
}

#define SWAPPED "'%s' comes after '%s'; give the older one first"

static bool list_releases(VersionRange *range, const TargetDefinition *definition, const char *first,
                          const char *last, Error *err) {
    const Strings all = definition->versions;
    size_t from = 0, to = all.count - 1;
    bool ok = (all.count ||
               FAIL(err, "the target %s needs a line 'versions = ...', oldest first", definition->name)) &&
              find_version(&all, first, &from, err) && find_version(&all, last, &to, err) &&
              (from <= to || FAIL(err, SWAPPED, first, last));
    for (size_t i = from; ok && i <= to; i++)
        strings_add(&range->ids, all.items[i]);
    return ok;
}

bool version_range_between(VersionRange *range, const TargetSpec *spec, const Project *project,
                           const char *first, const char *last, Error *err) {
    *range = (VersionRange){0};
    if (spec->definition && spec->definition->fetch)
        return list_releases(range, spec->definition, first, last, err);
    if (!(range->repository = git_top_folder(project->folder)))
        return FAIL(err, "%s is not in a git repository", project->folder);
    const char *repository = range->repository;
    last = last ? last : "HEAD";
    char *oldest = first ? git_resolve(repository, first) : NULL, *newest = git_resolve(repository, last);
    bool ok = ((oldest || !first) && newest) ||
              FAIL(err, "unknown revision '%s' in %s", first && !oldest ? first : last, repository);
    if (ok && (!first || !git_is_ancestor(repository, oldest, newest)))
        git_deepen(repository);
    if (ok && first && !git_is_ancestor(repository, oldest, newest)) {
        char *fork = git_line(repository, GIT_WORDS("merge-base", oldest, newest));
        ok = text_equal(fork, newest) ? FAIL(err, SWAPPED, first, last)
             : fork
                 ? FAIL(err,
                        "'%s' is not an ancestor of '%s'; their histories part at %.12s, so start from there",
                        first, last, fork)
                 : FAIL(err, "'%s' is not an ancestor of '%s'; they have no history in common", first, last);
        free(fork);
    }
    if (ok)
        version_range_list_commits(range, oldest, newest);
    free(newest);
    free(oldest);
    return ok;
}

char *version_range_id(const VersionRange *range, size_t index) {
    const char *id = range->ids.items[index];
    return range->around ? xprintf("%s\n%s=%s", range->around, range->path, id) : xstrdup(id);
}

char *version_range_label(const VersionRange *range, size_t index, int digits) {
    char *version = version_range_id(range, index);
    Strings parts = {0};
    strings_split(&parts, version, "\n");
    Buf label = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i], *id = i ? strrchr(part, '=') + 1 : part;
        buf_printf(&label, "%s%.*s%.*s", i ? "+" : "", (int)(id - part), part,
                   range->repository ? digits : (int)strlen(id), id);
    }
    strings_release(&parts);
    free(version);
    return buf_take(&label);
}

void version_range_release(VersionRange *range) {
    strings_release(&range->ids);
    free(range->repository);
    free(range->around);
    free(range->path);
    *range = (VersionRange){0};
}

void version_ranges_release(VersionRanges *ranges) {
    for (size_t i = 0; i < ranges->count; i++)
        version_range_release(&ranges->items[i]);
    free(ranges->items);
    *ranges = (VersionRanges){0};
}
