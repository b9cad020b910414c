/* The releases of a preset's engine that one source, such as conda-forge, has for this machine.
 *
 * Each source is one file, releases_NAME.c, with a ReleaseSource, and one row in release_list.c. A list is
 * read once, and lasts until the program ends. Call these functions from the main thread only. */
#pragma once

#include "common/formats/json.h"
#include "common/net/http.h"
#include "harness/versions/builder.h"
#include "suites/config/preset_targets.h"

/* A release owns its strings. Any but the name may be NULL, and `bytes` 0, if the source does not say. */
typedef struct {
    char *name;
    char *file; /* what is downloaded: a package's file, or an image with its tag */
    char *date; /* as YYYY-MM-DD */
    size_t bytes;
} Release;

typedef struct ReleaseSource ReleaseSource;

typedef struct {
    const Preset *preset;
    const ReleaseSourceKeys *keys;
    const ReleaseSource *source;
    const char *backend;
    char *platform;    /* as in linux-x86_64-cuda */
    const char *build; /* the value of the preset's `build` line for that platform; NULL if it has none */
    Release *items;    /* oldest first */
    size_t count;
    char *repository; /* a clone in which the names are commits, or NULL */
    char *token;      /* for the source's API, or NULL; a CI job withdraws its variables before it fetches */
    Strings notes;    /* what the user has yet to be told */
} ReleaseList;

struct ReleaseSource {
    const char *name, *title; /* as in "conda" and "conda-forge" */
    /* Fails if this machine lacks a program that the source needs. May be NULL. */
    bool (*check_tools)(Error *err);
    /* Calls release_list_add for each release, in any order. If it sets the list's repository, the releases
     * are commits, and it adds them oldest first. */
    bool (*list)(ReleaseList *list, Error *err);
    /* Says what it will download, and installs it so that its programs are in env/bin of `build->folder`. */
    bool (*install)(const ReleaseList *list, const Release *release, Build *build, Error *err);
};

/* The list for a target from preset_release_target. It is not empty. If the source cannot be reached, the
 * list that it gave last time is used, with a note. NULL on failure. */
ReleaseList *release_list_of(const TargetDefinition *definition, Error *err);
/* Finds a release by its name or its tag, or a commit by any name. NULL on failure. */
const Release *release_list_find(const ReleaseList *list, const char *name, Error *err);
/* Whether another source of the list's preset has a build for the same platform. It asks no server. */
bool release_list_fits_source(const ReleaseList *list, const char *source);
/* Shows the list's notes, once. */
void release_list_show_notes(ReleaseList *list, const Progress *progress);
/* The release's tag in its repository, or its commit, for the caller to free. */
char *release_list_tag(const ReleaseList *list, const char *name);
/* The address of the engine's repository, for the caller to free. */
char *release_repository_url(const Preset *preset);

/* Adds the names that a source had, for any platform, when it was last asked. It asks no server. */
void release_names_remembered(const Preset *preset, const char *source, Strings *names);
/* Sorts the names of releases, oldest first. */
void release_names_sort(Strings *names);

/* The rest is for the sources. */

/* Adds a release and returns it, until the next call. It returns NULL for a name that is already there, and
 * for one that is not a plain version, such as that of a release candidate. */
Release *release_list_add(ReleaseList *list, const char *name);
/* The text that stands for "{version}" if `text` fits `pattern`, for the caller to free; or NULL. */
char *release_version_in(const char *pattern, const char *text);
/* A copy of `pattern` with its "{version}" filled in, for the caller to free. */
char *release_fill_version(const char *pattern, const char *version);
/* Runs a command and collects its output. A failure's message is the telling line of its standard error. */
bool release_run_tool(const char *command, Buf *output, Error *err);
/* Fails with "PROGRAM is not installed" and `advice`, unless the shell can find the program. */
bool release_check_tool(const char *program, const char *advice, Error *err);
/* Sends a GET, with retries, and parses a reply of status 200. NULL on failure. Release `reply` either way.
 */
cJSON *release_get_json(HttpRequest request, HttpReply *reply, Error *err);
/* Runs the script of an installer that has a cache of its own, whose folder it gets as `downloads`. That
 * folder is shared by all releases, and is trimmed like any of them. Releases the script. */
bool release_run_installer(Build *build, Buf *script, const char *installer, Error *err);
