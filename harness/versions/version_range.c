#include "harness/versions/version_range.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/pinned_version.h"

bool version_range_between(VersionRange *range, const TargetSpec *spec, const Project *project,
                           const char *first, const char *last, Error *err) {
    *range = (VersionRange){0};
    if (spec->definition && spec->definition->preset && !target_spec_is_release(spec))
        return FAIL(err, "%s is a program, so it has no versions", spec->name);
    return version_source_of(spec->definition)->list(project, spec->definition, first, last, range, err);
}

bool version_range_read(VersionRange *range, const TargetSpec *spec, const Project *project, const char *text,
                        Error *err) {
    const char *dots = strstr(text, ".."), *last = dots ? dots + 2 : text;
    char *first = xstrndup(text, dots ? (size_t)(dots - text) : strlen(text));
    bool ok = version_range_between(range, spec, project, *first ? first : NULL, *last ? last : NULL, err);
    free(first);
    return ok;
}

void version_range_list_commits(VersionRange *range, const char *first, const char *last) {
    Strings first_parents = {0}, descendants = {0};
    char *not_first = xprintf("^%s", first ? first : "");
    /* Without a first commit there is nothing to exclude, and naming the last one twice does no harm. */
    const char *limit = first ? not_first : last;
    git_lines(range->repository, GIT_WORDS("rev-list", "--reverse", "--first-parent", last, limit, "--"),
              &first_parents);
    size_t from = 0;
    if (first) {
        strings_add(&range->ids, first);
        git_lines(range->repository, GIT_WORDS("rev-list", "--ancestry-path", last, limit, "--"),
                  &descendants);
        while (from < first_parents.count && !strings_contain(&descendants, first_parents.items[from]))
            from++;
    }
    for (size_t i = from; i < first_parents.count; i++)
        strings_add(&range->ids, first_parents.items[i]);
    strings_release(&descendants);
    strings_release(&first_parents);
    free(not_first);
}

static bool find_version(const Strings *all, const char *name, size_t *index, Error *err) {
    for (size_t i = 0; i < all->count; i++)
        if (text_equal(all->items[i], name)) {
            *index = i;
            return true;
        }
    Strings known = {0};
    strings_add_all(&known, all);
    text_unknown(err, "version", name, &known);
    return false;
}

bool version_range_select(VersionRange *range, const Strings *all, const char *first, const char *last,
                          Error *err) {
    size_t from = 0, to = all->count - 1;
    if (first && !find_version(all, first, &from, err))
        return false;
    if (last && !find_version(all, last, &to, err))
        return false;
    if (from > to)
        return FAIL(err, RANGE_IS_REVERSED, first, last);
    for (size_t i = from; i <= to; i++)
        strings_add(&range->ids, all->items[i]);
    return true;
}

bool version_range_is_dependency(const VersionRange *range) {
    return text_equal(range->pin_path, DEPENDENCY_PATH);
}

static PinnedVersion version_at(const VersionRange *range, size_t index) {
    const char *id = range->ids.items[index];
    if (!range->outer_version)
        return pinned_version_from_text(id);
    PinnedVersion version = pinned_version_from_text(range->outer_version);
    pinned_version_add_pin(&version, range->pin_path, id);
    return version;
}

char *version_range_id(const VersionRange *range, size_t index) {
    PinnedVersion version = version_at(range, index);
    char *text = pinned_version_text(&version);
    pinned_version_release(&version);
    return text;
}

char *version_range_label(const VersionRange *range, size_t index, int digits) {
    if (!range->repository)
        return xstrdup(range->ids.items[index]);
    PinnedVersion version = version_at(range, index);
    char *label = pinned_version_label(&version, digits);
    pinned_version_release(&version);
    return label;
}

void version_range_release(VersionRange *range) {
    strings_release(&range->ids);
    free(range->repository);
    free(range->outer_version);
    free(range->pin_path);
    *range = (VersionRange){0};
}

void version_ranges_release(VersionRanges *ranges) {
    for (size_t i = 0; i < ranges->count; i++)
        version_range_release(&ranges->items[i]);
    free(ranges->items);
    *ranges = (VersionRanges){0};
}
