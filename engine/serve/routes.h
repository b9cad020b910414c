/* What each path answers. It knows HTTP's statuses, and not its connections. */
#pragma once

#include "engine/serve/scheduler.h"
#include "engine/serve/server.h"

typedef struct {
    const ServerConfig *config;
    Scheduler scheduler;
    bool stopping; /* no more completions are taken */
} Service;

#define STOPPING "the server is stopping"

/* A completion that was scheduled, or else a status with its JSON. */
typedef struct {
    Completion *completion;
    unsigned status;
    Buf json;
} Answer;

/* Looks at a request before its body is read, and may refuse it. `authorization` may be NULL. */
void routes_screen(const Service *service, const char *method, const char *path, const char *authorization,
                   Answer *answer);
/* For a request that was not refused. */
void routes_answer(Service *service, const char *path, const Buf *body, Answer *answer);
void answer_refuse(Answer *answer, unsigned status, const char *message);
/* Drops its completion, if it has one, and frees that one's slot. */
void answer_cancel(Answer *answer, Service *service);
