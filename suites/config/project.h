/* Loads a project's tokpace.ini: its defaults, its gate settings and its named targets. */
#pragma once

#include <stdint.h>

#include "results/record/case.h"

#define PROJECT_FILE "tokpace.ini"
#define PROFILE_CHOICES "auto|always|never"
/* Stands in for --profile where neither the command line nor the project gives it. */
#define PROFILE_VARIABLE "TOKPACE_PROFILE"

/* The settings that both [defaults] and the command line can give. Zero means not set. */
typedef struct {
    const char *model, *suite, *db, *pairing, *profile;
    Strings thresholds, floors; /* not yet parsed */
    double budget_s, timeout_s, build_timeout_s, profile_budget_s;
    int64_t cache_mb;
    ReplayKeys replay;
} Settings;

/* The options of every measuring command, and the further options of a comparison. */
extern const Option SETTINGS_OPTIONS[], COMPARISON_OPTIONS[];

/* The settings that both [gate] and the command line of `gate` can give. Zero means not set. */
typedef struct {
    const char *target, *comment, *accept_label, *accept_trailer;
    Strings paths, ignore;
    bool fail_on_unsure, bisect;
    Strings secrets; /* the variables that a change's code may read; only the file can set this */
} GateSettings;

extern const Option GATE_OPTIONS[];

/* The keys of a [target] that only a server has. Any may be NULL or 0. */
typedef struct {
    const char *url, *ready, *setup;
    const char *api, *served_model, *key_env, *body;
    const char *dcgm;
    double dcgm_period_s;
} ServerKeys;

/* One [target NAME] section. */
typedef struct {
    const char *name;
    size_t line;
    const char *kind; /* NULL for a driver, or for a `url` whose API is to be detected */
    const char *build, *start, *stop, *model;
    ServerKeys server;
    const char *artifacts; /* shell patterns for what the build makes and `start` needs */
    const char *build_in;  /* "cache" if the work tree is never built in place */
    const char *fetch;     /* gets a prebuilt version, in place of `build` */
    Strings versions;      /* the versions that `fetch` can get, in place of a git history */
    Strings env, params;   /* NAME=VALUE */
    const char *env_if;    /* NAME=VALUE, and then the command that decides whether to set it */
    double start_timeout_s;
    /* These are NULL unless the target comes from a preset and not from a file; see preset_targets.h. */
    const struct Preset *preset;
    const char *source, *backend; /* of its releases; NULL for a program's path, and for any back end */
} TargetDefinition;

typedef struct {
    Ini ini;      /* zeroed if there is no file */
    char *folder; /* the file's folder, or "."; its paths are relative to this, and its commands run here */
    const char *commit; /* the commit that the file was read from; NULL for the work tree */
    Settings defaults;
    GateSettings gate;
    Thresholds thresholds;
    const char *suite_folder;
    TargetDefinition *targets;
    size_t target_count;
    Strings paths; /* owns the paths that were joined to `folder` */
} Project;

/* A NULL `path` looks in the current folder and then at the top of the git work tree, and it is no error
 * to find nothing. Release `project` afterwards, even on failure. */
bool project_load(Project *project, const char *path, Error *err);
/* Like project_load, but reads the file from `commit`, unless that is NULL or has no such file. The project
 * borrows `commit`. */
bool project_load_at(Project *project, const char *path, const char *commit, Error *err);
/* Like project_load, for the text of a file in the current folder. `origin` names it in errors. */
bool project_parse(Project *project, const char *origin, const char *text, Error *err);
/* Returns `given`, with the project's defaults for whatever is not set. Thresholds, floors and the keys of a
 * replay are left empty, because a suite's own rank between the project's and the command line's. */
Settings project_settings(const Project *project, Settings given);
/* The suite to measure. A file to replay brings the suite "replay", unless a suite is named in the same place
 * or on the command line. `fallback` is for when neither names anything. */
const char *project_suite(const Project *project, const Settings *given, const char *fallback);
/* Whether that suite must replay a file, even if it lists no such case. */
bool project_replays(const Project *project, const Settings *given);
const TargetDefinition *project_target(const Project *project, const char *name);
void project_release(Project *project);
