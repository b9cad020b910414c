/* A project's tokpace.ini: its defaults and its named targets. See docs/targets.md for the format. */
#pragma once

#include "common/base/ini.h"

#define PROJECT_FILE "tokpace.ini"

/* What both [defaults] and the command line can set. Zero means not set, and so does a negative threshold. */
typedef struct {
    const char *model, *suite, *db;
    double threshold_pct, budget_s, timeout_s;
} Settings;

#define SETTINGS_UNSET                                                                                       \
    { .threshold_pct = -1 }

extern const Option SETTINGS_OPTIONS[];

typedef struct {
    const char *name;
    size_t line;
    const char *kind, *build, *start, *model;
    Strings env, params; /* NAME=VALUE */
    double start_timeout_s;
} TargetDefinition;

typedef struct {
    Ini ini;      /* zeroed if there is no file */
    char *folder; /* the file's, against which its paths and commands are read; else "." */
    Settings defaults;
    const char *suite_folder;
    TargetDefinition *targets;
    size_t target_count;
    Strings paths; /* owns the paths that were made relative to `folder` */
} Project;

/* A NULL `path` looks in the current folder and then at the top of the git work tree, and it is no error
 * to find nothing. Release `project` afterwards, even on failure. */
bool project_load(Project *project, const char *path, Error *err);
/* `given`, with the project's defaults where it has none. */
Settings project_settings(const Project *project, Settings given);
const TargetDefinition *project_target(const Project *project, const char *name);
void project_release(Project *project);
