/* A client for the API of a forge (GitHub, GitLab or Gitea). Its calls wait out rate limits and brief
 * outages. A ForgeKind holds everything that differs between the forges. */
#pragma once

#include "ci/environment.h"
#include "common/cli/program.h"

/* A token in this variable is preferred to one in the forge's own. */
#define FORGE_TOKEN_VARIABLE "TOKPACE_FORGE_TOKEN"

struct ForgeKind {
    const char
        *variables[2]; /* this forge's jobs have one of these in their environment; the second may be NULL */
    const char *token_variable;
    void (*read)(Ci *ci); /* fills `ci` from the job's environment */
    /* Whether a job's own token wrote the comment. It is NULL if such a token cannot write. */
    bool (*is_by_job)(const cJSON *comment);
    const char *token_header, *accept; /* what precedes the token in its header, and the Accept header */
    size_t largest_comment;            /* in bytes */
    /* The words in the API's routes. A thread is what holds a pull request's comments. */
    const char *projects, *pulls, *threads, *comments;
    const char *update_method;  /* the HTTP method that edits a comment */
    bool updates_within_thread; /* a comment's route includes the pull request's number */
    /* Where replies have a pull request's newest commit, a comment's author and a user's name. */
    const char *head_key, *author_key, *user_key;
    const char *creator_key; /* where a commit status names the token's owner, or NULL */
    /* For a commit status: the member that holds its name, and its state for each of tokpace's
     * exit statuses. */
    const char *context_key, *states[STATUS_UNSURE + 1];
};

extern const ForgeKind GITHUB, GITLAB, GITEA;

/* A client of one forge's API. It holds nothing that must be released. */
typedef struct {
    const Ci *ci;
    int64_t deadline_ns; /* no wait goes past it */
    long status;         /* of the latest reply; 0 if none came */
    size_t outages;      /* calls in a row that got no reply or a server error */
} Forge;

/* `timeout_s` limits how long all of the client's calls together wait out rate limits and outages. */
Forge forge_client(const Ci *ci, double timeout_s);
/* If the latest call failed through an outage, waits and returns true, so that the caller can try again. The
 * wait doubles each time. False after a few outages in a row, or if the wait would pass the deadline. */
bool forge_back_off(Forge *forge);
/* `route` is appended to the API's URL. The call takes `body`, which may be NULL. It returns the reply, which
 * the caller deletes, or NULL on failure. After an outage only a `repeatable` call is tried again, since the
 * failed request may have had its effect. */
cJSON *forge_call(Forge *forge, const char *method, const char *route, cJSON *body, bool repeatable,
                  Error *err);
/* Calls `take` for each item of a list, page by page, until it returns true. */
bool forge_list(Forge *forge, const char *route, bool (*take)(void *context, const cJSON *item),
                void *context, Error *err);
