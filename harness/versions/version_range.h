/* Versions in order, oldest first: a project's commits or releases, or the commits of something that it
 * depends on. */
#pragma once

#include "harness/versions/builder.h"

/* A range owns its strings. A zeroed one is empty. */
struct VersionRange {
    Strings ids;
    char *repository; /* in which the ids are commits; NULL if they are not commits */
    /* These two are NULL unless the commits are those of a submodule or of the dependency. */
    char *outer_version; /* the version of the project in which they are tried */
    char *pin_path;      /* the submodule's path, or DEPENDENCY_PATH */
};

typedef struct {
    VersionRange *items;
    size_t count;
} VersionRanges;

/* The target's versions from `first` to `last`, both included. Of commits, only first parents are listed. A
 * NULL `first` is the oldest version, and a NULL `last` the newest. Release `range` afterwards, even on
 * failure. */
bool version_range_between(VersionRange *range, const TargetSpec *spec, const Project *project,
                           const char *first, const char *last, Error *err);
/* The same for FIRST..LAST, where either may be left out, or for one version. */
bool version_range_read(VersionRange *range, const TargetSpec *spec, const Project *project, const char *text,
                        Error *err);
/* Adds the commits from `first` to `last`, which are full ids in the range's repository. `first` is an
 * ancestor of `last`, or NULL. If it is not a first parent, the range steps from it to the merge that brought
 * it in. */
void version_range_list_commits(VersionRange *range, const char *first, const char *last);
/* Adds the versions from `first` to `last` out of `all`, which is oldest first and not empty. Either end may
 * be NULL. */
bool version_range_select(VersionRange *range, const Strings *all, const char *first, const char *last,
                          Error *err);
/* The message for ends that were given in the wrong order. */
#define RANGE_IS_REVERSED "'%s' comes after '%s'; give the older one first"

bool version_range_is_dependency(const VersionRange *range);
/* The version's text, as a TargetSpec has it. The caller frees it. */
char *version_range_id(const VersionRange *range, size_t index);
/* The version as users write it after '@', with commits cut to `digits`. The caller frees it. */
char *version_range_label(const VersionRange *range, size_t index, int digits);

/* Adds the ranges that the commit at `index` brought in: merged branches, bumped submodules, and the commits
 * of `dependency` between the two revisions that the commit's changes name. `dependency` is a repository, or
 * NULL. */
bool version_range_nested(const VersionRange *range, size_t index, Builder *builder, const char *dependency,
                          VersionRanges *inner, Error *err);

void version_range_release(VersionRange *range);
void version_ranges_release(VersionRanges *ranges);
