/* Targets that need no tokpace.ini: the releases of a preset's engine, and the path of one of its programs.
 * Each is the preset's own [target], without its build. The definitions last until the program ends, and the
 * same question always gives the same one. Call these functions from the main thread only. */
#pragma once

#include "suites/config/presets.h"
#include "suites/config/project.h"

/* The variable that holds a release's folder. Its programs are in env/bin there. */
#define RELEASE_VARIABLE "TOKPACE_RELEASE"
/* A driver that the preset names is copied to this file in the release's folder. */
#define RELEASE_DRIVER "driver.py"

/* The preset that has releases and a target of this name, or NULL. */
const Preset *preset_with_releases(const char *target_name);
/* Adds the names for which preset_with_releases finds a preset. */
void preset_release_targets(Strings *names);
/* NULL if the preset has no such source. */
const ReleaseSourceKeys *preset_source(const Preset *preset, const char *name, Error *err);
/* The target that runs the releases from one source. `backend` is NULL for this machine's. */
const TargetDefinition *preset_release_target(const Preset *preset, const char *target_name,
                                              const char *source, const char *backend, Error *err);

/* Whether the text has a '/' and names an executable file that is a binary or starts with "#!". */
bool is_program_path(const char *text);
/* The target that starts this program. The file's name must begin with that of a preset's program. */
const TargetDefinition *preset_program_target(const char *path, Error *err);
/* Puts a folder of programs first on LD_LIBRARY_PATH, if it has shared libraries too. Such programs name the
 * folder in which they were built, where there may now be nothing, or another version's libraries. */
void prefer_libraries_in(const char *folder, Strings *env);
