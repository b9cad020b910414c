/* Splits the driver protocol's input into requests, and streams one line for each generated token. */
#include "engine/serve/driver.h"

#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "engine/serve/chat_format.h"
#include "engine/serve/driver_request.h"
#include "engine/serve/embeddings.h"

/* This is enough for a prompt of over two million tokens. */
enum { LONGEST_REQUEST = 16 << 20 };
enum { MOST_WAITING = 10000 };

void driver_init(DriverSession *driver, Engine *engine, bool (*write)(const char *line, size_t length)) {
    *driver = (DriverSession){.engine = engine, .write = write};
}

/* Writes the lines, and clears them. */
static void send_lines(DriverSession *driver, Buf *lines) {
    for (size_t at = 0, length; at < lines->length; at += length) {
        length = strcspn(lines->data + at, "\n") + 1;
        driver->output_closed |= !driver->write(lines->data + at, length);
    }
    buf_clear(lines);
}

static void send_error(DriverSession *driver, const char *line_start, const char *message) {
    Buf valid = {0}, line = {0};
    utf8_add_valid(&valid, message, strlen(message), false);
    buf_printf(&line, "%s\"error\":", line_start);
    json_quote(&line, buf_text(&valid), valid.length);
    buf_puts(&line, "}\n");
    buf_release(&valid);
    send_lines(driver, &line);
    buf_release(&line);
}

void driver_send_error(DriverSession *driver, const Error *err) {
    send_error(driver, "{", err->message);
}

void driver_greet(DriverSession *driver) {
    cJSON *greeting = engine_description(driver->engine);
    json_add_size(greeting, "protocol", 1);
    Strings features = {0};
    strings_split(&features, chat_format_of(&driver->engine->file.vocab) ? "messages tools" : "", " ");
    /* With the cache off, the engine still answers with its count of cached tokens, which shows the loss. */
    strings_split(&features, "cache schema embeddings concurrency", " ");
    json_add_texts(greeting, "features", &features);
    strings_release(&features);
    Buf line = {0};
    json_emit(&line, greeting);
    send_lines(driver, &line);
    buf_release(&line);
}

/* The protocol asks for cleaning up before the last line, so that it does not count against the next request.
 */
static void finish(DriverSession *driver, ServedRequest *served) {
    if (!served->request.pooling)
        driver_request_write_done(served);
    Buf last = served->out;
    served->out = (Buf){0};
    served_free(served);
    send_lines(driver, &last);
    buf_release(&last);
}

static bool start_generating(DriverSession *driver, ServedRequest *served, Error *err) {
    if (served->request.context) {
        if (!generation_fill_context(&served->generation, err))
            return false;
        buf_puts(&served->out, "{\"start\":true}\n");
        send_lines(driver, &served->out);
    }
    return generation_read_prompt(&served->generation, err);
}

static bool answer_alone(DriverSession *driver, const cJSON *json, Error *err) {
    while (driver->overlapping_count)
        driver_step(driver);
    bool embeds = json_get(json, "input");
    ServedRequest *served = embeds ? embeddings_open(driver->engine, json, NULL, err)
                                   : driver_request_open(driver->engine, json, "{", err);
    bool ok = served && (embeds || start_generating(driver, served, err));
    while (ok && !served->finished) {
        ok = generation_next(&served->generation, err);
        if (ok)
            served->advance(served);
        send_lines(driver, &served->out);
        ok = ok && (!driver->output_closed || FAIL(err, "nobody is reading"));
    }
    if (ok)
        finish(driver, served);
    else
        served_free(served);
    return ok;
}

static bool schedule(DriverSession *driver, const cJSON *json, OverlappingRequest *request, Error *err) {
    if (!driver->overlapping) {
        scheduler_init(&driver->scheduler, driver->engine, MOST_WAITING);
        driver->overlapping = xcalloc(driver->scheduler.capacity, sizeof *driver->overlapping);
    }
    if (json_get(json, "context") || json_get(json, "input"))
        return FAIL(err, "a request with an \"id\" can have no \"context\" and no \"input\"");
    if (scheduler_is_full(&driver->scheduler))
        return FAIL(err, "every slot is busy, and %d requests are waiting", MOST_WAITING);
    request->served = driver_request_open(driver->engine, json, request->line_start, err);
    if (!request->served || !start_generating(driver, request->served, err)) {
        served_free(request->served);
        return false;
    }
    scheduler_add(&driver->scheduler, request->served);
    driver->overlapping[driver->overlapping_count++] = *request;
    return true;
}

void driver_step(DriverSession *driver) {
    Error err;
    bool ok =
        driver->output_closed ? FAIL(&err, "nobody is reading") : scheduler_step(&driver->scheduler, &err);
    size_t kept = 0;
    for (size_t i = 0; i < driver->overlapping_count; i++) {
        OverlappingRequest request = driver->overlapping[i];
        const char *failure = ok ? request.served->generation.failure : err.message;
        send_lines(driver, &request.served->out);
        if (failure) {
            scheduler_remove(&driver->scheduler, request.served);
            served_free(request.served);
            send_error(driver, request.line_start, failure);
        } else if (request.served->finished) {
            finish(driver, request.served);
        } else {
            driver->overlapping[kept++] = request;
        }
    }
    driver->overlapping_count = kept;
}

static void take_request(DriverSession *driver) {
    const char *text = buf_text(&driver->request);
    size_t length = driver->request.length, id = 0;
    if (strspn(text, " \t\r") == length)
        return;
    cJSON *json = NULL;
    Error err;
    bool ok =
        json_parse_within(text, length, JSON_MESSAGE_VALUES, &json, &err) || FAIL_IN(&err, "the request");
    ok = ok && (cJSON_IsObject(json) || FAIL(&err, "the request is not a JSON object"));
    OverlappingRequest request = {.line_start = "{"};
    bool overlaps = json_to_size(json_get(json, "id"), &id);
    if (overlaps)
        snprintf(request.line_start, sizeof request.line_start, "{\"id\":%zu,", id);
    if (!ok || !(overlaps ? schedule(driver, json, &request, &err) : answer_alone(driver, json, &err)))
        send_error(driver, request.line_start, err.message);
    cJSON_Delete(json);
}

static void append_to_request(DriverSession *driver, const char *bytes, size_t size) {
    if (driver->skipping)
        return;
    driver->skipping = driver->request.length + size > LONGEST_REQUEST;
    if (!driver->skipping) {
        buf_add(&driver->request, bytes, size);
        return;
    }
    Error err;
    error_set(&err, "the request is over %d MiB", LONGEST_REQUEST >> 20);
    driver_send_error(driver, &err);
    buf_clear(&driver->request);
}

void driver_feed(DriverSession *driver, const char *bytes, size_t size) {
    for (const char *end = bytes + size; bytes < end && !driver->output_closed;) {
        const char *stop = memchr(bytes, '\n', (size_t)(end - bytes));
        append_to_request(driver, bytes, (size_t)((stop ? stop : end) - bytes));
        if (!stop)
            return;
        take_request(driver);
        buf_clear(&driver->request);
        driver->skipping = false;
        bytes = stop + 1;
    }
}

void driver_release(DriverSession *driver) {
    for (size_t i = 0; i < driver->overlapping_count; i++)
        served_free(driver->overlapping[i].served);
    free(driver->overlapping);
    scheduler_release(&driver->scheduler);
    buf_release(&driver->request);
}
