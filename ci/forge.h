/* A forge's API: what tells one from another, and calls that wait out rate limits and brief outages. */
#pragma once

#include "ci/environment.h"
#include "common/cli/program.h"

/* It wins over each forge's usual variable. */
#define FORGE_TOKEN_VARIABLE "TOKPACE_FORGE_TOKEN"

struct ForgeKind {
    const char *variable, *token_variable; /* the first is set in its jobs */
    void (*read)(Ci *ci);
    const char *token_header, *accept;
    size_t largest_comment; /* in bytes */
    /* The words in its routes. */
    const char *projects, *pulls, *threads, *comments;
    const char *update_method;
    bool updates_within_thread;
    /* Paths in its replies: a pull request's newest commit, and the name of a comment's author and of a user.
     */
    const char *head_key, *author_key, *user_key;
    /* A commit status: the member that names it, and its state for each exit status. */
    const char *context_key, *states[STATUS_UNSURE + 1];
};

extern const ForgeKind GITHUB, GITLAB;

/* A client of one forge's API. It holds nothing that must be released. */
typedef struct {
    const Ci *ci;
    int64_t deadline_ns; /* no wait goes past it */
    long status;         /* of the latest reply; 0 if none came */
    size_t outages;      /* calls that failed through the forge's fault */
} Forge;

/* `timeout_s` limits how long all of the client's calls together wait out rate limits and outages. */
Forge forge_client(const Ci *ci, double timeout_s);
/* If the latest call failed through an outage, waits and returns true, so that the caller can try again. The
 * wait doubles each time. False after a few outages in a row, or if the wait would pass the deadline. */
bool forge_back_off(Forge *forge);
/* `route` follows the API's URL. It takes `body`, which may be NULL, and returns the reply for the caller to
 * delete, or NULL. A call that is not `repeatable` may have had its effect although it failed, and is not
 * tried again. */
cJSON *forge_call(Forge *forge, const char *method, const char *route, cJSON *body, bool repeatable,
                  Error *err);
/* Goes through a list's pages until `take` returns true for an item. */
bool forge_list(Forge *forge, const char *route, bool (*take)(void *context, const cJSON *item),
                void *context, Error *err);
