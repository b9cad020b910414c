/* The server's routes: what each path answers. This module chooses HTTP statuses, but does not handle
 * connections. */
#pragma once

#include "engine/serve/scheduler.h"
#include "engine/serve/server.h"

typedef struct {
    const ServerConfig *config;
    Scheduler scheduler;
    bool stopping; /* new requests for the model are refused */
} RouteContext;

#define STOPPING "the server is stopping"

/* The result of a request: either one that has been scheduled, or a status with its JSON body. */
typedef struct {
    ServedRequest *served;
    unsigned status;
    Buf json;
} RouteResult;

/* Checks a request before its body is read, and sets `answer->status` if the request is refused.
 * `authorization` may be NULL. */
void routes_check_headers(const RouteContext *service, const char *method, const char *path,
                          const char *authorization, RouteResult *answer);
/* Handles a request that routes_check_headers did not refuse, once its body is complete. */
void routes_answer(RouteContext *service, const char *path, const Buf *body, RouteResult *answer);
void answer_refuse(RouteResult *answer, unsigned status, const char *message);
/* Frees the answer's scheduled request, if it has one, and that request's slot. */
void answer_cancel(RouteResult *answer, RouteContext *service);
