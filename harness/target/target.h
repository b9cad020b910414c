/* A way to reach an engine, which is always another process. No call here waits for work that is measured.
 * The caller polls for events instead, so that it alone decides when to wait, pause or give up.
 *
 * Order: start, and events until EVENT_READY. Then any number of times: submit, and events until EVENT_DONE
 * or EVENT_FAILED. Then target_stop, after which it may be started again. To get events: wait on the
 * descriptors or until `wake_ns`, transfer, and call next_event until it gives EVENT_NONE. After a call has
 * failed, only target_stop may follow. */
#pragma once

#include "common/os/child.h"
#include "common/os/clock.h"
#include "common/util/progress.h"
#include "harness/target/log.h"
#include "results/record/sample.h"
#include "suites/workload/request.h"

#define START_TIMEOUT_S 120.0
#define BUILD_TIMEOUT_S 3600.0

typedef enum {
    EVENT_NONE,
    EVENT_READY,
    EVENT_START, /* the request's clock starts now, because the target has read the untimed context */
    EVENT_TOKENS,
    EVENT_DONE,
    EVENT_FAILED, /* the request failed, and the target can take more */
} EventKind;

/* What an event points to stays valid until the next call to its target. */
typedef struct {
    EventKind kind;
    int64_t at_ns;    /* when its last byte was read */
    size_t request;   /* the request's number; set only by a kind that can take a load */
    size_t tokens;    /* in this EVENT_TOKENS; for EVENT_DONE the true total, or 0 if it is their sum */
    const char *text; /* EVENT_TOKENS, and the reason for EVENT_FAILED */
    bool refused;     /* EVENT_FAILED: the target will not serve such a request, as with ERROR_REFUSED */
    /* EVENT_DONE: these are as reply_check takes them. A NULL answer means all the text of the tokens. */
    const char *answer;
    const cJSON *calls;
    Validity validity; /* EVENT_DONE: that of a reply with vectors, which the target has checked */
    /* These are for EVENT_DONE, and mean what they do in a Sample. */
    size_t prompt_tokens, cached_tokens;
    bool reports_cache;
    Drafts drafts;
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
    /* With `settle`, it also waits until every thread has stopped, so that `activity` is exact. */
    void (*freeze)(Target *target, bool settle);
    void (*thaw)(Target *target);
    Activity (*activity)(const Target *target);
} Freezer;

/* For a kind that takes several requests at once. */
typedef struct {
    /* Does in advance whatever would delay submitting the request. Requests must be submitted in the order
     * in which they were prepared. */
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
    bool model_is_name; /* `served_model` is the server's name for the model, and not just a hint at it */
    const char *api, *key_env, *dcgm;
    double dcgm_period_s; /* 0 without `dcgm` */
    size_t rank; /* differs between targets that may be one server, which must not get the same prompts */
    bool only_embeds; /* it will be asked for nothing else, so a vector shows that it is ready */
} ServerSetup;

/* Its commands, URLs and environment have their placeholders filled in, except for {port}. */
struct Target {
    const TargetKind *kind;
    Clock *clock;
    char *command; /* starts it; NULL for a URL */
    char *stop_command;
    const char *folder;
    Strings env;
    char *env_if; /* as in TargetDefinition */
    ServerSetup server;
    double start_timeout_s, timeout_s, build_timeout_s; /* 0 for the defaults */
    Log log;
    const Progress *progress; /* is told how its builds are going */
    Child child;

    /* Set by its kind. */
    void *state;
    unsigned port;        /* of this start */
    const char *detached; /* why it cannot be frozen or watched, as in a TargetInfo */
    int64_t wake_ns;      /* when `transfer` is due even if nothing is ready; 0 for never */
    Strings features;     /* what a driver's first line says that it can do */
    char holdup[400];     /* why it is not ready yet */
};

extern const TargetKind DRIVER_KIND, OPENAI_KIND, OLLAMA_KIND, LLAMA_BENCH_KIND;
/* A server whose API is not known yet. It becomes OPENAI_KIND or OLLAMA_KIND once it has been detected. */
extern const TargetKind SERVER_KIND;
/* For a kind whose work is done by the target's child. */
extern const Freezer CHILD_FREEZER;

const TargetKind *target_kind(const char *name, Error *err);
/* Whether the target is a server that is already running, which tokpace does not start. */
bool target_is_url(const Target *target);
/* Whether it can take as many requests at once as the case sends. */
bool target_takes_load(const Target *target, const Case *spec);
/* NULL if it cannot be frozen. */
const Freezer *target_freezer(const Target *target);
double target_start_timeout_s(const Target *target);
/* How long the target may be silent while it reads that many tokens. */
double target_timeout_s(const Target *target, size_t unread_tokens);

/* A copy of `text`, which may be NULL, with {port} filled in. The caller frees it. */
char *target_with_port(const Target *target, const char *text);
/* Starts a command in the target's folder and environment, with its standard error in the log. */
bool target_start_child(Target *target, Child *child, const char *command, bool piped, Error *err);
/* Runs such a command to its end. */
bool target_run_command(Target *target, const char *command, double timeout_s, Error *err);
/* Tells the user that a build or a fetch begins, and where its log is. `activity` is a word such as
 * "Building". */
void target_announce_build(const Target *target, const char *activity, const char *label);
/* Runs a build within the time limit for builds, and shows its progress. An interrupt counts as a failure.
 * Any other failure's message carries the end of the log. */
bool target_run_build(Target *target, const char *command, Error *err);
/* Runs its stop command, even after an interrupt, and then stops it as its kind does. */
void target_stop(Target *target, bool cancel);
/* The target must be stopped. */
void target_release(Target *target);
