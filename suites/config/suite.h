/* A suite: the cases to measure, read from an INI file. See docs/suites.md for the format. */
#pragma once

#include "common/options/ini.h"
#include "results/record/case.h"

typedef struct {
    char *name;
    const char *description;
    Ini ini;
    Case defaults; /* from [suite], for a case that the suite does not list */
    Case *cases;
    size_t case_count;
    struct Replay **replays; /* what its cases replay; see suite_replays.h */
    size_t replay_count;
    bool adds_endurance; /* a comparison adds the usual endurance case if there is none */
} Suite;

/* `name` is tried as NAME.ini in `folder` (which may be NULL), as a built-in suite, and as a file.
 * Release `suite` afterwards, even on failure. */
bool suite_load(Suite *suite, const char *name, const char *folder, Error *err);
/* As suite_load, but reads the files as they are in `commit`, unless that is NULL. A file that was committed
 * since then does not replace a built-in suite. */
bool suite_load_at(Suite *suite, const char *name, const char *folder, const char *commit, Error *err);
/* Adds the names of the built-in suites and of those in `folder`. */
void suite_names(const char *folder, Strings *names);
/* Keeps only the named cases, in that order. A case that the suite does not list gets the suite's
 * defaults. A label stands for settings, so a labelled case must be listed in this suite or a built-in one.
 */
bool suite_select(Suite *suite, const Strings *names, Error *err);
/* Adds the usual endurance case, unless the suite has one or turns that off. */
void suite_add_endurance(Suite *suite);
/* Adds the case `replay`, unless the suite has a case of that workload. */
void suite_add_replay(Suite *suite);
/* For a command that wants close figures, which guard cases do not give. A suite with no other case keeps
 * them. */
void suite_drop_guard_cases(Suite *suite);
/* Whether all the cases ask for embeddings, so that the model need not be able to generate. */
bool suite_only_embeds(const Suite *suite);
void suite_release(Suite *suite);
