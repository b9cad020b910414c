/* The engine's side of the driver protocol: reads requests as JSON lines, and writes the lines that answer
 * them. Call driver_init and driver_greet; then driver_feed with each piece of input, and driver_step while
 * `overlapping_count` is not 0; and then driver_release. */
#pragma once

#include "engine/serve/scheduler.h"

/* A request with an "id", which runs beside any others that have one. */
typedef struct {
    ServedRequest *served;
    char line_start[32];
} OverlappingRequest;

typedef struct {
    Engine *engine;
    bool (*write)(const char *line, size_t length); /* returns false once the reader has gone */
    Buf request;
    bool skipping; /* the rest of an overlong request is being discarded */
    bool output_closed;
    Scheduler scheduler;
    OverlappingRequest *overlapping;
    size_t overlapping_count;
} DriverSession;

void driver_init(DriverSession *driver, Engine *engine, bool (*write)(const char *line, size_t length));
void driver_greet(DriverSession *driver);
/* Answers each request that these bytes complete, or schedules it if it has an "id". A bad request is
 * answered with an error, and the next one is read as usual. */
void driver_feed(DriverSession *driver, const char *bytes, size_t size);
/* Runs one batch of the scheduled requests, and writes what they got. */
void driver_step(DriverSession *driver);
void driver_send_error(DriverSession *driver, const Error *err);
void driver_release(DriverSession *driver);
