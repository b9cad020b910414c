/* A way to reach an engine, which is always another process. No call here waits for the engine to work:
 * the caller polls, and so decides about time.
 *
 * Order: start, and events until EVENT_READY. Then any number of times: submit, and events until
 * EVENT_DONE. Then stop, after which it may be started again. To get events: wait on the descriptors,
 * transfer, and call next_event until it gives EVENT_NONE. After a failure only stop may follow. */
#pragma once

#include "common/base/child.h"
#include "common/base/clock.h"
#include "harness/target/log.h"
#include "suites/prompts.h"

typedef enum {
    EVENT_NONE,
    EVENT_READY,
    EVENT_START, /* the context is filled, and the request's clock starts */
    EVENT_TOKENS,
    EVENT_DONE,
} EventKind;

/* What it points to holds until the next call. */
typedef struct {
    EventKind kind;
    int64_t at_ns;        /* when its last byte was read */
    size_t tokens;        /* EVENT_TOKENS */
    const char *text;     /* EVENT_TOKENS */
    size_t prompt_tokens; /* EVENT_DONE: those really evaluated, or 0 if the target does not say */
    /* EVENT_READY: the target's description of itself, with any of "engine", "version", "settings" and
     * "source". EVENT_DONE: its own timers. May be NULL. */
    const cJSON *details;
} Event;

enum { TARGET_MOST_FDS = 4 };

typedef struct Target Target;

/* How to stop and watch the processes of a target that does its work on this machine. */
typedef struct {
    /* With `settle`, it also waits until `activity` is exact. */
    void (*freeze)(Target *target, bool settle);
    void (*thaw)(Target *target);
    Activity (*activity)(const Target *target);
} Freezer;

typedef struct {
    const char *name;
    const Freezer *freezer; /* NULL if it cannot be frozen */
    bool (*start)(Target *target, Error *err);
    /* Sets when the request was sent. */
    bool (*submit)(Target *target, const Request *request, int64_t *sent_ns, Error *err);
    size_t (*descriptors)(const Target *target, struct pollfd fds[TARGET_MOST_FDS]);
    /* Reads and writes what it can. It is also called now and then when nothing is ready. */
    bool (*transfer)(Target *target, Error *err);
    bool (*next_event)(Target *target, Event *event, Error *err);
    /* With `cancel`, a request may be in flight and is not waited for. */
    void (*stop)(Target *target, bool cancel);
} TargetKind;

struct Target {
    const TargetKind *kind;
    Clock *clock;
    char *command; /* starts it, with the placeholders filled in */
    const char *folder;
    Strings env;
    double start_timeout_s; /* 0 for the default */
    Log log;
    Child child;
    void *state; /* the kind's own, while it runs */
};

extern const TargetKind DRIVER_KIND;
/* For a kind whose work is done by the target's child. */
extern const Freezer CHILD_FREEZER;

const TargetKind *target_kind(const char *name, Error *err);
/* Runs a command to its end in the target's folder and environment, with its output in the log. */
bool target_run_command(Target *target, const char *command, Error *err);
/* The target must be stopped. */
void target_release(Target *target);
