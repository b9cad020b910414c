/* A project's tokpace.ini: its defaults and its named targets. See docs/targets.md for the format. */
#pragma once

#include <stdint.h>

#include "results/record/threshold.h"

#define PROJECT_FILE "tokpace.ini"

/* What both [defaults] and the command line can set. Zero means not set. */
typedef struct {
    const char *model, *suite, *db, *pairing;
    Strings thresholds, floors; /* as written */
    double budget_s, timeout_s, build_timeout_s;
    int64_t cache_mb;
} Settings;

/* Those of every measuring command, and those that only a comparison has. */
extern const Option SETTINGS_OPTIONS[], COMPARISON_OPTIONS[];

/* What both [gate] and the command line of `gate` can set. Zero means not set. */
typedef struct {
    const char *target, *comment, *accept_label, *accept_trailer;
    Strings paths, ignore;
    bool fail_on_unsure, bisect;
    Strings secrets; /* no option: the variables that a change's code may have */
} GateSettings;

extern const Option GATE_OPTIONS[];

/* What only a server has. Any may be NULL or 0. */
typedef struct {
    const char *url, *ready, *setup;
    const char *api, *served_model, *key_env, *body;
    const char *dcgm;
    double dcgm_period_s;
} ServerKeys;

typedef struct {
    const char *name;
    size_t line;
    const char *kind; /* NULL for a driver, or for a `url` whose API is to be detected */
    const char *build, *start, *stop, *model;
    ServerKeys server;
    const char *artifacts; /* shell patterns for what the build makes and `start` needs */
    const char *fetch;     /* in place of `build` */
    Strings versions;      /* in place of a git history */
    Strings env, params;   /* NAME=VALUE */
    double start_timeout_s;
} TargetDefinition;

typedef struct {
    Ini ini;            /* zeroed if there is no file */
    char *folder;       /* the file's, against which its paths and commands are read; else "." */
    const char *commit; /* that the file was read from; NULL for the work tree */
    Settings defaults;
    GateSettings gate;
    Thresholds thresholds;
    const char *suite_folder;
    TargetDefinition *targets;
    size_t target_count;
    Strings paths; /* owns the paths that were made relative to `folder` */
} Project;

/* A NULL `path` looks in the current folder and then at the top of the git work tree, and it is no error
 * to find nothing. Release `project` afterwards, even on failure. */
bool project_load(Project *project, const char *path, Error *err);
/* The same with the file as `commit` has it, if that is not NULL and has one. Borrows `commit`. */
bool project_load_at(Project *project, const char *path, const char *commit, Error *err);
/* `given`, with the project's defaults where it has none, except for thresholds: a suite's come between the
 * two. */
Settings project_settings(const Project *project, Settings given);
const TargetDefinition *project_target(const Project *project, const char *name);
void project_release(Project *project);
