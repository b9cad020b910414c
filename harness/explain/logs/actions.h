/* What a pattern's match does to the current run. patterns/README.md describes each action. */
#pragma once

#include "harness/explain/logs/parser.h"

typedef struct {
    const char *name;
    LogAction *action;
} NamedAction;

/* Each list is in the file of its name, and ends with a zeroed row. */
extern const NamedAction BUILD_ACTIONS[], DEVICE_ACTIONS[], PLACEMENT_ACTIONS[], REQUEST_ACTIONS[],
    RELOAD_ACTIONS[];

/* NULL if there is no such action, or if `name` is NULL. */
LogAction *log_action_named(const char *name);

/* The rest is for the actions to share. */

/* Sets the pattern's setting to the word, or to the first number if the pattern has no word. */
void on_setting(LogParser *parser, LogMatch *match);
/* This run's own lines show that its machine has at least one GPU. */
void on_gpu(LogParser *parser, LogMatch *match);
/* Whether the name of a device or of a buffer type, in any engine, means the CPU. */
bool device_is_host(const char *name);
/* The run's GPU of that name, which is added if it is new. NULL if the run has too many. */
Device *device_named(OpenRun *open, const char *name);
/* Counts a load of `model`, which may be "", and notes whether it repeats a recent one. */
void count_load(LogParser *parser, const LogMatch *match, const char *model, double seconds);
