/* The engine's side of the driver protocol: reads requests as JSON lines, and writes the lines that answer
 * them. Call driver_init and driver_greet, then driver_feed with each piece of input, and then
 * driver_release. */
#pragma once

#include "engine/runner/engine.h"

typedef struct {
    Engine *engine;
    bool (*write)(const char *line, size_t length); /* returns false once the reader has gone */
    Buf request, chat, line;
    bool skipping; /* the rest of an overlong request is being discarded */
    bool output_closed;
} DriverSession;

void driver_init(DriverSession *driver, Engine *engine, bool (*write)(const char *line, size_t length));
void driver_greet(DriverSession *driver);
/* Answers each request that these bytes complete. A bad request is answered with an error, and the next one
 * is read as usual. */
void driver_feed(DriverSession *driver, const char *bytes, size_t size);
void driver_send_error(DriverSession *driver, const Error *err);
void driver_release(DriverSession *driver);
