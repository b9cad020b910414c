/* A way to reach an engine, which is always another process. No call here waits for work that is measured:
 * the caller polls, and so decides about time.
 *
 * Order: start, and events until EVENT_READY. Then any number of times: submit, and events until EVENT_DONE
 * or EVENT_FAILED. Then target_stop, after which it may be started again. To get events: wait on the
 * descriptors or until `wake_ns`, transfer, and call next_event until it gives EVENT_NONE. After a call has
 * failed, only target_stop may follow. */
#pragma once

#include "common/os/child.h"
#include "common/os/clock.h"
#include "harness/target/log.h"
#include "results/record/sample.h"
#include "suites/workload/prompts.h"

#define START_TIMEOUT_S 120.0
#define BUILD_TIMEOUT_S 3600.0

typedef enum {
    EVENT_NONE,
    EVENT_READY,
    EVENT_START, /* the request's clock starts, as when its context is filled */
    EVENT_TOKENS,
    EVENT_DONE,
    EVENT_FAILED, /* the request, and not the target */
} EventKind;

/* What it points to holds until the next call. */
typedef struct {
    EventKind kind;
    int64_t at_ns;    /* when its last byte was read */
    size_t request;   /* its number, from a kind that takes several at once */
    size_t tokens;    /* EVENT_TOKENS; for EVENT_DONE their true total, or 0 if they add up to it */
    const char *text; /* EVENT_TOKENS, and the reason for EVENT_FAILED */
    /* EVENT_DONE, as in a sample. */
    size_t prompt_tokens, cached_tokens;
    unsigned flags;
    const cJSON *counters, *logprobs;
    /* EVENT_READY: the target's description of itself, with any of "engine", "version", "settings", "model"
     * and "source". EVENT_DONE: its own timers. May be NULL. */
    const cJSON *details;
} Event;

/* Adds tokens, or what is known at the end, to a sample whose clock started at `zero_ns`. */
void event_record(const Event *event, int64_t zero_ns, Sample *sample);

enum { TARGET_MOST_FDS = 4 };

typedef struct Target Target;

/* How to stop and watch the processes of a target that does its work on this machine. */
typedef struct {
    /* With `settle`, it also waits until `activity` is exact. */
    void (*freeze)(Target *target, bool settle);
    void (*thaw)(Target *target);
    Activity (*activity)(const Target *target);
} Freezer;

/* For a kind that takes several requests at once. */
typedef struct {
    /* Does beforehand all that would delay the request's submit. They must be submitted in the same order. */
    bool (*prepare)(Target *target, const Request *request, Error *err);
    /* Drops the requests that are in flight, which give no more events. */
    void (*cancel)(Target *target);
} Concurrency;

typedef struct {
    const char *name;
    const Freezer *freezer;         /* NULL if it cannot be frozen */
    const Concurrency *concurrency; /* NULL if it takes one request at a time */
    bool one_shot;                  /* each request is a process of its own */
    bool (*start)(Target *target, Error *err);
    /* Sets when the request was sent. */
    bool (*submit)(Target *target, const Request *request, int64_t *sent_ns, Error *err);
    size_t (*descriptors)(const Target *target, struct pollfd fds[TARGET_MOST_FDS]);
    /* Reads and writes what it can. It is also called now and then when nothing is ready. */
    bool (*transfer)(Target *target, Error *err);
    bool (*next_event)(Target *target, Event *event, Error *err);
    /* With `cancel`, a request may be in flight and is not waited for. */
    void (*stop)(Target *target, bool cancel);
    /* Frees a state that outlasts a stop. May be NULL. */
    void (*release)(Target *target);
} TargetKind;

/* How to reach a server. Any string but the first may be NULL. */
typedef struct {
    char *url, *ready, *setup, *body;
    char *served_model;
    bool model_is_name; /* and no mere hint */
    const char *api, *key_env, *dcgm;
    double dcgm_period_s; /* 0 without `dcgm` */
    size_t rank; /* differs between targets that may be one server, which must not get the same prompts */
} ServerSetup;

/* Its commands, URLs and environment have their placeholders filled in, except for {port}. */
struct Target {
    const TargetKind *kind;
    Clock *clock;
    char *command; /* starts it; NULL for a URL */
    char *stop_command;
    const char *folder;
    Strings env;
    ServerSetup server;
    double start_timeout_s, timeout_s, build_timeout_s; /* 0 for the defaults */
    Log log;
    Child child;

    /* Set by its kind. */
    void *state;
    unsigned port;        /* of this start */
    const char *detached; /* as in a TargetInfo */
    int64_t wake_ns;      /* 0 for never */
    char holdup[400];     /* why it is not ready yet */
};

extern const TargetKind DRIVER_KIND, OPENAI_KIND, OLLAMA_KIND, LLAMA_BENCH_KIND;
/* A server that turns into one of the two once it has been detected. */
extern const TargetKind SERVER_KIND;
/* For a kind whose work is done by the target's child. */
extern const Freezer CHILD_FREEZER;

const TargetKind *target_kind(const char *name, Error *err);
/* Whether it runs without tokpace. */
bool target_is_url(const Target *target);
/* NULL if it cannot be frozen. */
const Freezer *target_freezer(const Target *target);
double target_start_timeout_s(const Target *target);
/* How long it may be silent while it reads that many tokens. */
double target_timeout_s(const Target *target, size_t unread_tokens);

/* `text`, which may be NULL, with this start's port. The caller frees it. */
char *target_with_port(const Target *target, const char *text);
/* Starts a command in the target's folder and environment, with its standard error in the log. */
bool target_start_child(Target *target, Child *child, const char *command, bool piped, Error *err);
/* Runs such a command to its end. */
bool target_run_command(Target *target, const char *command, double timeout_s, Error *err);
/* The same within the limit for builds. A failure carries the end of the log, and a signal is one too. */
bool target_run_build(Target *target, const char *command, Error *err);
/* Runs its stop command, even after an interrupt, and then stops it as its kind does. */
void target_stop(Target *target, bool cancel);
/* The target must be stopped. */
void target_release(Target *target);
