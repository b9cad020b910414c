/* Versions in order, oldest first: a project's commits or releases, or those of something that it depends on.
 */
#pragma once

#include "harness/versions/builder.h"

/* Owns its strings. A zeroed one is empty. */
typedef struct {
    Strings ids;
    char *repository; /* that knows them; NULL for fetched versions */
    /* In a submodule or dependency: the version of the project around it, and the submodule's path or "". */
    char *around, *path;
} VersionRange;

typedef struct {
    VersionRange *items;
    size_t count;
} VersionRanges;

/* From `first` to `last`, both included: the first parents of `last`, or a part of the target's versions. A
 * NULL `last` is the newest, and a NULL `first` the oldest. */
bool version_range_between(VersionRange *range, const TargetSpec *spec, const Project *project,
                           const char *first, const char *last, Error *err);
/* The same for full ids in the line's repository, of which `first` is an ancestor or NULL. It need not be a
 * first parent itself: the line then steps from it to the merge that brought it in. */
void version_range_list_commits(VersionRange *range, const char *first, const char *last);
/* As a TargetSpec has it, to be freed. */
char *version_range_id(const VersionRange *range, size_t index);
/* As it is written after '@', with commits cut to `digits`; to be freed. */
char *version_range_label(const VersionRange *range, size_t index, int digits);

/* Adds the lines that the version at `index` brought in: merged branches, bumped submodules, and the range of
 * `dependency` (a repository, or NULL) between the revisions that its changes name. */
bool version_range_nested(const VersionRange *range, size_t index, Builder *builder, const char *dependency,
                          VersionRanges *inner, Error *err);

void version_range_release(VersionRange *range);
void version_ranges_release(VersionRanges *ranges);
